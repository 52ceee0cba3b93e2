#include "message/send_buffer.hpp"

#include <chrono>

namespace hear::shim {
namespace {

constinit std::mutex buffers_mutex;

}  // namespace

std::shared_ptr<SendBuffer> SendBuffer::of_process() {
  static const auto& kBuffer = *new std::shared_ptr(std::make_shared<SendBuffer>());
  return kBuffer;
}

std::shared_ptr<SendBuffer> SendBuffer::kept_in(std::shared_ptr<SendBuffer>& place) {
  const std::lock_guard lock(buffers_mutex);
  if (!place) place = std::make_shared<SendBuffer>();
  return place;
}

std::shared_ptr<SendBuffer> SendBuffer::serving(const Context& context) {
  const std::lock_guard lock(buffers_mutex);
  for (const auto& buffer : {context.send_buffer, context.session->send_buffer}) {
    if (buffer && buffer->attached_) return buffer;
  }
  return of_process();
}

void SendBuffer::attach(std::size_t bytes) {
  const std::lock_guard lock(buffers_mutex);
  attached_ = true;
  capacity_bytes_ = bytes;
}

void SendBuffer::detach() {
  start_flush()->wait();
  const std::lock_guard lock(buffers_mutex);
  attached_ = false;
  capacity_bytes_ = 0;
}

// Earlier messages may have left without the shim knowing yet, so this makes progress for up to a
// second before it refuses.
SendBuffer::Reservation SendBuffer::reserve(std::size_t bytes) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  for (;; progress_or_yield()) {
    const std::lock_guard lock(buffers_mutex);
    if (used_bytes_ + bytes <= capacity_bytes_) {
      used_bytes_ += bytes;
      held_.insert(held_.end(), next_number_);
      return {next_number_++, bytes};
    }
    if (bytes > capacity_bytes_ || std::chrono::steady_clock::now() > deadline) {
      throw Refusal{MPI_ERR_BUFFER, "the attached buffer has no room for this message"};
    }
  }
}

void SendBuffer::release(Reservation reservation) {
  const std::lock_guard lock(buffers_mutex);
  used_bytes_ -= reservation.bytes;
  held_.erase(reservation.number);
  const std::uint64_t oldest = held_.empty() ? next_number_ : *held_.begin();
  for (; !flushes_.empty() && flushes_.front().first <= oldest; flushes_.pop_front())
    flushes_.front().second->finish();
}

OperationPtr SendBuffer::start_flush() {
  const std::lock_guard lock(buffers_mutex);
  if (held_.empty()) return ended_well();
  // The messages are pending work themselves.
  return flushes_.emplace_back(next_number_, std::make_shared<Operation>(true)).second;
}

}  // namespace hear::shim
