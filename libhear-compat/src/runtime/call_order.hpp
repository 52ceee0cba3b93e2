// The order of the shim's collective calls to the library on one of the program's communicators.
//
// The library matches collectives by their order. A nonblocking operation of several steps makes
// its calls later, at times that differ between ranks. So each operation takes a turn when the
// program calls it, makes its calls once it is its turn, and ends the turn after starting the last.
#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "runtime/engine.hpp"

namespace hear::shim {

class CallOrder {
 public:
  class Turn {
   public:
    // A turn that only keeps later ones back has no call left to make.
    explicit Turn(CallOrder& order, bool has_calls_to_make = true);
    ~Turn() { end(); }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

    // After `begun` is set. It does nothing the second time.
    void end();

    Event begun;

   private:
    friend class CallOrder;

    CallOrder* order_;
    bool has_calls_to_make_;
  };

  // Before a blocking collective, which needs no turn: waits until all turns have ended.
  void wait_until_idle() const {
    send_held_messages();
    progress_until([this] { return turns_taken_.load(std::memory_order_acquire) == 0; });
  }
  // Before a nonblocking call that cannot be put off: waits until no other is still to be made.
  void wait_until_all_started() const {
    progress_until([this] { return turns_with_calls_.load(std::memory_order_acquire) == 0; });
  }

 private:
  std::mutex mutex_;
  std::list<Turn*> turns_;
  std::atomic<int> turns_taken_ = 0;
  std::atomic<int> turns_with_calls_ = 0;
};

}  // namespace hear::shim
