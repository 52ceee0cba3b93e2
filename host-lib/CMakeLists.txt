# Everything that a switch may link: types, wire layout and lane operations. It holds no key.
add_library(
  hear_lanes STATIC
  src/lanes/types.cpp
  src/lanes/settings.cpp
  src/lanes/cpu_path.cpp
  src/lanes/plane.cpp
  src/lanes/native_ops.cpp
  src/lanes/native_ops_vector.cpp
  src/lanes/schedule.cpp)
target_include_directories(hear_lanes PUBLIC include)
target_link_libraries(hear_lanes PUBLIC hear_hfp)

add_library(
  hear_host STATIC
  src/secret.cpp
  src/key_agreement.cpp
  src/call.cpp
  src/gcm/gcm.cpp
  src/gcm/openssl.cpp
  src/sealed.cpp
  src/range_set.cpp
  src/pads/pads.cpp
  src/pads/pad_key.cpp
  src/pads/kernels_portable.cpp
  src/schemes/scheme.cpp
  src/schemes/scheme_table.cpp
  src/schemes/scale_coding.cpp
  src/schemes/scaled.cpp
  src/schemes/scaled_packing_vector.cpp
  src/schemes/scaled_scalar.cpp
  src/schemes/scaled_vector.cpp
  src/schemes/native.cpp
  src/schemes/masked.cpp
  src/schemes/masked_lanes.cpp
  src/schemes/masked_product.cpp
  src/schemes/masked_product_vector.cpp
  src/schemes/logical.cpp
  src/schemes/digits.cpp
  src/schemes/fixed.cpp
  src/schemes/fixed_vector.cpp
  src/schemes/exact.cpp
  src/schemes/exact_vector.cpp
  src/schemes/aligned.cpp
  src/schemes/aligned_vector.cpp
  src/schemes/hfp_sum.cpp
  src/schemes/hfp_product.cpp
  src/schemes/complex.cpp
  src/schemes/verified.cpp
  src/schemes/linear_tag_vector.cpp)
target_link_libraries(hear_host PUBLIC hear_lanes OpenSSL::Crypto)
target_include_directories(hear_host PRIVATE src)
if(HEAR_X86)
  target_sources(hear_host PRIVATE src/pads/kernels_aesni.cpp src/pads/kernels_vaes.cpp)
  set_source_files_properties(src/pads/kernels_aesni.cpp tests/vaes_halves.cpp
                              PROPERTIES COMPILE_OPTIONS "-mavx2;-maes")
  set_source_files_properties(src/pads/kernels_vaes.cpp
                              PROPERTIES COMPILE_OPTIONS "-mavx2;-maes;-mvaes")
  target_sources(hear_host PRIVATE src/gcm/vaes.cpp)
  set_source_files_properties(
    src/gcm/vaes.cpp PROPERTIES COMPILE_OPTIONS "${HEAR_AVX2_OPTIONS};-maes;-mvaes;-mpclmul;-mvpclmulqdq")
  target_sources(hear_host PRIVATE src/pads/kernels_vaes512.cpp src/schemes/linear_tag_avx512.cpp)
  set_source_files_properties(src/pads/kernels_vaes512.cpp
                              PROPERTIES COMPILE_OPTIONS "-mavx512bw;-mavx512vl;-maes;-mvaes")
  set_source_files_properties(
    src/schemes/linear_tag_avx512.cpp
    PROPERTIES COMPILE_OPTIONS "-mavx512bw;-mavx512dq;-mavx512vbmi;-mavx512vnni")
  set_source_files_properties(
    src/lanes/native_ops_vector.cpp
    src/schemes/aligned_vector.cpp
    src/schemes/exact_vector.cpp
    src/schemes/fixed_vector.cpp
    src/schemes/linear_tag_vector.cpp
    src/schemes/masked_product_vector.cpp
    src/schemes/scaled_packing_vector.cpp
    src/schemes/scaled_vector.cpp
    PROPERTIES COMPILE_OPTIONS "${HEAR_AVX2_OPTIONS}")
else()
  target_sources(hear_host PRIVATE src/pads/kernels_neon.cpp)
  set_source_files_properties(src/pads/kernels_neon.cpp
                              PROPERTIES COMPILE_OPTIONS "-march=armv8-a+crypto")
endif()

hear_test(host_test SOURCES tests/pads_test.cpp tests/call_test.cpp tests/masked_test.cpp
          tests/hfp_test.cpp tests/float_sums_test.cpp tests/secrecy_test.cpp
          tests/verification_test.cpp tests/sealed_test.cpp tests/key_agreement_test.cpp
          tests/known_answers_test.cpp tests/secret_test.cpp tests/lane_kernels_test.cpp
          tests/scaled_test.cpp tests/scheme_table_test.cpp tests/gcm_test.cpp
          LIBRARIES hear_host hear_mpfr_oracle)
if(HEAR_TESTS)
  target_include_directories(host_test PRIVATE src)
  set_source_files_properties(
    tests/known_answers_test.cpp
    PROPERTIES COMPILE_DEFINITIONS
               HEAR_KNOWN_ANSWERS="${CMAKE_CURRENT_SOURCE_DIR}/tests/known_answers.txt")
  if(HEAR_X86)
    target_sources(host_test PRIVATE tests/vaes_halves.cpp)
  endif()
endif()

hear_fuzzer(sealed_fuzzer fuzz/sealed_fuzzer.cpp hear_host)

add_subdirectory(api)
