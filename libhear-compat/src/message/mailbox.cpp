#include "message/mailbox.hpp"

#include <algorithm>
#include <string>

#include "base/failure.hpp"
#include "base/options.hpp"

namespace hear::shim {
namespace {

// On the private communicator, clear of the reductions' and the key exchange's.
constexpr int kHeadTag = 3;
constexpr int kFirstBodyTag = 128;

bool matches(Address from, int peer, const Head& head) {
  return from.lane == head.lane && from.streams == head.streams &&
         (from.peer == peer || from.peer == MPI_ANY_SOURCE) &&
         (from.tag == head.tag || from.tag == MPI_ANY_TAG);
}

void track_send(MPI_Request request, std::function<void(bool)> then) {
  track(request, [then = std::move(then)](std::size_t bytes, int) { then(bytes != SIZE_MAX); });
}

}  // namespace

Mailbox& Mailbox::of(Context& context) {
  if (!context.mailbox) {
    context.mailbox = std::make_shared<Mailbox>(context);
    context.mailbox->listen();
  }
  return *context.mailbox;
}

Mailbox::Mailbox(const Context& context)
    : comm_(context.private_comm()),
      secret_(context.secret),
      own_rank_(context.geometry.local.first + context.geometry.rank),
      first_peer_(context.geometry.peers().first),
      ranks_(context.geometry.local.size + context.geometry.remote.size),
      largest_tag_(largest_tag(comm_)) {}

Mailbox::~Mailbox() {
  const MessageLock lock;
  abandon(this);
}

Link& Mailbox::link(Links& links, int sender, int receiver, int peer) {
  return links.try_emplace(peer, secret_, sender, receiver, options().key_bits).first->second;
}

int Mailbox::body_tag(std::uint64_t sequence) const {
  return kFirstBodyTag + static_cast<int>(sequence % (largest_tag_ - kFirstBodyTag));
}

void Mailbox::send_head(int peer, const Head& head, std::size_t rest_bytes, HeadBuffer& buffer,
                        std::function<void(bool)> then) {
  const auto bytes = static_cast<int>(link_to(peer).seal_head(head, rest_bytes, buffer));
  MPI_Request request = MPI_REQUEST_NULL;
  check(HEAR_REAL(Isend)(buffer.data(), bytes, MPI_BYTE, peer, kHeadTag, comm_, &request));
  track_send(request, std::move(then));
  if (head.carriage == Carriage::in_head) link_to(peer).prepare(true);
}

void Mailbox::send_body(int peer, std::uint64_t sequence, std::span<const std::byte> body,
                        bool synchronous, std::function<void(bool)> then) {
  MPI_Request request = MPI_REQUEST_NULL;
  const auto start = synchronous ? HEAR_REAL(Issend) : HEAR_REAL(Isend);
  check(start(body.data(), static_cast<int>(body.size()), MPI_BYTE, peer, body_tag(sequence), comm_,
              &request));
  track_send(request, std::move(then));
}

void Mailbox::receive_body(int peer, std::uint64_t sequence, std::span<std::byte> body,
                           std::function<void(bool)> then) {
  MPI_Request request = MPI_REQUEST_NULL;
  check(HEAR_REAL(Irecv)(body.data(), static_cast<int>(body.size()), MPI_BYTE, peer,
                         body_tag(sequence), comm_, &request));
  track(request, [then = std::move(then), expected = body.size()](std::size_t bytes, int) {
    then(bytes == expected);
  });
}

void Mailbox::await_request(int peer, std::uint64_t sequence, std::function<void(bool)> then) {
  if (broken_.contains(peer)) return then(false);
  offers_[{peer, sequence}] = std::move(then);
}

void Mailbox::listen() {
  MPI_Request request = MPI_REQUEST_NULL;
  check(HEAR_REAL(Irecv)(head_.data(), static_cast<int>(head_.size()), MPI_BYTE, MPI_ANY_SOURCE,
                         kHeadTag, comm_, &request));
  track(
      request,
      [weak = weak_from_this()](std::size_t bytes, int peer) {
        const std::shared_ptr<Mailbox> self = weak.lock();
        if (self) self->take_head(peer, bytes);
      },
      this);
}

void Mailbox::take_head(int peer, std::size_t bytes) {
  std::optional<Arrival> arrival;
  if (peer >= 0 && peer < ranks_ && bytes <= head_.size() && !broken_.contains(peer)) {
    arrival = link_from(peer).open_head({head_.data(), bytes});
  }
  // Listening again can wait until the program has answered this message.
  soon([weak = weak_from_this(), peer, authentic = arrival.has_value()] {
    const std::shared_ptr<Mailbox> self = weak.lock();
    if (!self) return;
    self->listen();
    if (authentic) self->link_from(peer).prepare(false);
  });
  if (!arrival) return break_link(peer);
  if (arrival->head.carriage == Carriage::request) {
    const auto offer = offers_.extract({peer, arrival->head.bytes});
    return offer ? offer.mapped()(true) : break_link(peer);
  }
  const auto receive = std::ranges::find_if(
      posted_, [&](const auto& posted) { return matches(posted.first, peer, arrival->head); });
  if (receive == posted_.end()) return letters_.push_back({peer, std::move(*arrival)});
  const std::shared_ptr<Recipient> recipient = std::move(receive->second);
  posted_.erase(receive);
  recipient->accept({peer, std::move(*arrival)});
}

void Mailbox::break_link(int peer) {
  if (!broken_.insert(peer).second) return;
  reject(peer);
  for (auto posted = posted_.begin(); posted != posted_.end();) {
    const std::optional<Outcome> failure = failure_for(posted->first);
    if (failure) posted->second->end_unmatched(*failure);
    posted = failure ? posted_.erase(posted) : std::next(posted);
  }
  for (auto offer = offers_.lower_bound({peer, 0});
       offer != offers_.end() && offer->first.first == peer;) {
    offers_.extract(offer++).mapped()(false);
  }
}

int Mailbox::reject(int peer) const {
  say("a message from rank " + std::to_string(peer - first_peer_) +
      " failed authentication: it was altered, cut short, replayed, reordered or meant for another "
      "rank");
  return MPI_ERR_OTHER;
}

std::optional<Outcome> Mailbox::failure_for(Address from) const {
  if (broken_.empty() || (from.peer != MPI_ANY_SOURCE && !broken_.contains(from.peer)))
    return std::nullopt;
  const int peer = from.peer == MPI_ANY_SOURCE ? *broken_.begin() : from.peer;
  return Outcome{.source = peer - first_peer_, .error = MPI_ERR_OTHER};
}

std::list<Letter>::iterator Mailbox::find(Address from) {
  return std::ranges::find_if(letters_, [&](const Letter& letter) {
    return matches(from, letter.peer, letter.arrival.head);
  });
}

void Mailbox::post(Address from, std::shared_ptr<Recipient> recipient) {
  if (const auto found = find(from); found != letters_.end()) {
    Letter letter = std::move(*found);
    letters_.erase(found);
    return recipient->accept(std::move(letter));
  }
  if (const std::optional<Outcome> failure = failure_for(from))
    return recipient->end_unmatched(*failure);
  posted_.emplace_back(from, std::move(recipient));
}

bool Mailbox::withdraw(const Recipient* recipient) {
  const auto found = std::ranges::find_if(
      posted_, [&](const auto& posted) { return posted.second.get() == recipient; });
  if (found == posted_.end()) return false;
  posted_.erase(found);
  return true;
}

std::optional<Outcome> Mailbox::probe(Address from, std::optional<Letter>* taken) {
  const auto found = find(from);
  if (found == letters_.end()) return failure_for(from);
  const Outcome outcome = outcome_of(*found);
  if (taken != nullptr) {
    *taken = std::move(*found);
    letters_.erase(found);
  }
  return outcome;
}

Outcome Mailbox::outcome_of(const Letter& letter) const {
  return {letter.peer - first_peer_, letter.arrival.head.tag, letter.arrival.head.bytes};
}

}  // namespace hear::shim
