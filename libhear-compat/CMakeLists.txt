# One libhear.so for each MPI. CMake's FindMPI knows only one at a time, so the compiler wrappers are
# asked directly.
set(HEAR_MPI_COMPILERS mpicc mpicc.openmpi mpicc.mpich
    CACHE STRING "MPI C compiler wrappers to build the shim for; the first of each kind counts")
include(GNUInstallDirs)

add_custom_target(hear_shims)
set(sources
    src/recording.cpp src/trace.cpp src/wrap_recorded.cpp src/wrap_unprotected.cpp
    src/allgather.cpp src/allgather_run.cpp src/allgather_window.cpp src/node_split.cpp
    src/broadcast.cpp src/buffer.cpp src/collectives.cpp src/context.cpp
    src/exposure.cpp src/failure.cpp src/forms.cpp src/items.cpp src/key_exchange.cpp src/layout.cpp
    src/mailbox.cpp src/messages.cpp src/node_first.cpp src/offload.cpp src/pinned.cpp
    src/point_to_point.cpp src/progress.cpp src/receiving.cpp src/reduction.cpp src/report.cpp
    src/requests.cpp src/route.cpp src/runtime.cpp src/sealed_reduction.cpp src/sending.cpp
    src/tasks.cpp src/wire_types.cpp src/wrap_collectives.cpp src/wrap_communicators.cpp
    src/wrap_messages.cpp src/wrap_reductions.cpp src/wrap_requests.cpp)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map)
find_package(Threads REQUIRED)

# The parts that know no MPI.
add_library(hear_shim_options STATIC EXCLUDE_FROM_ALL src/options.cpp src/message_format.cpp)
target_sources(hear_shim_options PRIVATE src/allgather_schedule.cpp)
target_sources(hear_shim_options PRIVATE src/chopping.cpp)
target_include_directories(hear_shim_options INTERFACE src)
target_link_libraries(hear_shim_options PUBLIC hear_host)

foreach(compiler IN LISTS HEAR_MPI_COMPILERS)
  find_program(wrapper ${compiler} NO_CACHE)
  set(shown "")
  if(wrapper AND NOT CMAKE_CROSSCOMPILING)
    execute_process(COMMAND ${wrapper} -show OUTPUT_VARIABLE shown ERROR_QUIET)
  endif()
  separate_arguments(flags UNIX_COMMAND "${shown}")
  set(includes ${flags})
  list(FILTER includes INCLUDE REGEX "^-I")
  list(TRANSFORM includes REPLACE "^-I" "")
  set(libraries ${flags})
  list(FILTER libraries INCLUDE REGEX "^-[Ll]|^-Wl,-rpath|^-Wl,/")
  find_file(header mpi.h PATHS ${includes} NO_DEFAULT_PATH NO_CACHE)
  if(header)
    file(STRINGS ${header} marks REGEX "^#define +(OPEN_MPI|MPICH_VERSION) ")
    set(mpi "")
    if(marks MATCHES "OPEN_MPI")
      set(mpi openmpi)
    elseif(marks)
      set(mpi mpich)
    endif()
  endif()

  if(header AND mpi AND NOT TARGET hear_shim_${mpi})
    message(STATUS "Building the MPI shim for ${mpi}, from ${wrapper}")
    list(APPEND HEAR_MPIS ${mpi})
    add_library(hear_mpi_${mpi} INTERFACE)
    target_include_directories(hear_mpi_${mpi} SYSTEM INTERFACE ${includes})
    target_compile_definitions(hear_mpi_${mpi} INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
    target_link_libraries(hear_mpi_${mpi} INTERFACE ${libraries})

    add_library(hear_shim_${mpi} MODULE ${sources})
    target_link_libraries(hear_shim_${mpi} PRIVATE hear_shim_options hear_mpi_${mpi} Threads::Threads
                                                   ${CMAKE_DL_LIBS})
    target_link_options(hear_shim_${mpi} PRIVATE LINKER:--version-script=${exports}
                        LINKER:--no-undefined)
    set_target_properties(
      hear_shim_${mpi} PROPERTIES OUTPUT_NAME hear LINK_DEPENDS ${exports}
                                  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${mpi})

    add_executable(hear_mpi_bench_${mpi} bench/main.cpp)
    add_executable(hear_message_bench_${mpi} bench/messages/main.cpp)
    set(products hear_shim_${mpi})
    foreach(kind mpi message)
      set(bench hear_${kind}_bench_${mpi})
      target_link_libraries(${bench} PRIVATE hear_shim_options hear_mpi_${mpi} Threads::Threads
                                             ${CMAKE_DL_LIBS})
      set_target_properties(
        ${bench} PROPERTIES OUTPUT_NAME hear-${kind}-bench
                            RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${mpi})
      list(APPEND products ${bench})
    endforeach()

    add_dependencies(hear_shims ${products})
    install(TARGETS ${products} DESTINATION ${CMAKE_INSTALL_LIBDIR}/hearsim/${mpi})
    install(TARGETS ${products} DESTINATION hearsim/libexec/${mpi} COMPONENT python EXCLUDE_FROM_ALL)
  endif()
  unset(wrapper)
  unset(header)
endforeach()

if(NOT HEAR_MPIS)
  message(STATUS "Neither Open MPI nor MPICH was found, so the MPI shim is left out")
endif()

if(HEAR_PYTHON AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(bench/gcm)
endif()

if(HEAR_TESTS)
  add_subdirectory(tests)
endif()
