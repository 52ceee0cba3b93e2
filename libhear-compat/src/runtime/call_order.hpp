// The order of the shim's collective calls to the library on one of the program's communicators.
//
// The library matches collectives by their order. A nonblocking operation of several steps makes
// its library calls later, at times that differ between ranks. So each such operation takes a
// ticket when the program calls it, as in a ticket lock. It makes its library calls once the ticket
// is first in the queue, and releases the ticket after starting the last of them.
#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "runtime/engine.hpp"

namespace hear::shim {

class CallOrder {
 public:
  class Ticket {
   public:
    // `has_calls_to_make` is false for a ticket that only keeps later operations waiting.
    explicit Ticket(CallOrder& order, bool has_calls_to_make = true);
    ~Ticket() { release(); }
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;

    // Lets the next ticket proceed. Call it only after `is_first` is set. A second call does
    // nothing.
    void release();

    Event is_first;

   private:
    friend class CallOrder;

    CallOrder* order_;
    bool has_calls_to_make_;
  };

  // Waits until all tickets are released. A blocking collective calls this, and takes no ticket.
  void wait_until_idle() const {
    send_held_messages();
    progress_until([this] { return tickets_held_.load(std::memory_order_acquire) == 0; });
  }
  // Waits until no ticket has a library call left to start. For a nonblocking library call that
  // cannot be postponed.
  void wait_until_all_started() const {
    progress_until([this] { return tickets_with_calls_.load(std::memory_order_acquire) == 0; });
  }

 private:
  std::mutex mutex_;
  std::list<Ticket*> tickets_;
  std::atomic<int> tickets_held_ = 0;
  std::atomic<int> tickets_with_calls_ = 0;
};

}  // namespace hear::shim
