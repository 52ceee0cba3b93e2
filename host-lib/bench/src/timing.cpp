// Runs a kernel and OpenSSL in alternate slices, so that both see the same clock frequency and the
// same load from other processes.
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "hear/error.hpp"
#include "loops.hpp"

namespace hear::bench {
namespace {

using Clock = std::chrono::steady_clock;

// Far longer than reading the clock, and short enough that most slices are never preempted.
constexpr double kSliceS = 250e-6;
// A longer iteration gains nothing from a warm start.
constexpr double kWarmUpBelowS = 1e-3;
constexpr std::size_t kMinPairs = 3;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Keeps this thread on its present core, if the system allows that.
class PinnedThread {
 public:
  PinnedThread() {
    const int core = sched_getcpu();
    if (core < 0 || sched_getaffinity(0, sizeof(before_), &before_) != 0) return;
    cpu_set_t only{};
    CPU_SET(core, &only);
    pinned_ = sched_setaffinity(0, sizeof(only), &only) == 0;
  }
  ~PinnedThread() {
    if (pinned_) sched_setaffinity(0, sizeof(before_), &before_);
  }
  PinnedThread(const PinnedThread&) = delete;
  PinnedThread& operator=(const PinnedThread&) = delete;

 private:
  cpu_set_t before_{};
  bool pinned_ = false;
};

class SliceTimer {
 public:
  explicit SliceTimer(Loop loop) : loop_(std::move(loop)) {
    // Takes the lesser of two timings, because one preemption would otherwise make the slices far
    // too short.
    const auto least = [&] { return std::min(time_iteration(), time_iteration()); };
    double iteration_s = least();
    while (iteration_s * static_cast<double>(iterations_) < kSliceS / 4) {
      iterations_ *= 4;
      iteration_s = least();
    }
    iterations_ = static_cast<std::size_t>(std::ceil(kSliceS / iteration_s));
    warms_up_ = iteration_s < kWarmUpBelowS;
  }

  // Seconds per iteration. An untimed iteration comes first, to refill the cache after the other
  // loop.
  double slice() const {
    if (warms_up_) loop_(1);
    return time_iteration();
  }

 private:
  double time_iteration() const {
    const Clock::time_point start = Clock::now();
    loop_(iterations_);
    return seconds_since(start) / static_cast<double>(iterations_);
  }

  Loop loop_;
  std::size_t iterations_ = 1;
  bool warms_up_ = true;
};

}  // namespace

Slices measure(std::string_view kernel_name, std::size_t plain_bytes, double duration_s) {
  const auto found = std::ranges::find(kernels(), kernel_name, &Kernel::name);
  if (found == kernels().end()) refuse("kernel: there is no " + std::string(kernel_name));
  if (plain_bytes == 0 || plain_bytes % kSizeStepBytes != 0 || plain_bytes > kMaxSizeBytes) {
    refuse("size: it must be a positive multiple of " + std::to_string(kSizeStepBytes) +
           " bytes, and at most " + std::to_string(kMaxSizeBytes));
  }
  const PinnedThread pinned;
  const SliceTimer kernel(found->prepare(plain_bytes));
  const SliceTimer aes_ctr(aes_ctr_loop(plain_bytes));
  Slices slices;
  const Clock::time_point start = Clock::now();
  while (slices.kernel_s.size() < kMinPairs || seconds_since(start) < duration_s) {
    slices.aes_ctr_s.push_back(aes_ctr.slice());
    slices.kernel_s.push_back(kernel.slice());
  }
  return slices;
}

}  // namespace hear::bench
