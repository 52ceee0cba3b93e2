// What the shim keeps in place of the buffer that a program attaches for buffered sends. Messages
// wait in the shim's own memory, up to the size of that buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <utility>

namespace hear::shim {

class Context;

// Every function here takes the messages' lock itself.
class SendBuffer {
 public:
  static constexpr std::size_t kUnlimited = SIZE_MAX;

  struct Reservation {
    std::uint64_t number;
    std::size_t bytes;
  };

  static const std::shared_ptr<SendBuffer>& of_process();
  // The communicator's own if one is attached, else its session's, else that of the process.
  static std::shared_ptr<SendBuffer> serving(const Context& context);

  void attach(std::size_t bytes);
  // Waits for the messages in it, as `flush` does.
  void detach();

  // Throws a Refusal if there is no room.
  Reservation reserve(std::size_t bytes);
  void release(Reservation reservation);

  // Calls `then`, under the lock, once the messages that are in the buffer now have left.
  void when_flushed(std::function<void()> then);
  void flush();

 private:
  bool attached_ = false;
  std::size_t capacity_bytes_ = 0;
  std::size_t used_bytes_ = 0;
  std::uint64_t next_number_ = 0;
  std::set<std::uint64_t> held_;
  // Each waits for the messages whose numbers are below its own.
  std::deque<std::pair<std::uint64_t, std::function<void()>>> flushes_;
};

}  // namespace hear::shim
