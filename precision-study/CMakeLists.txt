find_path(MPFR_INCLUDE_DIR mpfr.h)
find_library(MPFR_LIBRARY mpfr)
find_library(GMP_LIBRARY gmp)
if(NOT (MPFR_INCLUDE_DIR AND MPFR_LIBRARY AND GMP_LIBRARY))
  message(STATUS "MPFR was not found, so the precision study is left out")
  return()
endif()

add_library(hear_precision STATIC src/inputs.cpp src/judge.cpp src/reduction.cpp)
target_include_directories(hear_precision PUBLIC include PRIVATE ${MPFR_INCLUDE_DIR})
target_link_libraries(hear_precision PUBLIC hear_host PRIVATE ${MPFR_LIBRARY} ${GMP_LIBRARY})

hear_test(precision_test SOURCES tests/precision_test.cpp LIBRARIES hear_precision)
