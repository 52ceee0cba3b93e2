#include "runtime/progress.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "base/failure.hpp"
#include "base/threads.hpp"

namespace hear::shim {
namespace {

using namespace std::chrono_literals;

struct Tracked {
  std::function<void(std::size_t, int)> then;
  const void* owner;
};

struct Completed {
  std::function<void(std::size_t, int)> then;
  std::size_t bytes;
  int source;
};

class Progress {
 public:
  std::recursive_mutex mutex;
  std::atomic<int> contenders = 0;  // pollers stand back for these
  std::atomic<std::size_t> pending = 0;
  bool finished = false;
  bool watchdog_dismissed = false;
  std::vector<MPI_Request> requests;
  std::vector<Tracked> tracked;
  std::vector<std::function<void()>> actions;

  // True if anything happened.
  bool poll(bool by_watchdog = false) {
    const std::unique_lock lock = contenders.load(std::memory_order_relaxed) > 0
                                      ? std::unique_lock<std::recursive_mutex>()
                                      : std::unique_lock(mutex, std::try_to_lock);
    if (!lock) {
      sched_yield();
      return false;
    }
    if (by_watchdog && watchdog_dismissed) return false;
    if (finished || std::exchange(polling_, true)) return false;
    polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    bool any = false;
    try {
      collect();
      running_.swap(actions);
      any = !completed_.empty() || !running_.empty();
      for (const Completed& one : completed_) one.then(one.bytes, one.source);
      for (const auto& action : running_) action();
    } catch (const std::exception& failure) {
      abort_job("a sealed message", failure);
    }
    completed_.clear();
    running_.clear();
    polling_ = false;
    return any;
  }

  void remove(std::size_t index) {
    requests[index] = requests.back();
    requests.pop_back();
    std::swap(tracked[index], tracked.back());
    tracked.pop_back();
  }

  void wake_watchdog() {
    if (!std::exchange(has_watchdog_, true)) start_thread([this] { watch(); }).detach();
    if (!asleep_.load()) return;
    const std::lock_guard lock(sleep_mutex_);
    woken_.notify_one();
  }

 private:
  void collect() {
    if (requests.empty()) return;
    indices_.resize(requests.size());
    statuses_.resize(requests.size());
    int count = 0;
    const int result = HEAR_REAL(Testsome)(static_cast<int>(requests.size()), requests.data(),
                                           &count, indices_.data(), statuses_.data());
    if (result != MPI_SUCCESS) {
      int kind = 0;
      PMPI_Error_class(result, &kind);
      if (kind != MPI_ERR_IN_STATUS) check(result);
    }
    for (int i = 0; i < count; ++i) {
      int bytes = 0;
      PMPI_Get_count(&statuses_[i], MPI_BYTE, &bytes);
      const bool failed = result != MPI_SUCCESS && statuses_[i].MPI_ERROR != MPI_SUCCESS;
      completed_.push_back({std::move(tracked[indices_[i]].then),
                            failed ? SIZE_MAX : static_cast<std::size_t>(bytes),
                            statuses_[i].MPI_SOURCE});
    }
    if (count > 1) std::sort(indices_.begin(), indices_.begin() + count);
    for (int i = count; i-- > 0;) remove(indices_[i]);
  }

  // It stays up for a while after the last message, as waking it costs a system call.
  [[noreturn]] void watch() {
    constexpr int kIdleTicks = 100;
    for (int idle = 0;; idle = pending > 0 ? 0 : idle + 1) {
      if (idle == kIdleTicks) {
        std::unique_lock lock(sleep_mutex_);
        asleep_ = true;
        woken_.wait(lock, [&] { return pending > 0; });
        asleep_ = false;
        idle = 0;
      }
      const std::uint64_t before = polls_.load(std::memory_order_relaxed);
      std::this_thread::sleep_for(1ms);
      if (polls_.load(std::memory_order_relaxed) == before) work_while_busy();
    }
  }

  // After an event, the next is usually near.
  void work_while_busy() {
    for (auto deadline = std::chrono::steady_clock::now(); pending > 0;) {
      if (poll(/*by_watchdog=*/true)) deadline = std::chrono::steady_clock::now() + 200us;
      if (std::chrono::steady_clock::now() > deadline) return;
    }
  }

  bool polling_ = false;
  std::atomic<std::uint64_t> polls_ = 0;
  std::vector<int> indices_;
  std::vector<MPI_Status> statuses_;
  std::vector<Completed> completed_;
  std::vector<std::function<void()>> running_;

  bool has_watchdog_ = false;
  std::atomic<bool> asleep_ = false;
  std::mutex sleep_mutex_;
  std::condition_variable woken_;
};

Progress& progress() {
  static Progress& kProgress = *new Progress;
  return kProgress;
}

}  // namespace

MessageLock::MessageLock() {
  if (progress().mutex.try_lock()) return;
  ++progress().contenders;
  progress().mutex.lock();
  --progress().contenders;
}

MessageLock::~MessageLock() {
  progress().mutex.unlock();
}

void track(MPI_Request request, std::function<void(std::size_t, int)> then, const void* owner) {
  progress().requests.push_back(request);
  progress().tracked.push_back({std::move(then), owner});
}

void abandon(const void* owner) {
  const auto found = std::ranges::find(progress().tracked, owner, &Tracked::owner);
  if (found == progress().tracked.end()) return;
  const std::size_t index = found - progress().tracked.begin();
  HEAR_REAL(Cancel)(&progress().requests[index]);
  HEAR_REAL(Wait)(&progress().requests[index], MPI_STATUS_IGNORE);
  progress().remove(index);
}

void soon(std::function<void()> action) {
  progress().actions.push_back(std::move(action));
}

void begin_operation(bool unattended) {
  ++progress().pending;
  if (unattended) progress().wake_watchdog();
}

void end_operation() {
  --progress().pending;
}

void Throttle::admit(std::size_t bytes, std::function<void()> start) {
  if (!waiting_.empty() || in_use_ >= kBudgetBytes) {
    waiting_.emplace_back(bytes, std::move(start));
    return;
  }
  in_use_ += bytes;
  start();
}

void Throttle::release(std::size_t bytes) {
  for (in_use_ -= bytes; !waiting_.empty() && in_use_ < kBudgetBytes; waiting_.pop_front()) {
    in_use_ += waiting_.front().first;
    soon(std::move(waiting_.front().second));
  }
}

bool messages_pending() {
  return progress().pending.load(std::memory_order_relaxed) > 0;
}

void poll_messages() {
  progress().poll();
}

void catch_up_on_messages() {
  constexpr int kMostRounds = 64;
  for (int round = 0; round < kMostRounds && progress().poll();) ++round;
}

// A rank that has come this far has all that it will ever receive.
void finish_messages(MPI_Comm world) {
  MPI_Request barrier = MPI_REQUEST_NULL;
  check(HEAR_REAL(Ibarrier)(world, &barrier));
  for (int done = 0; done == 0; poll_messages())
    check(HEAR_REAL(Test)(&barrier, &done, MPI_STATUS_IGNORE));
  const MessageLock lock;
  while (progress().poll()) {
  }
}

void allow_progress(bool allowed) {
  const MessageLock lock;
  progress().finished = !allowed;
  progress().watchdog_dismissed = false;
}

void dismiss_watchdog() {
  const MessageLock lock;
  progress().watchdog_dismissed = true;
}

}  // namespace hear::shim
