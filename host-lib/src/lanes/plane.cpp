#include "hear/plane.hpp"

#include <bit>
#include <numeric>
#include <utility>

#include "hear/cpu_path.hpp"
#include "hear/hfp/batch.hpp"
#include "native_ops.hpp"

namespace hear {
namespace {

void combine_integer_lanes(Op op, int bits, std::byte* total, const std::byte* operand,
                           std::size_t count) {
  if (bits >= 8 && bits <= 64 && std::has_single_bit(static_cast<unsigned>(bits))) {
    return combine_unsigned(bits / 8, op, total, operand, count);
  }
  hfp::store_lanes(bits, total, count, [&](std::size_t i) {
    const hfp::Bits left = hfp::load_lane(bits, total, i);
    const hfp::Bits right = hfp::load_lane(bits, operand, i);
    return op == Op::sum ? left + right : op == Op::prod ? left * right : left ^ right;
  });
}

}  // namespace

void Plane::combine(std::byte* total, const std::byte* operand, std::size_t lane_count) const {
  switch (lane_op) {
    case LaneOp::add: return combine_integer_lanes(Op::sum, lane_bits, total, operand, lane_count);
    case LaneOp::multiply:
      return combine_integer_lanes(Op::prod, lane_bits, total, operand, lane_count);
    case LaneOp::bit_xor:
      return combine_integer_lanes(Op::bxor, lane_bits, total, operand, lane_count);
    case LaneOp::hfp_add: return hfp::add_lanes(float_unit(), format, total, operand, lane_count);
    case LaneOp::hfp_multiply:
      return hfp::multiply_lanes(float_unit(), format, total, operand, lane_count);
    case LaneOp::native: return combine_native(dtype, op, total, operand, lane_count);
  }
}

Round::Round(std::vector<Plane> round_planes, std::size_t bytes_per_result, bool is_sealed)
    : planes(std::move(round_planes)), result_bytes(bytes_per_result), sealed(is_sealed) {
  for (const Plane& plane : planes) {
    const std::size_t whole = hfp::granule_lanes(plane.lane_bits);
    granule = std::lcm(granule, plane.group_elements * whole / std::gcd(whole, plane.group_lanes));
  }
}

void Round::combine(std::byte* total, const std::byte* operand, std::size_t elements) const {
  for (const Plane& plane : planes) {
    plane.combine(total, operand, plane.lanes(elements));
    total += plane.bytes(elements);
    operand += plane.bytes(elements);
  }
}

}  // namespace hear
