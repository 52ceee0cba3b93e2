// Signed fields side by side in a lane, as loops that the compiler vectorises.
#pragma once

#include <cstring>

#include "schemes/scaled_kernels.hpp"

namespace hear {
// The namespace is anonymous because each including file is built for a different instruction set,
// and the linker must not merge their copies.
namespace {

// Two int16 fields in memory already form their 32-bit lane, except that a negative first field
// must borrow 1 from the second.
struct FieldPairs {
  static void pack(const std::byte* __restrict fields, std::size_t lane_count, int /*field_bits*/,
                   std::byte* __restrict lanes) {
    for (std::size_t offset = 0; offset < 4 * lane_count; offset += 4) {
      std::uint32_t word = 0;
      std::memcpy(&word, fields + offset, sizeof(word));
      word -= borrowed(word);
      std::memcpy(lanes + offset, &word, sizeof(word));
    }
  }

  static void unpack(const std::byte* __restrict lanes, std::size_t lane_count, int /*field_bits*/,
                     std::byte* __restrict fields) {
    for (std::size_t offset = 0; offset < 4 * lane_count; offset += 4) {
      std::uint32_t word = 0;
      std::memcpy(&word, lanes + offset, sizeof(word));
      word += borrowed(word);
      std::memcpy(fields + offset, &word, sizeof(word));
    }
  }

  static std::uint32_t borrowed(std::uint32_t word) { return (word & 0x8000) << 1; }

  static constexpr PackingKernels kTable{pack, unpack};
};

// Three int32 in memory, and a 64-bit lane.
struct FieldTriples {
  // With half its range added, no field is negative, so none has borrowed from the next.
  static std::uint64_t halves(int field_bits) {
    const std::uint64_t half = std::uint64_t{1} << (field_bits - 1);
    return half | half << field_bits | half << 2 * field_bits;
  }

  static void pack(const std::byte* __restrict fields, std::size_t lane_count, int field_bits,
                   std::byte* __restrict lanes) {
    for (std::size_t index = 0; index < lane_count; ++index) {
      std::uint64_t lane = 0;
      for (std::size_t i = 0; i < 3; ++i) {
        std::int32_t field = 0;
        std::memcpy(&field, fields + (3 * index + i) * sizeof(field), sizeof(field));
        lane += static_cast<std::uint64_t>(field) << static_cast<int>(i) * field_bits;
      }
      std::memcpy(lanes + index * sizeof(lane), &lane, sizeof(lane));
    }
  }

  static void unpack(const std::byte* __restrict lanes, std::size_t lane_count, int field_bits,
                     std::byte* __restrict fields) {
    const std::uint32_t half = 1U << (field_bits - 1);
    for (std::size_t index = 0; index < lane_count; ++index) {
      std::uint64_t lane = 0;
      std::memcpy(&lane, lanes + index * sizeof(lane), sizeof(lane));
      lane += halves(field_bits);
      for (std::size_t i = 0; i < 3; ++i, lane >>= field_bits) {
        const std::uint32_t field = (static_cast<std::uint32_t>(lane) & (2 * half - 1)) - half;
        std::memcpy(fields + (3 * index + i) * sizeof(field), &field, sizeof(field));
      }
    }
  }

  static constexpr PackingKernels kTable{pack, unpack};
};

}  // namespace
}  // namespace hear
