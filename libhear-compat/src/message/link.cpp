#include "message/link.hpp"

#include <utility>

#include "base/options.hpp"
#include "message/transport.hpp"

namespace hear::shim {
namespace {

using namespace std::chrono_literals;

// Frames are counted from the oldest one that the library has not completed. The limit is needed
// because Open MPI delivers out of order once 65,536 messages have overtaken one that it could not
// send at once.
constexpr std::size_t kMostFramesInFlight = 64;

// Holding messages back lets several share a frame, but must not delay a program that sends a few
// and then computes. So a message is held only if it is short, at least kSendsBeforeBurst have been
// sent since the last round, and it follows the previous one closely.
constexpr std::size_t kSendsBeforeBurst = 8;
constexpr std::size_t kMostHeldRecordBytes = kMostRecordBytes / 3;
constexpr auto kLongestGapInBurst = 5us;

}  // namespace

Link::Link(Transport& owner, const Secret& secret, int own_rank, int other, bool sealed)
    : transport(owner),
      peer(other),
      is_sealed(sealed),
      bodies_out(secret, own_rank, other, options().key_bits),
      bodies_in(secret, other, own_rank, options().key_bits),
      frames_in(secret, other, own_rank, options().key_bits),
      frames_out_(secret, own_rank, other, options().key_bits) {}

Body Link::next_body(std::uint64_t chunks) {
  return {.first_nonce = next_nonce_.fetch_add(chunks),
          .library_tag = transport.body_tag(next_body_++)};
}

OperationPtr Link::post(const Record& record, const Layout& source, bool may_be_held) {
  std::unique_lock lock(mutex_);
  if (waiting_.empty() && append(record)) {
    if (may_be_held && record.wire_bytes() <= kMostHeldRecordBytes && is_in_burst()) {
      note_whether_busy();
      messages_are_held.store(true, std::memory_order_release);
    } else {
      flush(lock);
    }
    return ended_well();
  }
  auto operation = std::make_shared<Operation>(/*is_awaited=*/true);  // the link is pending work
  waiting_.push_back({record, source, operation});
  // While the queue is long the library has no room either, so only every 64th post tries a flush.
  if (waiting_.size() % kMostFramesInFlight == 1) flush(lock);
  return operation;
}

bool Link::append(const Record& record) {
  if (open_ && open_->bytes + record.wire_bytes() > kMostRecordBytes) return false;
  if (!open_ && spare_.empty()) {
    open_ = std::make_unique_for_overwrite<Frame>();
  } else if (!open_) {
    open_ = std::move(spare_.back());
    open_->bytes = 0;
    spare_.pop_back();
  }
  record.write_to(open_->wire.data() + open_->bytes);
  open_->bytes += record.wire_bytes();
  return true;
}

bool Link::is_in_burst() {
  if (std::exchange(burst_poll_, transport.polls()) != burst_poll_) burst_length_ = 0;
  if (++burst_length_ < kSendsBeforeBurst) return false;
  const auto now = std::chrono::steady_clock::now();
  return now - std::exchange(last_post_, now) < kLongestGapInBurst;
}

bool Link::flush() {
  std::unique_lock lock(mutex_);
  is_listed_ = false;
  return flush(lock);
}

// Frames must reach the library in the order of their nonces. So one thread at a time seals and
// sends, outside the lock, and it also takes what others post meanwhile.
bool Link::flush(std::unique_lock<std::mutex>& lock) {
  if (std::exchange(is_flushing_, true)) return false;
  bool happened = false;
  std::vector<Waiting> copied;  // released after the lock, as that may free a datatype
  for (bool goes_on = true; goes_on;) {
    for (; !waiting_.empty() && append(waiting_.front().record); waiting_.pop_front()) {
      waiting_.front().operation->finish();
      copied.push_back(std::move(waiting_.front()));
    }
    const bool sends = open_ && in_flight_.size() < kMostFramesInFlight;
    if (sends) in_flight_.push_back(std::move(open_));
    lock.unlock();
    copied.clear();
    if (sends) send(*in_flight_.back());
    const std::size_t completed = count_completed();
    lock.lock();
    for (std::size_t i = 0; i < completed; ++i, in_flight_.pop_front())
      spare_.push_back(std::move(in_flight_.front()));
    happened |= sends || completed > 0;
    goes_on = (open_ || !waiting_.empty()) && in_flight_.size() < kMostFramesInFlight;
  }
  is_flushing_ = false;
  note_whether_busy();
  return happened;
}

// A frame that cannot be sent leaves a gap in the sequence, after which nothing would open.
void Link::send(Frame& frame) {
  const std::size_t bytes =
      is_sealed ? frames_out_.seal(frame.wire.data(), frame.bytes) : frame.bytes;
  if (HEAR_REAL(Isend)(frame.wire.data(), static_cast<int>(bytes), MPI_BYTE, peer, kFrameTag,
                       transport.frame_comm, &frame.request) != MPI_SUCCESS) {
    abort_job("a sealed message", "the MPI library could not send it");
  }
}

std::size_t Link::count_completed() {
  std::size_t completed = 0;
  for (const std::unique_ptr<Frame>& frame : in_flight_) {
    int done = 0;
    if (HEAR_REAL(Test)(&frame->request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS)
      abort_job("a sealed message", "the MPI library could not send it");
    if (done == 0) break;
    ++completed;
  }
  return completed;
}

// Updates the pending work and the transport's list of busy links. If a thread is flushing, that
// thread calls this when it has finished.
void Link::note_whether_busy() {
  if (is_flushing_) return;
  if (!open_ && waiting_.empty() && in_flight_.empty()) {
    constexpr std::size_t kSpareFramesOfIdleLink = 2;
    if (spare_.size() > kSpareFramesOfIdleLink) spare_.resize(kSpareFramesOfIdleLink);
    return work_.end();
  }
  work_.begin();
  if (!std::exchange(is_listed_, true)) transport.list_busy(*this);
}

}  // namespace hear::shim
