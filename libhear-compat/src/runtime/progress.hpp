// What moves sealed messages on: the library's requests, each with what to do when it completes.
//
// A thread that waits or tests does the work. If messages are pending and none has for a
// millisecond, a watchdog thread does, so they advance whatever the rank does next.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <utility>

#include "base/real.hpp"

namespace hear::shim {

// All of a process's messages share one lock, which a thread may take again.
class MessageLock {
 public:
  MessageLock();
  ~MessageLock();
  MessageLock(const MessageLock&) = delete;
  MessageLock& operator=(const MessageLock&) = delete;
};

// These need the lock, and their actions run under it.

// `then` gets the bytes received, which are SIZE_MAX after an error, and the sender.
void track(MPI_Request request, std::function<void(std::size_t bytes, int source)> then,
           const void* owner = nullptr);
// Cancels the owner's receive, and drops its action.
void abandon(const void* owner);
// After the library has had its turn.
void soon(std::function<void()> action);
// Brackets an operation. `unattended` if its thread may go off and do something else.
void begin_operation(bool unattended);
void end_operation();

// Keeps the buffers of started transfers within a budget. The rest wait their turn.
class Throttle {
 public:
  void admit(std::size_t bytes, std::function<void()> start);
  void release(std::size_t bytes);

 private:
  std::size_t in_use_ = 0;
  std::deque<std::pair<std::size_t, std::function<void()>>> waiting_;
};

inline constexpr std::size_t kBudgetBytes = std::size_t{8} << 20;

// These take the lock themselves.

bool messages_pending();
// One round, unless another thread is at it.
void poll_messages();
// For calls that look only once: rounds for as long as each gets something done, within reason.
void catch_up_on_messages();
// Lets what the other ranks still wait for go out. Collective.
void finish_messages(MPI_Comm world);
// While no session is open, no thread may call the library.
void allow_progress(bool allowed);
// Until progress is allowed anew, only the threads that wait or test move messages on.
void dismiss_watchdog();

}  // namespace hear::shim
