set(vector_sources src/batch_vector.cpp src/halves_vector.cpp src/widened_vector.cpp
                   src/log_noise_vector.cpp src/logarithm_vector.cpp)
add_library(hear_hfp STATIC src/format.cpp src/fpu.cpp src/sum_coding.cpp src/product_coding.cpp
                            src/batch.cpp src/logarithm.cpp ${vector_sources})
target_include_directories(hear_hfp PUBLIC include)
if(HEAR_X86)
  set_source_files_properties(${vector_sources} PROPERTIES COMPILE_OPTIONS "${HEAR_AVX2_OPTIONS}")
endif()

if(HEAR_TESTS)
  add_library(hear_mpfr_oracle INTERFACE)
  target_include_directories(hear_mpfr_oracle INTERFACE tests)
  target_link_libraries(hear_mpfr_oracle INTERFACE hear_hfp ${MPFR_LIBRARY} ${GMPXX_LIBRARY}
                                                     ${GMP_LIBRARY})
endif()
hear_test(hfp_test SOURCES tests/fpu_test.cpp tests/sum_coding_test.cpp tests/batch_test.cpp
                          tests/logarithm_test.cpp
          LIBRARIES hear_mpfr_oracle)
if(HEAR_TESTS)
  target_include_directories(hfp_test PRIVATE src)
endif()
