find_program(SST_CONFIG sst-config)
if(NOT SST_CONFIG)
  message(STATUS "sst-config was not found, so the SST engine is left out")
  return()
endif()

function(ask_sst option result)
  execute_process(COMMAND ${SST_CONFIG} --${option} OUTPUT_VARIABLE answer ERROR_QUIET
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()
ask_sst(prefix sst_prefix)
ask_sst(MPICC sst_mpicc)
ask_sst(ELEMENT_CXXFLAGS sst_flags)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${SST_CONFIG})

execute_process(COMMAND ${sst_prefix}/bin/sst --version OUTPUT_VARIABLE sst_version ERROR_QUIET
                OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT sst_version MATCHES "Version \\(([0-9]+)" OR CMAKE_MATCH_1 LESS 16)
  message(WARNING "The SST engine needs sst-core 16, and is left out. Found: ${sst_version}")
  return()
endif()

# SST's own flags, but for its older C++ standard, and with its headers exempt from our warnings.
separate_arguments(sst_flags UNIX_COMMAND "${sst_flags}")
list(FILTER sst_flags EXCLUDE REGEX "^-std=|^-fexcess-precision")
list(TRANSFORM sst_flags REPLACE "^-I" "-isystem")

add_library(hearsst MODULE src/node_component.cpp)
target_compile_options(hearsst PRIVATE ${sst_flags})
target_link_libraries(hearsst PRIVATE hear_sim)
# Components register in static tables that the library must share with the `sst` program.
set_target_properties(hearsst PROPERTIES CXX_VISIBILITY_PRESET default VISIBILITY_INLINES_HIDDEN OFF)

# The element works only with the SST that it was built for.
file(CONFIGURE OUTPUT built-for CONTENT "${sst_prefix}/bin/sst\n${sst_mpicc}\n")
install(TARGETS hearsst DESTINATION hearsim/libexec/sst COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/built-for DESTINATION hearsim/libexec/sst
        COMPONENT python EXCLUDE_FROM_ALL)
