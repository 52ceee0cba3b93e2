# Compiler settings and helpers shared by every folder.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contraction would make results differ between CPUs; kernels ask for each fused multiply-add.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
if(HEAR_WERROR)
  add_compile_options(-Werror)
endif()

option(HEAR_SANITIZE "Stop at the first finding of ASan or UBSan" OFF)
if(HEAR_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -O1 -g1)
  add_link_options(-fsanitize=address,undefined)
endif()

option(HEAR_SANITIZE_THREADS "Build for ThreadSanitizer" OFF)
if(HEAR_SANITIZE_THREADS)
  # It does not follow fences, which order only the memory that a node's processes share.
  add_compile_options(-fsanitize=thread -Wno-tsan -O1 -g1)
  add_link_options(-fsanitize=thread)
endif()

option(HEAR_FUZZ "Build the libFuzzer targets, which needs Clang" OFF)
if(HEAR_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_custom_target(hear_fuzzers)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(HEAR_X86 ON)
  set(HEAR_CPU_PATHS portable aesni vaes)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(HEAR_CPU_PATHS portable neon)
else()
  message(FATAL_ERROR "hearsim runs on x86-64 and AArch64, not ${CMAKE_SYSTEM_PROCESSOR}")
endif()

# For the files that use the x86 vector unit. GCC 12 otherwise rebuilds vector constants from general
# registers inside loops, which costs the HFP kernels a fifth of their speed.
set(HEAR_AVX2_OPTIONS -mavx2 -mfma -mf16c
                      $<$<CXX_COMPILER_ID:GNU>:-mtune-ctrl=^inter_unit_moves_to_vec>)

find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)

if(HEAR_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  include(GoogleTest)
  find_library(MPFR_LIBRARY mpfr REQUIRED)
  find_library(GMP_LIBRARY gmp REQUIRED)
  find_library(GMPXX_LIBRARY gmpxx REQUIRED)
  add_custom_target(hear_tests)
endif()

# Reading these takes half the time of compiling a short file. clang-tidy reads each file without
# them, and so finds a missing include.
function(hear_precompile_standard_headers target)
  target_precompile_headers(
    ${target} PRIVATE <algorithm> <array> <atomic> <chrono> <cmath> <deque> <functional> <map>
    <memory> <mutex> <optional> <span> <string> <unordered_map> <vector>)
endfunction()

# Runs a test program whole with each CPU path forced, skipping the paths that the CPU lacks.
function(hear_test_each_cpu_path name)
  foreach(path IN LISTS HEAR_CPU_PATHS)
    add_test(NAME ${name}.${path} COMMAND ${name} --gtest_brief=1)
    set_tests_properties(
      ${name}.${path} PROPERTIES ENVIRONMENT HEAR_CPU_PATH=${path} LABELS cpu-path-${path}
                                 SKIP_REGULAR_EXPRESSION "this CPU cannot run ${path}")
  endforeach()
endfunction()

# A libFuzzer program in the folder fuzzers, which the target hear_fuzzers builds.
function(hear_fuzzer name source library)
  if(NOT HEAR_FUZZ)
    return()
  endif()
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${library} -fsanitize=fuzzer)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzzers)
  add_dependencies(hear_fuzzers ${name})
endfunction()

# hear_test(NAME SOURCES ... LIBRARIES ...): a GoogleTest program whose every test is one process.
# Its tests are labelled with the top-level folder. The targets hear_tests and hear_tests_FOLDER
# build it.
function(hear_test name)
  if(NOT HEAR_TESTS)
    return()
  endif()
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gtest_main)

  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX REPLACE "/.*" "" folder ${folder})
  if(NOT TARGET hear_tests_${folder})
    add_custom_target(hear_tests_${folder})
    add_dependencies(hear_tests hear_tests_${folder})
  endif()
  add_dependencies(hear_tests_${folder} ${name})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS ${folder})
  if(folder STREQUAL "host-lib")
    hear_test_each_cpu_path(${name})
  endif()
endfunction()
