# Real programs on SMPI. The platform is a routing zone of our own, which rests on SimGrid's kernel
# interface, and that changes from release to release.
file(STRINGS ${SIMGRID_INCLUDE_DIR}/simgrid/version.h simgrid_version REGEX "SIMGRID_VERSION_STRING")
if(NOT simgrid_version MATCHES " 3\\.32" OR NOT EXISTS ${SIMGRID_INCLUDE_DIR}/smpi/mpi.h)
  message(STATUS "Running programs in the simulator needs SimGrid 3.32 with SMPI, and is left out")
  return()
endif()

set(mpi_sources blocking_calls.cpp communicators.cpp corrections.cpp data_collectives.cpp
                reductions.cpp requests.cpp)
add_library(hearsmpi SHARED ${mpi_sources} job.cpp launch.cpp libc.cpp outcome.cpp platform.cpp)
target_precompile_headers(hearsmpi PRIVATE <simgrid/s4u.hpp>)
target_include_directories(hearsmpi SYSTEM PRIVATE ${SIMGRID_INCLUDE_DIR})
target_link_libraries(hearsmpi PRIVATE hear_sim ${SIMGRID_LIBRARY} nlohmann_json::nlohmann_json
                                       ${CMAKE_DL_LIBS})
set_target_properties(hearsmpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

# SimGrid's Fortran bindings find our MPI functions because this program loads them first.
add_executable(hearsim-smpi main.cpp)
target_link_libraries(hearsim-smpi PRIVATE hearsmpi)
set_target_properties(hearsim-smpi PROPERTIES INSTALL_RPATH $ORIGIN)

# What `hear cc` compiles and links with.
add_library(hearsmpi-entry STATIC entry.cpp)
add_dependencies(hearsim-smpi hearsmpi-entry)
file(STRINGS libc.cpp wrappers REGEX "^HEAR_EXPORT .*__wrap_")
list(TRANSFORM wrappers REPLACE ".*__wrap_([A-Za-z0-9_]+).*" "\\1")
# A profiling layer in the program calls the PMPI_ names, and must reach our functions too.
foreach(source IN LISTS mpi_sources)
  file(STRINGS ${source} functions REGEX "^int MPI_")
  list(TRANSFORM functions REPLACE "^int (MPI_[A-Za-z_]+).*" "\\1")
  foreach(function IN LISTS functions)
    target_link_options(hearsmpi PRIVATE LINKER:--defsym=__wrap_P${function}=${function})
    list(APPEND wrappers P${function})
  endforeach()
endforeach()
list(JOIN wrappers " " wrappers)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS libc.cpp ${mpi_sources})
file(CONFIGURE OUTPUT built-for CONTENT "${SIMGRID_INCLUDE_DIR}\n${SIMGRID_LIBRARY}\n${wrappers}\n")

install(TARGETS hearsmpi hearsmpi-entry hearsim-smpi DESTINATION hearsim/libexec/smpi
        COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/built-for DESTINATION hearsim/libexec/smpi
        COMPONENT python EXCLUDE_FROM_ALL)
