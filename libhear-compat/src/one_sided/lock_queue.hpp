// The lock on one rank's memory in a window. It is granted in the order of asking, so a stream of
// shared holders cannot starve an exclusive one.
#pragma once

#include <list>
#include <mutex>

#include "runtime/engine.hpp"

namespace hear::shim::one_sided {

class LockQueue {
 public:
  // Sets `granted`, now or later. Requests from MPI_Win_lock_all go to the front of the queue. That
  // call takes its locks in no common order, so two such ranks could otherwise each wait behind an
  // exclusive lock that waits for the other.
  void acquire(bool is_exclusive, Event& granted, bool goes_first = false) {
    const std::lock_guard lock(mutex_);
    waiting_.insert(goes_first ? waiting_.begin() : waiting_.end(), {is_exclusive, &granted});
    grant();
  }

  void release() {
    const std::lock_guard lock(mutex_);
    --holders_;
    grant();
  }

 private:
  struct Waiter {
    bool is_exclusive;
    Event* granted;
  };

  void grant() {
    for (; !waiting_.empty(); waiting_.pop_front()) {
      const Waiter& next = waiting_.front();
      if (holders_ > 0 && (is_exclusive_ || next.is_exclusive)) return;
      ++holders_;
      is_exclusive_ = next.is_exclusive;
      next.granted->set();
    }
  }

  std::mutex mutex_;
  std::list<Waiter> waiting_;
  int holders_ = 0;
  bool is_exclusive_ = false;
};

}  // namespace hear::shim::one_sided
