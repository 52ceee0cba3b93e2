// How lanes of any width lie in memory.
//
// Lanes of whole bytes follow one another, little-endian. Other lanes come in granules of eight:
// the whole bytes of each lane in turn, then one byte for each remaining bit, in which bit i
// belongs to lane i. A last, partial granule is filled with zero lanes.
#pragma once

#include <cstddef>
#include <cstring>

#include "hear/hfp/format.hpp"

namespace hear::hfp {

inline constexpr std::size_t kGranuleLanes = 8;

constexpr std::size_t granule_lanes(int lane_bits) {
  return lane_bits % 8 == 0 ? 1 : kGranuleLanes;
}

constexpr std::size_t packed_bytes(int lane_bits, std::size_t lanes) {
  const auto bits = static_cast<std::size_t>(lane_bits);
  return bits % 8 == 0 ? lanes * (bits / 8) : (lanes + kGranuleLanes - 1) / kGranuleLanes * bits;
}

// Element `index` of an array that need not be aligned.
template <typename T>
T load(const std::byte* array, std::size_t index = 0) {
  T value;
  std::memcpy(&value, array + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void store(std::byte* array, std::size_t index, T value) {
  std::memcpy(array + index * sizeof(T), &value, sizeof(T));
}

// Element `index` of an array of `bytes`-wide unsigned integers, for a width known at run time.
inline Bits load_bytes(const std::byte* array, std::size_t index, std::size_t bytes) {
  switch (bytes) {
    case 1: return load<std::uint8_t>(array, index);
    case 2: return load<std::uint16_t>(array, index);
    case 4: return load<std::uint32_t>(array, index);
    case 8: return load<std::uint64_t>(array, index);
    default: {
      Bits value = 0;
      for (std::size_t i = bytes; i-- > 0;) {
        value = value << 8 | load<std::uint8_t>(array, index * bytes + i);
      }
      return value;
    }
  }
}

inline void store_bytes(std::byte* array, std::size_t index, std::size_t bytes, Bits value) {
  switch (bytes) {
    case 1: return store(array, index, static_cast<std::uint8_t>(value));
    case 2: return store(array, index, static_cast<std::uint16_t>(value));
    case 4: return store(array, index, static_cast<std::uint32_t>(value));
    case 8: return store(array, index, static_cast<std::uint64_t>(value));
    default:
      for (std::size_t i = 0; i < bytes; ++i, value >>= 8) {
        store(array, index * bytes + i, static_cast<std::uint8_t>(value));
      }
  }
}

inline std::uint64_t load_ieee(Ieee type, const std::byte* array, std::size_t index) {
  return static_cast<std::uint64_t>(load_bytes(array, index, type.bytes()));
}

inline Bits load_lane(int lane_bits, const std::byte* lanes, std::size_t index) {
  const auto bits = static_cast<std::size_t>(lane_bits);
  const std::size_t whole = bits / 8;
  if (bits % 8 == 0) return load_bytes(lanes, index, whole);
  const std::byte* granule = lanes + index / kGranuleLanes * bits;
  const std::size_t place = index % kGranuleLanes;
  unsigned rest = 0;
  for (std::size_t bit = 0; bit < bits % 8; ++bit) {
    rest |= (load<std::uint8_t>(granule, 8 * whole + bit) >> place & 1U) << bit;
  }
  return load_bytes(granule, place, whole) | Bits{rest} << (8 * whole);
}

// Writes lanes `lane_at(0)` to `lane_at(count - 1)`. Each granule is computed before any of it is
// written, so `lane_at` may read from `lanes`.
template <typename LaneAt>
void store_lanes(int lane_bits, std::byte* lanes, std::size_t count, LaneAt lane_at) {
  const auto bits = static_cast<std::size_t>(lane_bits);
  const std::size_t whole = bits / 8;
  if (bits % 8 == 0) {
    for (std::size_t i = 0; i < count; ++i) store_bytes(lanes, i, whole, lane_at(i));
    return;
  }
  for (std::size_t first = 0; first < count; first += kGranuleLanes, lanes += bits) {
    Bits values[kGranuleLanes] = {};
    for (std::size_t i = 0; i < kGranuleLanes && first + i < count; ++i) {
      values[i] = lane_at(first + i);
    }
    std::uint64_t planes = 0;
    for (std::size_t i = 0; i < kGranuleLanes; ++i) {
      store_bytes(lanes, i, whole, values[i]);
      const auto rest = static_cast<std::uint64_t>(values[i] >> (8 * whole));
      for (std::size_t bit = 0; bit < bits % 8; ++bit) planes |= (rest >> bit & 1) << (8 * bit + i);
    }
    store_bytes(lanes + 8 * whole, 0, bits % 8, planes);
  }
}

}  // namespace hear::hfp
