// A scheme that exists only in tests: a uint32 sum in two rounds of two planes.
//
// Each round sums 16 bits of the values: their low 12 in a 34-bit plane, the other 4 in a 16-bit
// one. The second round adds the first one's result, so it needs every plane and the carry.
#pragma once

#include <vector>

#include "hear/scheme.hpp"

namespace hear::sim::testing {

class TwoRoundScheme final : public Scheme {
 public:
  explicit TwoRoundScheme(const Request& request)
      : Scheme(request, {"two-round", {{{kWide, kNarrow}, 4}, {{kWide, kNarrow}, 4}}}) {}

  void encrypt(const Pads& pads, const Slice& slice, const std::byte* values, const std::byte*,
               std::byte* wire) const override {
    const auto half = [&](std::size_t i) {
      return hfp::load<std::uint32_t>(values, i) >> (16 * slice.round) & 0xffff;
    };
    std::vector<std::uint64_t> pad(slice.count);
    pads.mask(kWords, purpose(slice, 0), 8 * slice.offset, bytes(pad), 8 * slice.count, bytes(pad));
    hfp::store_lanes(34, wire, slice.count,
                     [&](std::size_t i) { return (half(i) & 0xfff) + pad[i]; });
    std::byte* narrow = wire + kWide.bytes(slice.count);
    hfp::store_lanes(16, narrow, slice.count, [&](std::size_t i) { return half(i) >> 12; });
    pads.mask(kNarrow, purpose(slice, 1), 2 * slice.offset, narrow, 2 * slice.count, narrow);
  }

  void decrypt(const Pads& pads, const Slice& slice, Contributors from, const std::byte* wire,
               const std::byte* carry, std::byte* result) const override {
    std::vector<std::uint64_t> low(slice.count);
    for (std::size_t i = 0; i < slice.count; ++i) low[i] = hfp::load_lane(34, wire, i);
    pads.unmask(kWords, purpose(slice, 0), from, 8 * slice.offset, bytes(low), 8 * slice.count,
                bytes(low));
    std::vector<std::uint16_t> high(slice.count);
    pads.unmask(kNarrow, purpose(slice, 1), from, 2 * slice.offset, wire + kWide.bytes(slice.count),
                2 * slice.count, bytes(high));
    for (std::size_t i = 0; i < slice.count; ++i) {
      const auto sum = static_cast<std::uint32_t>(low[i] + (std::uint64_t{high[i]} << 12));
      hfp::store(result, i,
                 slice.round == 0 ? sum : (sum << 16) + hfp::load<std::uint32_t>(carry, i));
    }
  }

 private:
  static constexpr Plane kWide{LaneOp::add, 34};
  static constexpr Plane kNarrow{LaneOp::add, 16};
  static constexpr Plane kWords{LaneOp::add, 64};

  static Purpose purpose(const Slice& slice, int plane) {
    return static_cast<Purpose>(2 * slice.round + plane);
  }
  template <typename T>
  static std::byte* bytes(std::vector<T>& array) {
    return reinterpret_cast<std::byte*>(array.data());
  }
};

}  // namespace hear::sim::testing
