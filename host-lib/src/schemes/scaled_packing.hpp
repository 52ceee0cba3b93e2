// Signed fields side by side in a lane, as loops that the compiler vectorises.
#pragma once

#include <cstring>

#include "schemes/scaled_kernels.hpp"

namespace hear {
// Each including file is built for other instructions, so none may share code with another.
namespace {

template <typename Lane, std::size_t kFields>
struct Packing {
  static void pack(const std::byte* __restrict fields, std::size_t lane_count, int field_bits,
                   std::byte* __restrict lanes) {
    for (std::size_t index = 0; index < lane_count; ++index) {
      Lane lane = 0;
      for (std::size_t i = 0; i < kFields; ++i) {
        std::int32_t field = 0;
        std::memcpy(&field, fields + (index * kFields + i) * sizeof(field), sizeof(field));
        lane += static_cast<Lane>(field) << static_cast<int>(i) * field_bits;
      }
      std::memcpy(lanes + index * sizeof(Lane), &lane, sizeof(Lane));
    }
  }

  // With half its range added, no field is negative, so none has borrowed from the next.
  static void unpack(const std::byte* __restrict lanes, std::size_t lane_count, int field_bits,
                     std::byte* __restrict fields) {
    const std::uint32_t half = 1U << (field_bits - 1);
    Lane halves = 0;
    for (std::size_t i = 0; i < kFields; ++i) halves += Lane{half} << i * field_bits;
    for (std::size_t index = 0; index < lane_count; ++index) {
      Lane lane = 0;
      std::memcpy(&lane, lanes + index * sizeof(Lane), sizeof(Lane));
      lane += halves;
      for (std::size_t i = 0; i < kFields; ++i, lane >>= field_bits) {
        const std::uint32_t field = (static_cast<std::uint32_t>(lane) & (2 * half - 1)) - half;
        std::memcpy(fields + (index * kFields + i) * sizeof(field), &field, sizeof(field));
      }
    }
  }

  static constexpr PackingKernels kTable{pack, unpack};
};

inline PackingKernels packing_kernels(std::size_t fields_per_lane) {
  return fields_per_lane == 2 ? Packing<std::uint32_t, 2>::kTable
                              : Packing<std::uint64_t, 3>::kTable;
}

}  // namespace
}  // namespace hear
