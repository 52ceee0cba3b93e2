#include <array>
#include <bit>
#include <list>
#include <utility>

#include "base/buffer.hpp"
#include "base/options.hpp"
#include "message/chopping.hpp"
#include "message/mailbox.hpp"
#include "runtime/report.hpp"

namespace hear::shim {
namespace {

class Sending;

// Messages whose lengths have the same width. Once they have used their budget, further ones wait
// to be asked for. Those that the library might send eagerly also go when there is room again.
struct SizeClass {
  std::size_t held_bytes = 0;  // ciphertext that the library has yet to take
  std::list<Sending*> awaiting_room;
};

SizeClass& size_class(std::size_t bytes) {
  static auto& kClasses = *new std::array<SizeClass, 65>;
  return kClasses[std::bit_width(bytes)];
}

Throttle& requested_sends() {
  static Throttle& kThrottle = *new Throttle;
  return kThrottle;
}

class Sending final : public Operation, public std::enable_shared_from_this<Sending> {
 public:
  Sending(const std::shared_ptr<Context>& context, Address to, const Layout& data,
          Completion completion)
      : Operation(context, std::move(completion)),
        mailbox_(Mailbox::of(*context)),
        peer_(to.peer),
        sequence_(mailbox_.link_to(peer_).next()),
        head_{.bytes = data.bytes(), .tag = to.tag, .lane = to.lane, .streams = to.streams},
        data_(data) {
    ++mailbox_.sends;
    ++context->session->sends;
  }

  void start(bool synchronous) {
    const bool is_short = head_.bytes <= kMostInlineBytes;
    if (is_short && !synchronous) {
      data_.copy_out(0, {rest(), head_.bytes});
      send_head(head_.bytes);
    } else if (!is_short && held() >= kBudgetBytes) {
      offer(!synchronous && head_.bytes <= options().chop_above_bytes);
    } else if (is_short || head_.bytes <= options().chop_above_bytes) {
      send_whole(synchronous);
    } else {
      head_.carriage = Carriage::chopped;
      chop(head_);
      held() += held_ = window_bytes();
      send_head(0);
      begin_chunks();
    }
    part_ended(true);
  }

 private:
  std::byte* rest() { return buffer_.data() + sizeof(Head); }
  std::size_t& held() const { return size_class(head_.bytes).held_bytes; }
  std::size_t window_bytes() const {
    return std::min<std::size_t>(head_.bytes, kChunkWindow * head_.chunk_bytes);
  }

  void send_head(std::size_t rest_bytes) {
    ++parts_;
    mailbox_.send_head(peer_, head_, rest_bytes, buffer_,
                       [self = shared_from_this()](bool sent) { self->part_ended(sent); });
  }

  void send_whole(bool synchronous) {
    head_.carriage = Carriage::whole;
    held() += held_ = head_.bytes;
    const auto body = std::make_shared<Buffer>(head_.bytes);
    const std::span wire(body->data(), head_.bytes);
    mailbox_.link_to(peer_).seal_body({data_.read(0, wire), wire.size()}, wire.data(), rest());
    send_head(Gcm::kTagBytes);
    ++parts_;
    mailbox_.send_body(peer_, sequence_, wire, synchronous,
                       [self = shared_from_this(), body](bool sent) { self->part_ended(sent); });
  }

  void offer(bool may_go_unasked) {
    head_.carriage = Carriage::on_request;
    std::list<Sending*>& queue = size_class(head_.bytes).awaiting_room;
    if (may_go_unasked) {
      // With its tag the first chunk is as long as the data, and so meets the same eager limit.
      head_.chunk_bytes = head_.bytes - Gcm::kTagBytes;
      head_.segments = 1;
      place_ = queue.insert(queue.end(), this);
    } else {
      chop(head_);
    }
    send_head(0);
    ++parts_;
    mailbox_.await_request(peer_, sequence_, [self = shared_from_this(), &queue](bool requested) {
      if (self->matched_) return;  // it went unasked
      if (self->place_) queue.erase(*self->place_);
      if (!requested) return self->part_ended(false);
      self->matched_ = true;
      requested_sends().admit(self->window_bytes(), [self] {
        self->admitted_ = true;
        self->begin_chunks();
        self->part_ended(true);
      });
    });
  }

  void go_unasked() {
    matched_ = true;
    held() += held_ = head_.bytes;
    soon([self = shared_from_this()] {
      self->begin_chunks();
      self->part_ended(true);
    });
  }

  void begin_chunks() {
    keys_ = mailbox_.link_to(peer_).chunk_keys(sequence_, head_.segments);
    parts_ += Chunk::count(head_);
    send_chunk();
  }

  // Until the first chunk is matched, no more than a window may pile up at the receiver.
  bool may_send() const {
    return next_ < Chunk::count(head_) && (matched_ ? in_flight_ : next_) < kChunkWindow;
  }

  // The library gets a turn between chunks, to move one while the next is sealed.
  void send_soon() {
    if (!may_send() || std::exchange(planned_, true)) return;
    soon([self = shared_from_this()] {
      self->planned_ = false;
      self->send_chunk();
    });
  }

  void send_chunk() {
    const Chunk chunk(head_, next_);
    const auto wire = std::make_shared<Buffer>(chunk.wire_bytes());
    const Buffer packed(data_.layout().contiguous() != nullptr ? 0 : chunk.bytes);
    const std::byte* plain = data_.read(chunk.offset, {packed.data(), chunk.bytes});
    in_parallel(chunk.segments, [&](std::size_t segment) {
      chunk.seal(segment, keys_[segment], plain, wire->data());
    });
    const bool awaits_match = next_ == 0 && !matched_;
    ++next_;
    ++in_flight_;
    mailbox_.send_body(peer_, sequence_, {wire->data(), chunk.wire_bytes()}, awaits_match,
                       [self = shared_from_this(), wire, awaits_match](bool sent) {
                         self->matched_ |= awaits_match;
                         --self->in_flight_;
                         self->send_soon();
                         self->part_ended(sent);
                       });
    send_soon();
  }

  void part_ended(bool sent) {
    if (!sent) outcome_.error = MPI_ERR_OTHER;
    if (--parts_ > 0) return;
    held() -= held_;
    for (std::list<Sending*>& queue = size_class(head_.bytes).awaiting_room;
         !queue.empty() && held() < kBudgetBytes; queue.pop_front()) {
      queue.front()->go_unasked();
    }
    if (admitted_) requested_sends().release(window_bytes());
    --mailbox_.sends;
    --context_->session->sends;
    finish();
  }

  Mailbox& mailbox_;
  int peer_;
  std::uint64_t sequence_;
  Head head_;
  Cursor data_;
  HeadBuffer buffer_;        // NOLINT(*-member-init): only what is written is sent
  std::uint64_t parts_ = 1;  // that have not ended; `start` is one
  std::size_t held_ = 0;
  bool admitted_ = false;
  std::optional<std::list<Sending*>::iterator> place_;  // among those awaiting room

  std::vector<Gcm> keys_;
  std::uint64_t next_ = 0;
  std::size_t in_flight_ = 0;
  bool matched_ = false;  // or it need not be
  bool planned_ = false;
};

}  // namespace

OperationPtr start_send(const std::shared_ptr<Context>& context, Address to, const Layout& data,
                        bool synchronous, Operation::Completion completion) {
  count_sealed(to.lane == Lane::program ? Traffic::point_to_point : Traffic::collective,
               data.bytes());
  context->private_comm();
  const MessageLock lock;
  if (size_class(data.bytes()).held_bytes >= kBudgetBytes) poll_messages();
  const auto sending = std::make_shared<Sending>(context, to, data, std::move(completion));
  sending->start(synchronous);
  return sending;
}

}  // namespace hear::shim
