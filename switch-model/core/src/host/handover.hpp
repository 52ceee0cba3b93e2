// Couples a member's two rounds, which run at once. It tells the later round when the earlier
// round's results are ready, and the earlier round how far ahead to work. Both rounds go through
// the vector in order.
#pragma once

#include <cstdint>

#include "hear/sim/config/timing.hpp"
#include "host/small_queue.hpp"

namespace hear::sim {

class Handover {
 public:
  // The earlier round has its result for every element before `end`.
  void add(std::uint64_t end, const Moment& ready) {
    results_.push({end, ready});
    known_ = end;
  }
  bool has(std::uint64_t end) const { return end <= known_; }
  // When the results before `end` are ready. Requires `has(end)`, and `end` must never decrease
  // from one call to the next.
  Moment ready(std::uint64_t end) {
    while (results_.front().end < end) results_.pop();
    return results_.front().ready;
  }

  // The earlier round holds back what lies beyond this element, which bounds a member's memory.
  std::uint64_t wanted = 0;

 private:
  struct Result {
    std::uint64_t end;
    Moment ready;
  };

  SmallQueue<Result> results_;
  std::uint64_t known_ = 0;
};

}  // namespace hear::sim
