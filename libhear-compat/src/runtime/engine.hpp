// The progress engine: the one place where the shim's pending work advances.
//
// A round of progress polls the library and then resumes the tasks whose events were set. Any
// thread that waits or tests runs rounds. If work is pending and no thread has run one for a
// millisecond, the background thread does, so work advances whatever the rank does next.
//
// One thread at a time polls, and the others do not wait for it. The locks of the engine's queues
// and of the background thread are the innermost in the order that docs/architecture.md gives.
#pragma once

#include <atomic>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/real.hpp"

namespace hear::shim {

// Runs one round. True if anything happened.
bool progress();
// For tests and probes, which must not wait: runs up to 64 rounds, until one gets nothing done.
void catch_up();
// One iteration of a waiting loop. It runs a round, and yields the CPU if another thread is in the
// middle of a round or nothing has happened for a long time.
void progress_or_yield();

template <typename Condition>
void progress_until(const Condition& holds) {
  while (!holds()) progress_or_yield();
}

// Changes whenever an event is set, so that a wait for many need not look at them in every round.
std::uint64_t events_so_far();

// Something that happens once. At most one task may await it.
class Event {
 public:
  bool is_set() const { return state_.load(std::memory_order_acquire) == this; }
  // May be called from any thread, also under a lock. The waiting task is resumed in a later round.
  void set();
  void wait() const {
    progress_until([this] { return is_set(); });
  }
  // Makes the event usable again. Nobody may be waiting for it.
  void reset() { state_.store(nullptr, std::memory_order_relaxed); }

  struct Awaiter {
    bool await_ready() const;
    bool await_suspend(std::coroutine_handle<> task) const;
    void await_resume() const {}

    Event& event;
  };
  Awaiter operator co_await() { return {*this}; }

 private:
  std::atomic<void*> state_ = nullptr;  // null, the waiting task, or this event once it is set
};

// Work that no thread of the program may be waiting for. While there is any, the background thread
// is ready to take over.
class PendingWork {
 public:
  PendingWork() = default;
  ~PendingWork() { end(); }
  PendingWork(const PendingWork&) = delete;
  PendingWork& operator=(const PendingWork&) = delete;

  // Calling either twice in a row is harmless.
  void begin();
  void end();

 private:
  bool counts_ = false;
};

// While this is false, a handler may block in the library. Blocking while it is true is also
// correct, but leaves the pending work to the background thread, which is slower.
bool has_pending_work();

// A request of the library's own, as an event.
class LibraryRequest {
 public:
  // Pass `handle()` to the library's nonblocking call, and then call `track`. The object must stay
  // where it is until `completed` is set, and can then be used again.
  MPI_Request* handle() { return &request_; }
  void track();

  // `error` and `status` are valid once `completed` is set.
  int error = MPI_SUCCESS;
  MPI_Status status{};
  Event completed;

 private:
  MPI_Request request_ = MPI_REQUEST_NULL;
};

// What the engine polls besides library requests.
class Pollable {
 public:
  virtual ~Pollable() = default;
  // One thread at a time. True if anything happened.
  virtual bool poll() = 0;
};

// Neither may be called from inside `poll`.
void start_polling(Pollable& source);
void stop_polling(Pollable& source);

// A sender holds short messages back while they come in a burst. The next round sends them.
inline std::atomic<bool> messages_are_held = false;

// Sends the messages that were held back. Call it before blocking in the library, and in a wait or
// test that might return without a round.
inline void send_held_messages() {
  while (messages_are_held.load(std::memory_order_relaxed)) progress_or_yield();
}

// Whether a task on this thread is suspended when it awaits an event. Otherwise it runs rounds
// until the event is set.
bool may_suspend();
// Sets `may_suspend` for this thread, until the end of the scope.
class SuspensionScope {
 public:
  explicit SuspensionScope(bool allowed);
  ~SuspensionScope();
  SuspensionScope(const SuspensionScope&) = delete;
  SuspensionScope& operator=(const SuspensionScope&) = delete;

 private:
  bool before_;
};

// `co_await NextRound{}` lets the library and the other tasks make progress.
struct NextRound {
  bool await_ready() const;
  void await_suspend(std::coroutine_handle<> task) const;
  void await_resume() const {}
};

// After `co_await OnProgramThread{}`, and until its next `co_await`, a task runs on a thread that
// may call the program's own functions, such as a user-defined reduction.
struct OnProgramThread {
  bool await_ready() const;
  void await_suspend(std::coroutine_handle<> task) const;
  void await_resume() const {}
};

// Whether the program asked for MPI_THREAD_MULTIPLE. The library always has it.
inline std::atomic<bool> program_is_threaded = false;

// False ends the background thread, and keeps it from starting again. That is needed before the
// library turns its locks off or closes.
void allow_background_thread(bool allowed);

}  // namespace hear::shim
