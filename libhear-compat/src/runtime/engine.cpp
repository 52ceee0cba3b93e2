#include "runtime/engine.hpp"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "base/failure.hpp"
#include "base/threads.hpp"

namespace hear::shim {
namespace {

using namespace std::chrono_literals;

[[gnu::tls_model("initial-exec")]] thread_local bool suspension_allowed = false;
[[gnu::tls_model("initial-exec")]] thread_local bool is_background_thread = false;
[[gnu::tls_model("initial-exec")]] thread_local unsigned idle_rounds = 0;

// Items that any thread adds and takes. Seeing that there is none takes no lock.
template <typename Item>
class Queue {
 public:
  std::size_t size() const { return size_.load(std::memory_order_relaxed); }

  void push(Item item) {
    const std::lock_guard lock(mutex_);
    items_.push_back(item);
    size_.store(items_.size(), std::memory_order_relaxed);
  }

  // Null if there is none.
  Item pop() {
    if (size() == 0) return {};
    const std::lock_guard lock(mutex_);
    if (items_.empty()) return {};
    const Item first = items_.front();
    items_.pop_front();
    size_.store(items_.size(), std::memory_order_relaxed);
    return first;
  }

 private:
  std::mutex mutex_;
  std::deque<Item> items_;
  std::atomic<std::size_t> size_ = 0;
};

// The library's requests that tasks are waiting for. Budgets keep their number in the hundreds.
class TrackedRequests {
 public:
  Queue<LibraryRequest*> added;

  bool poll() {
    while (LibraryRequest* request = added.pop()) {
      requests_.push_back(request);
      handles_.push_back(*request->handle());
    }
    if (requests_.empty()) return false;
    indices_.resize(requests_.size());
    statuses_.resize(requests_.size());
    int count = 0;
    const int result = HEAR_REAL(Testsome)(static_cast<int>(handles_.size()), handles_.data(),
                                           &count, indices_.data(), statuses_.data());
    int error_class = MPI_SUCCESS;
    if (result != MPI_SUCCESS) PMPI_Error_class(result, &error_class);
    if (error_class != MPI_ERR_IN_STATUS) check(result);
    if (count <= 0) return false;
    for (int i = 0; i < count; ++i) {
      LibraryRequest* request = std::exchange(requests_[indices_[i]], nullptr);
      handles_[indices_[i]] = MPI_REQUEST_NULL;
      request->status = statuses_[i];
      request->error = result != MPI_SUCCESS ? statuses_[i].MPI_ERROR : MPI_SUCCESS;
      request->completed.set();
    }
    std::erase(requests_, nullptr);
    std::erase(handles_, MPI_REQUEST_NULL);
    return true;
  }

 private:
  std::vector<LibraryRequest*> requests_;
  std::vector<MPI_Request> handles_;
  std::vector<int> indices_;
  std::vector<MPI_Status> statuses_;
};

class BackgroundThread {
 public:
  std::atomic<bool> is_working = false;

  void wake() {
    if (is_awake_.load()) return;
    const std::lock_guard lock(mutex_);
    if (!allowed_) return;
    is_awake_ = true;
    if (!thread_.joinable()) thread_ = start_thread([this] { run(); });
    changed_.notify_one();
  }

  void allow(bool allowed) {
    std::unique_lock lock(mutex_);
    allowed_ = allowed;
    if (allowed || !thread_.joinable()) return;
    changed_.notify_one();
    std::thread ending = std::move(thread_);
    lock.unlock();
    ending.join();
    is_awake_ = false;
  }

 private:
  void run();
  void work_while_busy();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::thread thread_;
  std::atomic<bool> allowed_ = false;
  std::atomic<bool> is_awake_ = false;
};

struct Engine {
  std::atomic_flag is_polling;
  std::vector<Pollable*> sources;  // only the polling thread uses `sources` and `requests`
  TrackedRequests requests;
  std::atomic<std::uint64_t> polls = 0;

  Queue<std::coroutine_handle<>> ready;
  Queue<std::coroutine_handle<>> ready_for_program_thread;
  std::atomic<std::uint64_t> events = 0;
  std::atomic<std::size_t> pending_work = 0;
  BackgroundThread background;
};

Engine& engine() {
  static Engine& kEngine = *new Engine;  // MPI calls may come after static destructors
  return kEngine;
}

// The thread stays up for a while after the last work, as waking it costs a system call.
void BackgroundThread::run() {
  constexpr int kIdleTicks = 100;
  is_background_thread = true;
  for (int idle = 0; allowed_; idle = has_pending_work() ? 0 : idle + 1) {
    if (idle >= kIdleTicks) {
      std::unique_lock lock(mutex_);
      is_awake_ = false;
      changed_.wait(lock, [&] { return is_awake_ || engine().pending_work > 0 || !allowed_; });
      is_awake_ = true;
      idle = 0;
    }
    const std::uint64_t before = engine().polls.load(std::memory_order_relaxed);
    std::this_thread::sleep_for(1ms);
    if (engine().polls.load(std::memory_order_relaxed) == before) work_while_busy();
  }
}

// Runs rounds until nothing has happened for 200 us, since one event is usually followed closely by
// another. Stops as soon as a thread of the program polls again.
void BackgroundThread::work_while_busy() {
  const std::uint64_t before = engine().polls.load(std::memory_order_relaxed);
  is_working = true;
  for (auto deadline = std::chrono::steady_clock::now(); has_pending_work() && allowed_;) {
    if (progress()) deadline = std::chrono::steady_clock::now() + 200us;
    if (std::chrono::steady_clock::now() > deadline) break;
    if (engine().polls.load(std::memory_order_relaxed) != before) break;
  }
  is_working = false;
}

// Resumes the tasks that are ready now. Tasks that become ready meanwhile wait for the next round.
bool resume_ready(Queue<std::coroutine_handle<>>& queue) {
  std::size_t left = queue.size();
  if (left == 0) return false;
  const SuspensionScope scope(true);
  for (; left > 0; --left) {
    if (const std::coroutine_handle<> task = queue.pop()) task.resume();
  }
  return true;
}

bool poll(Engine& state) {
  if (!is_background_thread)
    state.polls.store(state.polls.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  if (state.is_polling.test_and_set(std::memory_order_acquire)) {
    sched_yield();
    return false;
  }
  if (messages_are_held.load(std::memory_order_relaxed)) messages_are_held.exchange(false);
  bool happened = false;
  try {
    for (Pollable* source : state.sources) happened |= source->poll();
    happened |= state.requests.poll();
  } catch (const std::exception& failure) {
    abort_job("a sealed message", failure);
  }
  state.is_polling.clear(std::memory_order_release);
  return happened;
}

template <typename Change>
void change_sources(const Change& change) {
  while (engine().is_polling.test_and_set(std::memory_order_acquire)) sched_yield();
  change(engine().sources);
  engine().is_polling.clear(std::memory_order_release);
}

}  // namespace

bool progress() {
  Engine& state = engine();
  bool happened = poll(state);
  happened |= resume_ready(state.ready);
  if (!is_background_thread) happened |= resume_ready(state.ready_for_program_thread);
  return happened;
}

void catch_up() {
  constexpr int kMostRounds = 64;
  int round = 0;
  while (round < kMostRounds && progress()) ++round;
  if (round == 0 && engine().background.is_working.load(std::memory_order_relaxed)) sched_yield();
}

// A library's own locks are not fair, so a thread that polled without a pause would starve the
// others.
void progress_or_yield() {
  constexpr unsigned kIdleRoundsBeforeYielding = 2000;
  idle_rounds = progress() ? 0 : std::min(idle_rounds + 1, kIdleRoundsBeforeYielding);
  if (idle_rounds == kIdleRoundsBeforeYielding ||
      (idle_rounds > 0 && engine().background.is_working.load(std::memory_order_relaxed))) {
    sched_yield();
  }
}

std::uint64_t events_so_far() {
  return engine().events.load(std::memory_order_acquire);
}

void Event::set() {
  void* waiting = state_.exchange(this, std::memory_order_acq_rel);
  if (waiting != nullptr) engine().ready.push(std::coroutine_handle<>::from_address(waiting));
  engine().events.fetch_add(1, std::memory_order_release);
}

bool Event::Awaiter::await_ready() const {
  if (!may_suspend()) event.wait();
  return event.is_set();
}

bool Event::Awaiter::await_suspend(std::coroutine_handle<> task) const {
  void* unset = nullptr;
  return event.state_.compare_exchange_strong(unset, task.address(), std::memory_order_acq_rel);
}

void PendingWork::begin() {
  if (std::exchange(counts_, true)) return;
  ++engine().pending_work;
  engine().background.wake();
}

void PendingWork::end() {
  if (std::exchange(counts_, false)) --engine().pending_work;
}

bool has_pending_work() {
  return engine().pending_work.load(std::memory_order_relaxed) > 0;
}

void LibraryRequest::track() {
  completed.reset();
  engine().requests.added.push(this);
}

void start_polling(Pollable& source) {
  change_sources([&](std::vector<Pollable*>& sources) { sources.push_back(&source); });
}

void stop_polling(Pollable& source) {
  change_sources([&](std::vector<Pollable*>& sources) { std::erase(sources, &source); });
}

bool may_suspend() {
  return suspension_allowed;
}

SuspensionScope::SuspensionScope(bool allowed)
    : before_(std::exchange(suspension_allowed, allowed)) {}

SuspensionScope::~SuspensionScope() {
  suspension_allowed = before_;
}

bool NextRound::await_ready() const {
  if (!may_suspend()) progress();
  return !may_suspend();
}

void NextRound::await_suspend(std::coroutine_handle<> task) const {
  engine().ready.push(task);
}

bool OnProgramThread::await_ready() const {
  return !is_background_thread || program_is_threaded;
}

void OnProgramThread::await_suspend(std::coroutine_handle<> task) const {
  engine().ready_for_program_thread.push(task);
}

void allow_background_thread(bool allowed) {
  engine().background.allow(allowed);
}

}  // namespace hear::shim
