// What the shim keeps in place of the buffer that a program attaches for buffered sends. Messages
// wait in the shim's own memory, up to the size of that buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "runtime/context.hpp"
#include "runtime/operation.hpp"

namespace hear::shim {

class SendBuffer {
 public:
  static constexpr std::size_t kUnlimited = SIZE_MAX;

  struct Reservation {
    std::uint64_t number;
    std::size_t bytes;
  };

  static std::shared_ptr<SendBuffer> of_process();
  // The buffer that a context or a session keeps in `place`. The first call makes it.
  static std::shared_ptr<SendBuffer> kept_in(std::shared_ptr<SendBuffer>& place);
  // The communicator's own if one is attached, else its session's, else that of the process.
  static std::shared_ptr<SendBuffer> serving(const Context& context);

  void attach(std::size_t bytes);
  // Waits until the buffered messages have left.
  void detach();

  // Throws a Refusal if there is no room.
  Reservation reserve(std::size_t bytes);
  void release(Reservation reservation);

  // Ends once the messages that are in the buffer now have left.
  OperationPtr start_flush();

 private:
  // All buffers share one lock.
  bool attached_ = false;
  std::size_t capacity_bytes_ = 0;
  std::size_t used_bytes_ = 0;
  std::uint64_t next_number_ = 0;
  std::set<std::uint64_t> held_;
  // Pending flushes. Each waits for all messages with a number below the one stored with it.
  std::deque<std::pair<std::uint64_t, OperationPtr>> flushes_;
};

}  // namespace hear::shim
