// AES-128 on x86, for fused.hpp.
#pragma once

#include <immintrin.h>

#include "pads/fused.hpp"

namespace hear {
namespace {

// The ten rounds, over `Step`'s instructions, with all the blocks in flight at once.
template <typename Step>
struct X86Aes : Step {
  template <std::size_t kCount>
  [[gnu::always_inline]] static void encrypt(typename Step::Block (&blocks)[kCount],
                                             const KeySchedule& key) {
#pragma GCC unroll 11
    for (int round = 0; round <= 10; ++round) {
      const auto round_key =
          Step::spread(_mm_load_si128(reinterpret_cast<const __m128i*>(key.round_keys[round])));
#pragma GCC unroll 16
      for (auto& block : blocks) {
        block = round == 0    ? block ^ round_key
                : round == 10 ? Step::last(block, round_key)
                              : Step::middle(block, round_key);
      }
    }
  }
};

struct AesniStep {
  using Block = VectorOf<long long, 16>;
  static Block spread(__m128i key) { return key; }
  static Block middle(Block block, Block key) { return _mm_aesenc_si128(block, key); }
  static Block last(Block block, Block key) { return _mm_aesenclast_si128(block, key); }
  // With four equal columns, the last round's row shift moves nothing.
  static std::uint32_t substitute(std::uint32_t word) {
    return static_cast<std::uint32_t>(
        _mm_cvtsi128_si32(last(_mm_set1_epi32(static_cast<int>(word)), Block{})));
  }
};

using Aesni = X86Aes<AesniStep>;

// The part of the VAES path that needs only AVX2. A subclass adds the two AES instructions.
struct TwoBlocks {
  using Block = VectorOf<long long, 32>;
  static Block spread(__m128i key) { return _mm256_broadcastsi128_si256(key); }
};

}  // namespace
}  // namespace hear
