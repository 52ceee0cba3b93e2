// The linear tag: tag[k] is the sum, or the xor, of the lanes j for which key bit j + k is set.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace hear {

inline constexpr std::size_t kTagLanes = 64;

// Adds `count` lanes to the tags. `key` has count + kTagLanes lanes, whose top bits are the key
// bits; it is overwritten.
using TagKernel = void (*)(const std::byte* lanes, std::size_t count, std::byte* key,
                           std::byte* tags);

// By whether the lanes are xored, and then by the logarithm of their bytes.
using TagKernels = std::array<std::array<TagKernel, 4>, 2>;
extern const TagKernels kVectorTags;

// Each including file is built for other instructions, so none may share code with another.
namespace {

template <typename Lane, bool kXor, std::size_t kVectorBytes>
void accumulate_tags(const std::byte* lanes, std::size_t count, std::byte* key, std::byte* tags) {
  using Vector [[gnu::vector_size(kVectorBytes)]] = Lane;
  for (std::size_t j = 0; j < count + kTagLanes; ++j) {
    std::make_signed_t<Lane> word;
    std::memcpy(&word, key + j * sizeof(Lane), sizeof(Lane));
    word >>= 8 * sizeof(Lane) - 1;
    std::memcpy(key + j * sizeof(Lane), &word, sizeof(Lane));
  }
  // As many tags at a time as stay in registers.
  constexpr std::size_t kAll = kTagLanes * sizeof(Lane) / kVectorBytes;
  constexpr std::size_t kHeld = kAll < 8 ? kAll : 8;
  for (std::size_t first = 0; first < kAll * kVectorBytes; first += kHeld * kVectorBytes) {
    Vector held[kHeld];
    std::memcpy(&held, tags + first, sizeof(held));
    for (std::size_t j = 0; j < count; ++j) {
      Lane lane;
      std::memcpy(&lane, lanes + j * sizeof(Lane), sizeof(Lane));
#pragma GCC unroll 8
      for (std::size_t v = 0; v < kHeld; ++v) {
        Vector selected;
        std::memcpy(&selected, key + first + j * sizeof(Lane) + v * kVectorBytes, kVectorBytes);
        held[v] = kXor ? held[v] ^ (selected & lane) : held[v] + (selected & lane);
      }
    }
    std::memcpy(tags + first, &held, sizeof(held));
  }
}

template <bool kXor, std::size_t kVectorBytes>
constexpr std::array<TagKernel, 4> kTagsByWidth{accumulate_tags<std::uint8_t, kXor, kVectorBytes>,
                                                accumulate_tags<std::uint16_t, kXor, kVectorBytes>,
                                                accumulate_tags<std::uint32_t, kXor, kVectorBytes>,
                                                accumulate_tags<std::uint64_t, kXor, kVectorBytes>};

template <std::size_t kVectorBytes>
constexpr TagKernels kTagKernels{kTagsByWidth<false, kVectorBytes>,
                                 kTagsByWidth<true, kVectorBytes>};

}  // namespace
}  // namespace hear
