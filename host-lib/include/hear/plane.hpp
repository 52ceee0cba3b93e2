// What the network sees of a reduction: planes of lanes, and the key-free operation on each.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "hear/hfp/format.hpp"
#include "hear/hfp/packing.hpp"
#include "hear/types.hpp"

namespace hear {

// Integer operations wrap at the lane's width. `native` is the plane's `op` on its `dtype`, and is
// only ever applied to plaintext.
enum class LaneOp { add, multiply, bit_xor, hfp_add, hfp_multiply, native };

inline constexpr std::array<std::string_view, 6> kLaneOpNames{"add",     "multiply",     "xor",
                                                              "hfp_add", "hfp_multiply", "native"};

inline std::string name(LaneOp op) {
  return std::string(kLaneOpNames[static_cast<std::size_t>(op)]);
}

// Every `group_elements` elements, or fewer at the end, take `group_lanes` lanes.
// Lanes are packed as hfp/packing.hpp says.
struct Plane {
  LaneOp lane_op;
  int lane_bits;
  std::size_t group_lanes = 1;
  std::size_t group_elements = 1;
  hfp::Format format{};
  Dtype dtype = Dtype::uint8;
  Op op = Op::sum;

  std::size_t lanes(std::size_t elements) const {
    return (group_elements == 1 ? elements : ceil_div(elements, group_elements)) * group_lanes;
  }
  std::size_t bytes(std::size_t elements) const {
    return hfp::packed_bytes(lane_bits, lanes(elements));
  }

  // total[i] = total[i] op operand[i]. The arrays need no alignment and must not overlap.
  void combine(std::byte* total, const std::byte* operand, std::size_t lane_count) const;
};

// One reduction across the ranks. The wire form of a range of elements is its planes in turn.
struct Round {
  Round(std::vector<Plane> round_planes, std::size_t bytes_per_result, bool is_sealed = false);

  std::vector<Plane> planes;
  // What the round yields for every `result_elements` elements: in the last round the result, and
  // in an earlier round the "carry", which is an input of the next round.
  std::size_t result_bytes;
  std::size_t result_elements = 1;
  // The planes are plaintext: hosts combine them, and exchange them only in sealed messages.
  bool sealed;
  // A range starts at a multiple of this many elements, and ends at one or at the last element.
  std::size_t granule = 1;

  std::size_t bytes(std::size_t elements) const {
    std::size_t total = 0;
    for (const Plane& plane : planes) total += plane.bytes(elements);
    return total;
  }

  std::size_t result_size(std::size_t elements) const {
    return (result_elements == 1 ? elements : ceil_div(elements, result_elements)) * result_bytes;
  }

  // Combines two wire forms of the same range.
  void combine(std::byte* total, const std::byte* operand, std::size_t elements) const;
};

}  // namespace hear
