// Simulated time, and the one pipeline rule that links, ALUs and cores all follow.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "hear/error.hpp"

namespace hear::sim {

using Time = std::int64_t;  // picoseconds

// About 13 days, which leaves room to add several times.
inline constexpr Time kMaxTime = Time{1} << 60;

[[noreturn]] inline void refuse_endless_run() {
  refuse("allreduce.size: the run would last over 13 simulated days; check the rates' units");
}

// A rate of 0 is ideal: it takes no time.
inline Time duration(double bytes, double bytes_per_s) {
  if (bytes_per_s <= 0) return 0;
  const double time = std::ceil(bytes * 1e12 / bytes_per_s - 1e-6);
  if (time > static_cast<double>(kMaxTime)) refuse_endless_run();
  return static_cast<Time>(time);
}

// A train is one or more consecutive packets that move as one event. These are the times at which
// its first and its last packet are ready.
struct Ready {
  Time head = 0;
  Time tail = 0;

  static Ready at(Time time) { return {time, time}; }
  Ready operator+(Time delay) const { return {head + delay, tail + delay}; }
  friend Ready later(Ready left, Ready right) {
    return {std::max(left.head, right.head), std::max(left.tail, right.tail)};
  }
};

// The bytes of a train's first packet, of all its packets, and of its last.
struct Load {
  std::uint64_t head = 0;
  std::uint64_t total = 0;
  std::uint64_t tail = 0;
};

// Serves one packet at a time, first in, first out. A train passes as its packets would have.
class Stage {
 public:
  Ready pass(Ready ready, Load load, double bytes_per_s) {
    const Ready done = share(ready, load, bytes_per_s);
    free_ = done.tail;
    return done;
  }

  // The same, except that other trains may use the gaps between this one's packets.
  Ready share(Ready ready, Load load, double bytes_per_s) {
    const auto cost = [&](std::uint64_t bytes) {
      return duration(static_cast<double>(bytes), bytes_per_s);
    };
    const Time start = std::max(ready.head, free_);
    free_ = start + cost(load.total);
    if (free_ > kMaxTime) refuse_endless_run();
    return {start + cost(load.head), std::max(free_, ready.tail + cost(load.tail))};
  }

 private:
  Time free_ = 0;
};

}  // namespace hear::sim
