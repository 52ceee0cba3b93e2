// Combines a round's lanes in the order in which they come, and adds floats pairwise.
#pragma once

#include <algorithm>
#include <bit>

#include "hear/plane.hpp"
#include "scratch.hpp"

namespace hear::api {

// A stack of partial results. A sequential float sum loses operands that are far smaller than the
// total, so floats are added pairwise. The stack then holds one partial sum for each bit that is
// set in the number of operands so far.
class Accumulator {
 public:
  // For `operands` arrays, one or more, each with the lanes of `count` elements.
  Accumulator(const Round& round, std::size_t count, std::size_t operands)
      : round_(round),
        count_(count),
        bytes_(round.bytes(count)),
        pairwise_(adds_floats(round.planes[0])),
        stack_(bytes_ * std::bit_width(pairwise_ ? operands : std::min<std::size_t>(operands, 2))) {
  }

  // `write(lanes)` supplies the next operand.
  void add(const auto& write) {
    write(slot(height_++));
    ++added_;
    fold_down_to(pairwise_ ? std::popcount(added_) : 1);
  }

  In total() {
    fold_down_to(1);
    return {slot(0), bytes_};
  }

 private:
  static bool adds_floats(const Plane& plane) {
    return plane.lane_op == LaneOp::hfp_add ||
           (plane.lane_op == LaneOp::native && plane.op == Op::sum);
  }

  std::byte* slot(std::size_t index) const { return stack_.data() + index * bytes_; }

  void fold_down_to(std::size_t height) {
    for (; height_ > height; --height_) {
      round_.combine(slot(height_ - 2), slot(height_ - 1), count_);
    }
  }

  const Round& round_;
  std::size_t count_;
  std::size_t bytes_;
  bool pairwise_;
  Scratch stack_;
  std::size_t height_ = 0;
  std::size_t added_ = 0;
};

}  // namespace hear::api
