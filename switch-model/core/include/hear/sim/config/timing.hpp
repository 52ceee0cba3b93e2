// Simulated time, and the one pipeline rule that links, ALUs and cores all follow.
#pragma once

#include <algorithm>
#include <array>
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

// What time is spent on. `host` is software overhead, combining and copying.
enum class Cause { compute, host, encrypt, in_switch, decrypt, wire };

// A time, and what the chain of events that led to it was spent on. The rest was wire.
struct Moment {
  Time time = 0;
  std::array<Time, static_cast<std::size_t>(Cause::wire)> spent{};

  Moment after(Time delay, Cause cause) const {
    Moment next = *this;
    next.time += delay;
    if (next.time > kMaxTime) refuse_endless_run();
    if (cause != Cause::wire) next.spent[static_cast<std::size_t>(cause)] += delay;
    return next;
  }
  Moment until(Time earliest, Cause cause = Cause::wire) const {
    return earliest > time ? after(earliest - time, cause) : *this;
  }
  friend Moment later(const Moment& left, const Moment& right) {
    return right.time > left.time ? right : left;
  }
};

// A train is one or more consecutive packets that move as one event. These are the times at which
// its first and its last packet are ready.
struct Ready {
  Moment head;
  Moment tail;

  static Ready at(const Moment& moment) { return {moment, moment}; }
  Ready after(Time delay, Cause cause) const {
    return {head.after(delay, cause), tail.after(delay, cause)};
  }
  Ready until(Time earliest, Cause cause = Cause::wire) const {
    return {head.until(earliest, cause), tail.until(earliest, cause)};
  }
  friend Ready later(const Ready& left, const Ready& right) {
    return {later(left.head, right.head), later(left.tail, right.tail)};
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
  explicit Stage(Cause cause) : cause_(cause) {}

  Ready pass(const Ready& ready, Load load, double bytes_per_s) {
    const Ready done = share(ready, load, bytes_per_s);
    free_ = done.tail;
    return done;
  }

  // The same, except that other trains may use the gaps between this one's packets.
  Ready share(const Ready& ready, Load load, double bytes_per_s) {
    const Time total = duration(static_cast<double>(load.total), bytes_per_s);
    const auto cost = [&](std::uint64_t bytes) {
      return bytes == load.total ? total : duration(static_cast<double>(bytes), bytes_per_s);
    };
    const Moment start = foreign_ ? ready.head.until(free_.time, cause_) : later(ready.head, free_);
    foreign_ = false;
    if (busy_ == 0) first_use_ = start.time;
    busy_ += total;
    free_ = start.after(total, cause_);
    return {start.after(cost(load.head), cause_),
            later(free_, ready.tail.after(cost(load.tail), cause_))};
  }

  // The last train was no part of the run, so its history explains nothing about the next one's.
  void disown() { foreign_ = true; }

  Cause cause() const { return cause_; }
  Time busy() const { return busy_; }
  Time first_use() const { return first_use_; }
  Time last_use() const { return free_.time; }

 private:
  Moment free_;
  Time busy_ = 0;
  Time first_use_ = 0;
  Cause cause_;
  bool foreign_ = false;
};

}  // namespace hear::sim
