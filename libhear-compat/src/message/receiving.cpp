#include <atomic>
#include <utility>

#include "base/buffer.hpp"
#include "message/chopping.hpp"
#include "message/mailbox.hpp"

namespace hear::shim {
namespace {

Throttle& matched_receives() {
  static Throttle& kThrottle = *new Throttle;
  return kThrottle;
}

// It takes all of a message even if that is too long or forged, so that the sender can go on.
class Receiving final : public Operation,
                        public Recipient,
                        public std::enable_shared_from_this<Receiving> {
 public:
  Receiving(const std::shared_ptr<Context>& context, const Layout& data, Completion completion)
      : Operation(context, std::move(completion)), mailbox(Mailbox::of(*context)), data_(data) {}

  void accept(Letter letter) override {
    outcome_ = mailbox.outcome_of(letter);
    peer_ = letter.peer;
    arrival_ = std::move(letter.arrival);
    const Head& head = arrival_.head;
    if (head.carriage == Carriage::in_head) {
      data_.write(0, arrival_.rest);
      return conclude();
    }
    budget_ = head.is_chopped() ? std::min<std::size_t>(head.bytes, kChunkWindow * head.chunk_bytes)
                                : head.bytes;
    matched_receives().admit(budget_, [self = shared_from_this()] {
      return self->arrival_.head.is_chopped() ? self->begin_chunks() : self->receive_whole();
    });
  }

  void end_unmatched(const Outcome& outcome) override {
    outcome_ = outcome;
    finish();
  }

  Mailbox& mailbox;

 private:
  struct Slot {
    explicit Slot(const Chunk& which) : chunk(which), wire(which.wire_bytes()) {}

    Chunk chunk;
    Buffer wire;
    std::optional<bool> arrived;  // and whether it has the right length
  };

  // Where these bytes can be decrypted without a copy, or null.
  std::byte* place_for(std::size_t offset, std::size_t bytes) const {
    std::byte* memory = data_.layout().contiguous();
    return memory != nullptr && offset + bytes <= data_.layout().bytes() ? memory + offset
                                                                         : nullptr;
  }

  void receive_whole() {
    const auto buffer = std::make_shared<Buffer>(arrival_.head.bytes);
    const std::span body(buffer->data(), arrival_.head.bytes);
    mailbox.receive_body(
        peer_, arrival_.sequence, body, [self = shared_from_this(), buffer, body](bool complete) {
          std::byte* place = self->place_for(0, body.size());
          self->authentic_ = complete && Link::open_body(self->arrival_, body,
                                                         place != nullptr ? place : body.data());
          if (self->authentic_ && place == nullptr) self->data_.write(0, body);
          self->conclude();
        });
  }

  void begin_chunks() {
    keys_ = mailbox.link_from(peer_).chunk_keys(arrival_.sequence, arrival_.head.segments);
    post_chunks();
    if (arrival_.head.carriage != Carriage::on_request) return;
    const auto buffer = std::make_shared<HeadBuffer>();
    mailbox.send_head(peer_, {.bytes = arrival_.sequence, .carriage = Carriage::request}, 0,
                      *buffer, [buffer](bool) {});
  }

  void post_chunks() {
    for (; posted_ < Chunk::count(arrival_.head) && slots_.size() < kChunkWindow; ++posted_) {
      Slot& slot = slots_.emplace_back(Chunk(arrival_.head, posted_));
      mailbox.receive_body(peer_, arrival_.sequence, {slot.wire.data(), slot.chunk.wire_bytes()},
                           [self = shared_from_this(), &slot](bool complete) {
                             slot.arrived = complete;
                             self->take_chunks();
                           });
    }
  }

  void take_chunks() {
    for (; !slots_.empty() && slots_.front().arrived.has_value(); slots_.pop_front()) {
      authentic_ = authentic_ && slots_.front().arrived == true && open(slots_.front());
    }
    post_chunks();
    if (slots_.empty()) conclude();
  }

  bool open(const Slot& slot) {
    const Chunk& chunk = slot.chunk;
    std::byte* place = place_for(chunk.offset, chunk.bytes);
    const Buffer packed(place != nullptr ? 0 : chunk.bytes);
    std::atomic<bool> opened = true;
    in_parallel(chunk.segments, [&](std::size_t segment) {
      if (!chunk.open(segment, keys_[segment], slot.wire.data(),
                      place != nullptr ? place : packed.data()))
        opened = false;
    });
    if (opened && place == nullptr) data_.write(chunk.offset, {packed.data(), chunk.bytes});
    return opened;
  }

  void conclude() {
    data_.flush();
    if (!authentic_) {
      data_.wipe(outcome_.bytes);
      outcome_.bytes = 0;
      outcome_.error = mailbox.reject(peer_);
    } else if (outcome_.bytes > data_.layout().bytes()) {
      outcome_.bytes = data_.layout().bytes();
      outcome_.error = MPI_ERR_TRUNCATE;
    }
    if (budget_ > 0) matched_receives().release(budget_);
    finish();
  }

  Cursor data_;
  int peer_ = 0;
  Arrival arrival_{};
  std::size_t budget_ = 0;
  bool authentic_ = true;
  std::vector<Gcm> keys_;
  std::uint64_t posted_ = 0;
  std::list<Slot> slots_;
};

}  // namespace

OperationPtr start_receive(const std::shared_ptr<Context>& context, Address from,
                           const Layout& data, Operation::Completion completion) {
  context->private_comm();
  const MessageLock lock;
  const auto receiving = std::make_shared<Receiving>(context, data, std::move(completion));
  receiving->mailbox.post(from, receiving);
  return receiving;
}

OperationPtr start_receive(const std::shared_ptr<Context>& context, Letter letter,
                           const Layout& data, Operation::Completion completion) {
  const MessageLock lock;
  const auto receiving = std::make_shared<Receiving>(context, data, std::move(completion));
  receiving->accept(std::move(letter));
  return receiving;
}

void cancel_receive(const OperationPtr& receive) {
  const MessageLock lock;
  auto& receiving = dynamic_cast<Receiving&>(*receive);
  if (receiving.mailbox.withdraw(&receiving)) receiving.end_unmatched({.cancelled = true});
}

}  // namespace hear::shim
