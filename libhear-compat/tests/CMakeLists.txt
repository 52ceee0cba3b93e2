# The programs and preloads that python/tests/test_shim_*.py run, in one folder for each MPI.
add_custom_target(hear_shim_tests ALL)
file(GLOB cases CONFIGURE_DEPENDS *_cases.cpp)
hear_test(message_format_test SOURCES message_format_test.cpp LIBRARIES hear_shim_options)
hear_test(allgather_schedule_test SOURCES allgather_schedule_test.cpp LIBRARIES hear_shim_options)
# This is where the run time goes.
set_source_files_properties(trial.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)

foreach(mpi IN LISTS HEAR_MPIS)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${mpi})
  file(MAKE_DIRECTORY ${folder})
  add_custom_target(hear_shim_tests_${mpi})
  add_dependencies(hear_shim_tests hear_shim_tests_${mpi})

  add_executable(shim_cases_${mpi} harness.cpp operands.cpp trial.cpp ${cases})
  target_compile_options(shim_cases_${mpi} PRIVATE -O0)
  hear_precompile_standard_headers(shim_cases_${mpi})
  target_link_libraries(shim_cases_${mpi} PRIVATE hear_mpi_${mpi} Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(shim_cases_${mpi} PROPERTIES OUTPUT_NAME cases
                                                     RUNTIME_OUTPUT_DIRECTORY ${folder})
  add_dependencies(hear_shim_tests_${mpi} shim_cases_${mpi})

  add_executable(typemap_test_${mpi} typemap_test.cpp harness.cpp
                 $<FILTER:$<TARGET_OBJECTS:hear_shim_${mpi}>,INCLUDE,/src/datatype/>)
  target_compile_options(typemap_test_${mpi} PRIVATE -O0)
  target_link_libraries(typemap_test_${mpi} PRIVATE hear_shim_options hear_mpi_${mpi}
                                                    ${CMAKE_DL_LIBS})
  set_target_properties(typemap_test_${mpi} PROPERTIES OUTPUT_NAME typemap_test
                                                       RUNTIME_OUTPUT_DIRECTORY ${folder})
  add_dependencies(hear_shim_tests_${mpi} typemap_test_${mpi})

  foreach(preload gpu_mock lone_finalize nap spy tap)
    set(target shim_${preload}_${mpi})
    add_library(${target} MODULE preloads/${preload}.cpp)
    target_link_libraries(${target} PRIVATE hear_mpi_${mpi} ${CMAKE_DL_LIBS})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${preload} CXX_VISIBILITY_PRESET default
                                               LIBRARY_OUTPUT_DIRECTORY ${folder})
    add_dependencies(hear_shim_tests_${mpi} ${target})
  endforeach()

  find_program(fortran_${mpi} mpif90.${mpi} NO_CACHE)
  find_program(gfortran gfortran NO_CACHE)
  if(fortran_${mpi} AND gfortran)
    add_custom_command(
      OUTPUT ${folder}/fortran_finalize DEPENDS finalize.f90
      COMMAND ${fortran_${mpi}} -w ${CMAKE_CURRENT_SOURCE_DIR}/finalize.f90
              -o ${folder}/fortran_finalize)
    add_custom_target(shim_fortran_finalize_${mpi} DEPENDS ${folder}/fortran_finalize)
    add_dependencies(hear_shim_tests_${mpi} shim_fortran_finalize_${mpi})

    foreach(binding MPIF_H MPI MPI_F08)
      string(TOLOWER fortran_${binding} name)
      # A module that another compiler wrote cannot be read. Intel's wheels lack one for Debian's.
      execute_process(COMMAND ${fortran_${mpi}} -fsyntax-only -fallow-argument-mismatch -w
                              -DBINDING_${binding} ${CMAKE_CURRENT_SOURCE_DIR}/bindings.F90
                      WORKING_DIRECTORY ${folder} ERROR_VARIABLE errors OUTPUT_QUIET)
      if(errors MATCHES "module file|Reading module")
        file(WRITE ${folder}/${name}.unavailable "${errors}")
        continue()
      endif()
      # Without interfaces, buffers of different types can only be a warning.
      set(warnings -Wall -Wno-unused-dummy-argument $<$<BOOL:${HEAR_WERROR}>:-Werror>)
      if(NOT binding STREQUAL MPI_F08)
        set(warnings -fallow-argument-mismatch -w)
      endif()
      add_custom_command(
        OUTPUT ${folder}/${name} DEPENDS bindings.F90 COMMAND_EXPAND_LISTS
        COMMAND ${fortran_${mpi}} ${warnings} -DBINDING_${binding}
                ${CMAKE_CURRENT_SOURCE_DIR}/bindings.F90 -o ${folder}/${name})
      add_custom_target(shim_${name}_${mpi} DEPENDS ${folder}/${name})
      add_dependencies(hear_shim_tests_${mpi} shim_${name}_${mpi})
    endforeach()
  endif()
endforeach()
