// Times many things in turn, so that a change in the machine's speed touches them all alike.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>

#include "arguments.hpp"

namespace hear::bench {

inline double now_s() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Keeps the core busy, without calling MPI.
inline void compute_for(double seconds) {
  if (seconds <= 0) return;
  for (const double end = now_s() + seconds; now_s() < end;) {
  }
}

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

inline double greatest(double value, MPI_Comm comm) {
  HEAR_NATIVE(Allreduce)(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, comm);
  return value;
}

// The seconds of one call, on the slowest rank. An untimed call comes first, to warm the caches.
inline double time_calls(const std::function<void()>& call, std::size_t calls, MPI_Comm comm) {
  call();
  HEAR_NATIVE(Barrier)(comm);
  const double start = now_s();
  for (std::size_t i = 0; i < calls; ++i) call();
  return greatest(now_s() - start, comm) / static_cast<double>(calls);
}

struct Timer {
  const char* name;
  std::function<void()> call;
  std::size_t calls = 1;
  std::vector<double> batches_s;
};

struct Row {
  Section section;
  std::vector<std::pair<const char*, double>> labels;
  std::vector<Timer> timers;
  double units = 1;                         // the times are per call, divided by this
  std::function<void()> prepare;            // before each batch
  std::function<bool(const Timer&)> check;  // makes one call, and judges this rank's result
  bool right = true;
};

inline void measure(std::vector<Row>& rows, const Arguments& arguments, MPI_Comm comm) {
  constexpr std::size_t kMostCalls = std::size_t{1} << 24;
  for (Row& row : rows) {
    row.prepare();
    for (Timer& timer : row.timers) {
      if (row.check) row.right &= greatest(row.check(timer) ? 0 : 1, comm) == 0;
      const auto calls_in_batch = [&] {
        const double call_s = std::max(time_calls(timer.call, timer.calls, comm), 1e-9);
        return std::clamp<std::size_t>(static_cast<std::size_t>(arguments.batch_s / call_s), 1,
                                       kMostCalls);
      };
      timer.calls = calls_in_batch();
      if (timer.calls > 1) timer.calls = calls_in_batch();
    }
  }
  for (std::size_t batch = 0; batch < arguments.batches; ++batch) {
    for (Row& row : rows) {
      row.prepare();
      for (Timer& timer : row.timers) {
        timer.batches_s.push_back(time_calls(timer.call, timer.calls, comm) / row.units);
      }
    }
  }
}

}  // namespace hear::bench
