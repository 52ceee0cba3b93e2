// Loads and stores of AES blocks, whole and partial, at any alignment.
#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace hear::vaes_gcm {
namespace {

using Block = __m128i;
using Pair = __m256i;  // two successive blocks

constexpr std::size_t kBlockBytes = sizeof(Block);
constexpr std::size_t kPairBytes = sizeof(Pair);

inline Block load_block(const void* from) {
  return _mm_loadu_si128(static_cast<const Block*>(from));
}
inline Pair load_pair(const void* from) {
  return _mm256_loadu_si256(static_cast<const Pair*>(from));
}
inline void store(void* to, Block block) {
  _mm_storeu_si128(static_cast<Block*>(to), block);
}
inline void store(void* to, Pair pair) {
  _mm256_storeu_si256(static_cast<Pair*>(to), pair);
}

inline Block first_of(Pair pair) {
  return _mm256_castsi256_si128(pair);
}
inline Block second_of(Pair pair) {
  return _mm256_extracti128_si256(pair, 1);
}
inline Pair twice(Block block) {
  return _mm256_broadcastsi128_si256(block);
}
inline Pair then_zeros(Block block) {
  return _mm256_zextsi128_si256(block);
}

// Reverses the bytes of each block.
inline Pair reversed(Pair pair) {
  return _mm256_shuffle_epi8(
      pair, twice(_mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)));
}

// Keeps the first `bytes`, up to 32, and zeroes the rest.
inline Pair truncated(Pair pair, std::size_t bytes) {
  static constexpr std::int64_t kMask[8] = {-1, -1, -1, -1};
  return pair & load_pair(reinterpret_cast<const std::byte*>(kMask) + kPairBytes - bytes);
}

// Moves byte i to i + `places`, which is from -16 to 16. Zeros fill the gap.
inline Block shifted(Block block, std::ptrdiff_t places) {
  static constexpr std::int64_t kSources[6] = {-1, -1, 0x0706050403020100, 0x0f0e0d0c0b0a0908,
                                               -1, -1};
  return _mm_shuffle_epi8(
      block, load_block(reinterpret_cast<const std::byte*>(kSources) + kBlockBytes - places));
}

// A partial pair moves as two words that overlap: its first and its last kWordBytes. A copy through
// the stack would stall store forwarding, and leave plaintext there.
template <std::size_t kWordBytes>
Block load_overlapping(const std::byte* from, std::size_t bytes) {
  const auto word_at = [&](std::size_t offset) {
    std::uint64_t word = 0;
    std::memcpy(&word, from + offset, kWordBytes);
    return _mm_cvtsi64_si128(static_cast<std::int64_t>(word));
  };
  const std::size_t last = bytes - kWordBytes;
  return word_at(0) | shifted(word_at(last), static_cast<std::ptrdiff_t>(last));
}

template <std::size_t kWordBytes>
void store_overlapping(std::byte* to, std::size_t bytes, Block block) {
  const std::size_t last = bytes - kWordBytes;
  const std::int64_t first_word = _mm_cvtsi128_si64(block);
  const std::int64_t last_word =
      _mm_cvtsi128_si64(shifted(block, -static_cast<std::ptrdiff_t>(last)));
  std::memcpy(to, &first_word, kWordBytes);
  std::memcpy(to + last, &last_word, kWordBytes);
}

// Loads 1 to 31 bytes, and pads them with zeros.
[[gnu::always_inline]] inline Pair load_partial(const std::byte* from, std::size_t bytes) {
  if (bytes >= kBlockBytes) {
    const auto missing = static_cast<std::ptrdiff_t>(kPairBytes - bytes);
    return _mm256_set_m128i(shifted(load_block(from + bytes - kBlockBytes), -missing),
                            load_block(from));
  }
  return then_zeros(bytes >= 8   ? load_overlapping<8>(from, bytes)
                    : bytes >= 4 ? load_overlapping<4>(from, bytes)
                    : bytes >= 2 ? load_overlapping<2>(from, bytes)
                                 : load_overlapping<1>(from, bytes));
}

// Stores the first 1 to 31 bytes.
[[gnu::always_inline]] inline void store_partial(std::byte* to, std::size_t bytes, Pair pair) {
  const Block first = first_of(pair);
  if (bytes >= kBlockBytes) {
    // The second store overwrites the zeros that the shift brings in.
    const auto missing = static_cast<std::ptrdiff_t>(kPairBytes - bytes);
    store(to + bytes - kBlockBytes, shifted(second_of(pair), missing));
    store(to, first);
  } else if (bytes >= 8) {
    store_overlapping<8>(to, bytes, first);
  } else if (bytes >= 4) {
    store_overlapping<4>(to, bytes, first);
  } else if (bytes >= 2) {
    store_overlapping<2>(to, bytes, first);
  } else {
    store_overlapping<1>(to, bytes, first);
  }
}

}  // namespace
}  // namespace hear::vaes_gcm
