find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS module.cpp simulator.cpp bench.cpp host.cpp
                    legs.cpp security.cpp precision.cpp backend.cpp recording.cpp)
target_compile_options(nanobind-static PRIVATE -w)
target_compile_definitions(_native PRIVATE HEAR_VERSION="${PROJECT_VERSION}")
target_link_libraries(_native PRIVATE hear_bench hear_sim hear_api hear_security hear_shim_options)
if(TARGET hear_precision)
  target_link_libraries(_native PRIVATE hear_precision)
  set_source_files_properties(precision.cpp PROPERTIES COMPILE_DEFINITIONS HEAR_PRECISION)
endif()
install(TARGETS _native DESTINATION hearsim COMPONENT python EXCLUDE_FROM_ALL)
if(SKBUILD)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/sim-configs/ DESTINATION hearsim/scenarios
          COMPONENT python EXCLUDE_FROM_ALL)
endif()

# Everything that goes into the Python package.
add_custom_target(hear_python DEPENDS _native)
foreach(engine hearsim-simgrid hearsim-smpi hearsst hear_shims)
  if(TARGET ${engine})
    add_dependencies(hear_python ${engine})
  endif()
endforeach()
