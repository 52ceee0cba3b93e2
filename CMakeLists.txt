cmake_minimum_required(VERSION 3.25)
project(hearsim VERSION 0.1.0 LANGUAGES C CXX)

option(HEAR_PYTHON "Build the Python extension" OFF)
option(HEAR_TESTS "Build the native tests" OFF)
option(HEAR_WERROR "Treat compiler warnings as errors" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(HearBuild)

add_subdirectory(hfp-float)
add_subdirectory(host-lib)
add_subdirectory(host-lib/bench)
add_subdirectory(switch-model)
add_subdirectory(security-study)
add_subdirectory(precision-study)
if(HEAR_PYTHON)
  add_subdirectory(python/native)
endif()
