// Simulated time, and `Resource`, which serves as every link, ALU, core and memory.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "hear/error.hpp"

namespace hear::sim {

using Time = std::int64_t;  // picoseconds

// About 13 days, which leaves room to add several times.
inline constexpr Time kMaxTime = Time{1} << 60;

// The rate of a resource that takes no time.
inline constexpr double kIdeal = std::numeric_limits<double>::infinity();

[[noreturn]] inline void refuse_endless_run() {
  refuse("the run would last over 13 simulated days; check the units of its sizes and rates");
}

inline Time checked_time(double picoseconds) {
  if (!(picoseconds <= static_cast<double>(kMaxTime))) refuse_endless_run();
  return static_cast<Time>(picoseconds);
}

inline Time duration(double bytes, double bytes_per_s) {
  if (bytes_per_s == kIdeal) return 0;
  const double exact = bytes * 1e12 / bytes_per_s - 1e-6;
  const Time whole = checked_time(exact);
  return static_cast<double>(whole) < exact ? whole + 1 : whole;
}

// What time is spent on. `host` is software overhead, combining and copying.
enum class Cause : std::uint8_t { compute, host, encrypt, in_switch, decrypt, wire };

// A time, with the split of the critical path that led to it. Time that `spent` does not hold was
// spent on the wire.
struct Moment {
  Time time = 0;
  std::array<Time, static_cast<std::size_t>(Cause::wire)> spent{};

  void advance(Time delay, Cause cause) {
    time += delay;
    if (time > kMaxTime) refuse_endless_run();
    if (cause != Cause::wire) spent[static_cast<std::size_t>(cause)] += delay;
  }
  Moment after(Time delay, Cause cause) const {
    Moment next = *this;
    next.advance(delay, cause);
    return next;
  }
  Moment until(Time earliest, Cause cause = Cause::wire) const {
    return earliest > time ? after(earliest - time, cause) : *this;
  }
  friend Moment later(const Moment& left, const Moment& right) {
    return right.time > left.time ? right : left;
  }
};

// A packet group is one or more consecutive packets that move as one event. These are the times at
// which its first and its last packet are ready.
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
  // The first packet waits for a start-up, and the last may not overtake it.
  Ready after_startup(Time startup_ps, Cause cause) const {
    return later(*this, at(head.after(startup_ps, cause)));
  }
  friend Ready later(const Ready& left, const Ready& right) {
    return {later(left.head, right.head), later(left.tail, right.tail)};
  }
};

// The bytes of a packet group's first packet, of all its packets, and of its last.
struct Load {
  std::uint64_t head = 0;
  std::uint64_t total = 0;
  std::uint64_t tail = 0;

  Load times(std::uint64_t factor) const { return {head * factor, total * factor, tail * factor}; }
};

// Serves one packet at a time, in the order of booking. A packet group passes as its packets would
// have, and other groups may use the gaps between them.
class Resource {
 public:
  explicit Resource(Cause cause) : cause_(cause) {}

  Ready book(const Ready& ready, Load load, double bytes_per_s) {
    const Time total = duration(static_cast<double>(load.total), bytes_per_s);
    const auto time_of = [&](std::uint64_t bytes) {
      return bytes == load.total ? total : duration(static_cast<double>(bytes), bytes_per_s);
    };
    const Moment start = occupy(ready.head, total);
    return {start.after(time_of(load.head), cause_),
            later(free_, ready.tail.after(time_of(load.tail), cause_))};
  }

  // Reserves the resource for `time`, and returns when the reservation begins.
  Moment occupy(const Moment& ready, Time time) {
    const Moment start =
        follows_background_ ? ready.until(free_.time, cause_) : later(ready, free_);
    follows_background_ = false;
    busy_ps_ += time;
    free_ = start.after(time, cause_);
    return start;
  }

  // The last booking was background traffic. The next one then counts its wait as this resource's
  // cause, and does not inherit the time split of that traffic.
  void mark_as_background() { follows_background_ = true; }

  Cause cause() const { return cause_; }
  Time busy_ps() const { return busy_ps_; }

 private:
  Moment free_;
  Time busy_ps_ = 0;
  Cause cause_;
  bool follows_background_ = false;
};

// The resources that a rank's communication books on its host.
enum class HostResource {
  encryption,
  decryption,
  combining,
  memory,
  nic,
  nic_encryption,
  nic_decryption,
  scale_up
};
inline constexpr std::size_t kHostResources = 8;

}  // namespace hear::sim
