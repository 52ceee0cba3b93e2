# One libhear.so for each MPI.
set(HEAR_MPI_COMPILERS mpicc mpicc.openmpi mpicc.mpich
    CACHE STRING "MPI C compiler wrappers to build the shim for; the first of each kind counts")
include(GNUInstallDirs)
include(HearMpi)
include(HearWrappers)

add_custom_target(hear_shims)
# The parts that know no MPI are built once, and the rest for each MPI. The PyTorch backend uses
# some of the former.
set(plain_sources
    src/base/function_table.cpp src/base/job.cpp src/base/loaded_object.cpp src/base/options.cpp
    src/collective/allgather_schedule.cpp src/keys/key_edge.cpp src/message/chopping.cpp
    src/message/message_format.cpp src/record/job_file.cpp src/record/journal.cpp
    src/record/rank_file.cpp)
file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS src/*.cpp)
list(REMOVE_ITEM sources ${plain_sources})
set_source_files_properties(src/keys/key_edge.cpp src/runtime/report.cpp PROPERTIES
                            COMPILE_DEFINITIONS HEAR_VERSION="${PROJECT_VERSION}")
# Its last call must be a jump, and sanitizers call it before they are ready.
set_source_files_properties(src/base/dlsym.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_OPTIONS "-O2;-foptimize-sibling-calls;-fno-sanitize=all")
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map)
find_package(Threads REQUIRED)

file(STRINGS functions.txt function_rows REGEX "^MPI")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS functions.txt)
list(TRANSFORM function_rows REPLACE " .*" "" OUTPUT_VARIABLE function_names)
list(TRANSFORM function_rows REPLACE "([^ ]+) +([^ ]+) +([^ ]+)" "{\"\\1\", \"\\2\", \"\\3\"},"
     OUTPUT_VARIABLE initializers)
list(JOIN initializers "\n" initializers)
file(CONFIGURE OUTPUT function_rows.inc CONTENT "${initializers}\n")

add_library(hear_shim_options STATIC EXCLUDE_FROM_ALL ${plain_sources})
target_include_directories(hear_shim_options PUBLIC src PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(hear_shim_options PUBLIC hear_host)
hear_fuzzer(head_fuzzer fuzz/head_fuzzer.cpp hear_shim_options)

foreach(compiler IN LISTS HEAR_MPI_COMPILERS)
  hear_find_mpi(${compiler})
  set(mpi ${kind})
  if(NOT mpi OR TARGET hear_shim_${mpi})
    continue()
  endif()
  find_package(nlohmann_json 3.9 QUIET)
  if(NOT nlohmann_json_FOUND)
    message(FATAL_ERROR "The MPI shim needs nlohmann/json (on Debian: apt-get install "
                        "nlohmann-json3-dev). -DHEAR_MPI_COMPILERS= leaves the shim out.")
  endif()
  message(STATUS "Building the MPI shim for ${library}")
  list(APPEND HEAR_MPIS ${mpi})
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${mpi})
  hear_detect_mpi_functions(${folder}/detected_mpi.h ${library} "${includes}" "${function_names}")
  hear_generate_wrappers(${folder}/wrappers.cpp "${function_rows}" "${prototypes}")
  set_source_files_properties(${folder}/wrappers.cpp PROPERTIES COMPILE_OPTIONS
                                                                -Wno-deprecated-declarations)

  add_library(hear_mpi_${mpi} INTERFACE)
  target_include_directories(hear_mpi_${mpi} SYSTEM INTERFACE ${includes} ${folder})
  target_compile_definitions(hear_mpi_${mpi} INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_compile_options(hear_mpi_${mpi} INTERFACE -Wundef)
  target_link_libraries(hear_mpi_${mpi} INTERFACE ${link_flags})

  add_library(hear_shim_${mpi} MODULE ${sources} ${folder}/wrappers.cpp)
  hear_precompile_standard_headers(hear_shim_${mpi})
  target_link_libraries(hear_shim_${mpi} PRIVATE hear_shim_options hear_mpi_${mpi} Threads::Threads
                                                 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
  target_link_options(hear_shim_${mpi} PRIVATE LINKER:--version-script=${exports}
                      LINKER:--no-undefined)
  set_target_properties(hear_shim_${mpi} PROPERTIES OUTPUT_NAME hear LINK_DEPENDS ${exports}
                                                    LIBRARY_OUTPUT_DIRECTORY ${folder})

  add_executable(hear_mpi_bench_${mpi} bench/main.cpp)
  add_executable(hear_message_bench_${mpi} bench/messages/main.cpp)
  add_executable(hear_pattern_bench_${mpi} bench/patterns.cpp)
  set(products hear_shim_${mpi})
  foreach(subject mpi message pattern)
    set(bench hear_${subject}_bench_${mpi})
    target_link_libraries(${bench} PRIVATE hear_shim_options hear_mpi_${mpi} Threads::Threads
                                           ${CMAKE_DL_LIBS})
    set_target_properties(${bench} PROPERTIES OUTPUT_NAME hear-${subject}-bench
                                              RUNTIME_OUTPUT_DIRECTORY ${folder})
    list(APPEND products ${bench})
  endforeach()

  add_dependencies(hear_shims ${products})
  install(TARGETS ${products} DESTINATION ${CMAKE_INSTALL_LIBDIR}/hearsim/${mpi})
  install(TARGETS ${products} DESTINATION hearsim/libexec/${mpi} COMPONENT python EXCLUDE_FROM_ALL)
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
