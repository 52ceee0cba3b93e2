find_program(SST_CONFIG sst-config)
if(NOT SST_CONFIG)
  message(STATUS "sst-config was not found, so the SST engine is left out")
  return()
endif()

function(ask_sst result)
  execute_process(COMMAND ${SST_CONFIG} ${ARGN} OUTPUT_VARIABLE answer ERROR_QUIET
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()
ask_sst(sst_prefix --prefix)
ask_sst(sst_mpicc --MPICC)
ask_sst(sst_flags --ELEMENT_CXXFLAGS)
ask_sst(elements_prefix SST_ELEMENT_LIBRARY SST_ELEMENT_LIBRARY_HOME)
ask_sst(elements_folder SST_ELEMENT_LIBRARY SST_ELEMENT_LIBRARY_LIBDIR)
# sst-elements registers itself in one of these files when it is installed.
file(GLOB sst_registers ${sst_prefix}/etc/sst/sstsimulator.conf $ENV{HOME}/.sst/sstsimulator.conf)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${SST_CONFIG} ${sst_registers})

execute_process(COMMAND ${sst_prefix}/bin/sst --version OUTPUT_VARIABLE sst_version ERROR_QUIET
                OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT sst_version MATCHES "Version \\(([0-9]+)" OR CMAKE_MATCH_1 LESS 16)
  message(WARNING "The SST engine needs sst-core 16, and is left out. Found: ${sst_version}")
  return()
endif()

# The translation of parameters uses nothing of SST, so a plain test can link it.
add_library(hear_sst_parameters STATIC src/parameters.cpp src/quantity.cpp)
target_include_directories(hear_sst_parameters PUBLIC src)
target_compile_options(hear_sst_parameters PRIVATE -O0) # it runs once, and is slow to optimise
target_link_libraries(hear_sst_parameters PRIVATE hear_lanes nlohmann_json::nlohmann_json)
hear_test(sst_parameters_test SOURCES tests/parameters_test.cpp
          LIBRARIES hear_sst_parameters hear_sim)

# SST's own flags, but for its older C++ standard, and with its headers exempt from our warnings.
separate_arguments(sst_flags UNIX_COMMAND "${sst_flags}")
list(FILTER sst_flags EXCLUDE REGEX "^-std=|^-fexcess-precision")
list(TRANSFORM sst_flags REPLACE "^-I" "-isystem")

add_library(hearsst MODULE src/network_ports.cpp src/node_component.cpp src/node_statistics.cpp
                           src/run_of_parameters.cpp)
target_compile_options(hearsst PRIVATE ${sst_flags})
target_link_libraries(hearsst PRIVATE hear_sim hear_sst_parameters)
# Components register in static tables that the library must share with the `sst` program.
set_target_properties(hearsst PROPERTIES CXX_VISIBILITY_PRESET default VISIBILITY_INLINES_HIDDEN OFF)

set(merlin ${elements_folder}/libmerlin.so)
if(EXISTS ${merlin} AND EXISTS ${elements_prefix}/include/sst/elements/merlin/router.h)
  target_sources(hearsst PRIVATE src/merlin_plugins.cpp)
  target_include_directories(hearsst SYSTEM PRIVATE ${elements_prefix}/include)
else()
  message(STATUS "Merlin was not found, so network.fabric = merlin is left out")
  set(merlin "")
endif()

# The element works only with the SST that it was built for.
file(CONFIGURE OUTPUT built-for CONTENT "${sst_prefix}/bin/sst\n${sst_mpicc}\n${merlin}\n")
install(TARGETS hearsst DESTINATION hearsim/libexec/sst COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/built-for DESTINATION hearsim/libexec/sst
        COMPONENT python EXCLUDE_FROM_ALL)
