#include "message/send_buffer.hpp"

#include <atomic>
#include <chrono>

#include "base/failure.hpp"
#include "message/messages.hpp"
#include "runtime/progress.hpp"

namespace hear::shim {

const std::shared_ptr<SendBuffer>& SendBuffer::of_process() {
  static const auto& kBuffer = *new std::shared_ptr(std::make_shared<SendBuffer>());
  return kBuffer;
}

std::shared_ptr<SendBuffer> SendBuffer::serving(const Context& context) {
  const MessageLock lock;
  if (context.send_buffer && context.send_buffer->attached_) return context.send_buffer;
  return context.session->send_buffer->attached_ ? context.session->send_buffer : of_process();
}

void SendBuffer::attach(std::size_t bytes) {
  const MessageLock lock;
  attached_ = true;
  capacity_bytes_ = bytes;
}

void SendBuffer::detach() {
  flush();
  const MessageLock lock;
  attached_ = false;
  capacity_bytes_ = 0;
}

// Earlier messages may have left without the shim having heard of it, so it looks before refusing.
SendBuffer::Reservation SendBuffer::reserve(std::size_t bytes) {
  const auto patience = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  for (;; await_messages()) {
    const MessageLock lock;
    if (used_bytes_ + bytes <= capacity_bytes_) {
      used_bytes_ += bytes;
      held_.insert(held_.end(), next_number_);
      return {next_number_++, bytes};
    }
    if (bytes > capacity_bytes_ || std::chrono::steady_clock::now() > patience) {
      throw Refusal{MPI_ERR_BUFFER, "the attached buffer has no room for this message"};
    }
  }
}

void SendBuffer::release(Reservation reservation) {
  const MessageLock lock;
  used_bytes_ -= reservation.bytes;
  held_.erase(reservation.number);
  const std::uint64_t oldest = held_.empty() ? next_number_ : *held_.begin();
  for (; !flushes_.empty() && flushes_.front().first <= oldest; flushes_.pop_front()) {
    flushes_.front().second();
  }
}

void SendBuffer::when_flushed(std::function<void()> then) {
  const MessageLock lock;
  if (held_.empty()) return then();
  flushes_.emplace_back(next_number_, std::move(then));
}

void SendBuffer::flush() {
  std::atomic<bool> flushed = false;
  when_flushed([&flushed] { flushed = true; });
  while (!flushed) await_messages();
}

}  // namespace hear::shim
