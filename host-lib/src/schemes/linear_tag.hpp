// The linear tag: tag[k] is the sum, or the xor, of the lanes j for which key bit j + k is set.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "hear/pads.hpp"

namespace hear {

inline constexpr std::size_t kTagLanes = 64;

// Key bit j is the top bit of lane j of this pad, in stream 0 and from byte `offset`.
struct TagKey {
  const Pads& pads;
  Purpose purpose;
  std::size_t offset;
};

// Adds `count` lanes to the tags.
using TagKernel = void (*)(TagKey key, const std::byte* lanes, std::size_t count, std::byte* tags);

// Indexed by whether the lanes are xored, and then by the logarithm of their bytes.
using TagKernels = std::array<std::array<TagKernel, 4>, 2>;
extern const TagKernels kVectorTags;

// The namespace is anonymous because each including file is built for a different instruction set,
// and the linker must not merge their copies.
namespace {

// Computes the tags directly from their definition. `key` has count + kTagLanes lanes of the pad,
// and is overwritten.
template <typename Lane, bool kXor, std::size_t kVectorBytes>
void select_lanes(const std::byte* lanes, std::size_t count, std::byte* key, std::byte* tags) {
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

template <typename Lane, bool kXor, std::size_t kVectorBytes>
void accumulate_tags(TagKey key, const std::byte* lanes, std::size_t count, std::byte* tags) {
  constexpr std::size_t kPadBytes = 4096;
  alignas(64) std::byte pad[kPadBytes];
  constexpr std::size_t kTile = kPadBytes / sizeof(Lane) - kTagLanes;
  for (std::size_t done = 0; done < count; done += kTile) {
    const std::size_t size = count - done < kTile ? count - done : kTile;
    key.pads.fill(key.purpose, 0, key.offset + done * sizeof(Lane),
                  (size + kTagLanes) * sizeof(Lane), pad);
    select_lanes<Lane, kXor, kVectorBytes>(lanes + done * sizeof(Lane), size, pad, tags);
  }
  wipe(pad, count < kTile ? (count + kTagLanes) * sizeof(Lane) : kPadBytes);
}

template <std::size_t kVectorBytes,
          TagKernel kAdd32 = accumulate_tags<std::uint32_t, false, kVectorBytes>>
constexpr TagKernels kTagKernels{{{accumulate_tags<std::uint8_t, false, kVectorBytes>,
                                   accumulate_tags<std::uint16_t, false, kVectorBytes>, kAdd32,
                                   accumulate_tags<std::uint64_t, false, kVectorBytes>},
                                  {accumulate_tags<std::uint8_t, true, kVectorBytes>,
                                   accumulate_tags<std::uint16_t, true, kVectorBytes>,
                                   accumulate_tags<std::uint32_t, true, kVectorBytes>,
                                   accumulate_tags<std::uint64_t, true, kVectorBytes>}}};

}  // namespace
}  // namespace hear
