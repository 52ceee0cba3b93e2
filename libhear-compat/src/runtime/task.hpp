// Multi-step operations, written as coroutines on the progress engine.
//
// A task starts when it is called. Called from ordinary code it is blocking: each `co_await` runs
// rounds of progress, and all of it stays on the calling thread. Started by `in_background`, it is
// suspended at each `co_await`, and goes on in whichever thread next runs a round. So one function
// serves the blocking and the nonblocking form of a call.
//
// Whatever a task refers to must outlive it, so the outermost task takes its arguments by value.
// GCC 12 destroys some temporaries of a `co_await` expression twice, so store a task in a variable
// before awaiting it.
#pragma once

#include <atomic>
#include <coroutine>
#include <cstring>
#include <exception>
#include <new>
#include <optional>
#include <utility>

#include "base/failure.hpp"
#include "runtime/engine.hpp"

namespace hear::shim {

// Scratch buffers in a task's frame are aligned for vector loads. The C library's aligned
// allocation costs more than a short message, so a frame lies in a larger block, whose address
// precedes it.
inline void* allocate_frame(std::size_t bytes) {
  constexpr std::size_t kAlignment = 64;
  auto* block = static_cast<std::byte*>(::operator new(bytes + kAlignment));
  std::byte* frame = block + kAlignment - reinterpret_cast<std::uintptr_t>(block) % kAlignment;
  std::memcpy(frame - sizeof(block), static_cast<const void*>(&block), sizeof(block));
  return frame;
}

inline void free_frame(void* frame) {
  void* block = nullptr;
  std::memcpy(static_cast<void*>(&block), static_cast<std::byte*>(frame) - sizeof(block),
              sizeof(block));
  ::operator delete(block);
}

template <typename Value>
struct TaskResult {
  void return_value(Value returned) { value.emplace(std::move(returned)); }
  Value take() { return std::move(*value); }

  std::optional<Value> value;
};

template <>
struct TaskResult<void> {
  void return_void() {}
  void take() {}
};

// If a Task is destroyed before its coroutine ends, the coroutine runs on. An exception that it
// then throws ends the job.
template <typename Value = void>
class Task {
 public:
  struct promise_type : TaskResult<Value> {
    static void* operator new(std::size_t bytes) { return allocate_frame(bytes); }
    static void operator delete(void* frame) { free_frame(frame); }

    struct Ending {
      bool await_ready() const noexcept { return false; }
      void await_suspend(std::coroutine_handle<promise_type> task) const noexcept {
        task.promise().ended.set();
        release(task);
      }
      void await_resume() const noexcept {}
    };

    Task get_return_object() {
      return Task(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_never initial_suspend() const noexcept { return {}; }
    Ending final_suspend() const noexcept { return {}; }
    void unhandled_exception() { failure = std::current_exception(); }

    Event ended;
    std::exception_ptr failure;
    std::atomic<int> owners = 2;  // the running task, and its Task
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) release(handle_);
  }

  bool has_ended() const { return handle_.promise().ended.is_set(); }

  // Waits, and returns the task's result or throws its exception. Call it at most once.
  Value get() {
    promise_type& promise = handle_.promise();
    promise.ended.wait();
    if (promise.failure) std::rethrow_exception(std::exchange(promise.failure, nullptr));
    return promise.take();
  }

  struct Awaiter {
    bool await_ready() const { return end.await_ready(); }
    bool await_suspend(std::coroutine_handle<> waiting) const { return end.await_suspend(waiting); }
    Value await_resume() const { return task.get(); }

    Event::Awaiter end;
    Task& task;
  };
  Awaiter operator co_await() { return {{handle_.promise().ended}, *this}; }

 private:
  explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  static void release(std::coroutine_handle<promise_type> task) noexcept {
    if (task.promise().owners.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
    try {
      if (task.promise().failure) std::rethrow_exception(task.promise().failure);
    } catch (const std::exception& failure) {
      abort_job("a pending operation", failure);
    }
    task.destroy();
  }

  std::coroutine_handle<promise_type> handle_;
};

// Calls `start()`, which starts a task, and returns that task as soon as it first has to wait.
template <typename Start>
auto in_background(const Start& start) {
  const SuspensionScope scope(true);
  return start();
}

}  // namespace hear::shim
