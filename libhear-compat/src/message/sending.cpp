#include "message/sending.hpp"

#include <array>
#include <bit>
#include <map>
#include <optional>
#include <utility>

#include "base/buffer.hpp"
#include "base/options.hpp"
#include "message/budget.hpp"
#include "message/chopping.hpp"
#include "message/transport.hpp"

namespace hear::shim {
namespace {

// The budget for bodies that are sent before the receiver asks for them. Each power of two of the
// length has its own, so that long bodies which wait for their receive cannot hold up short ones
// that the library would send eagerly.
Budget& budget_of_unasked(std::size_t bytes) {
  static auto& kBudgets = *new std::array<Budget, 65>;
  return kBudgets[std::bit_width(bytes)];
}

Budget& budget_of_requested() {
  static Budget& kBudget = *new Budget;
  return kBudget;
}

// A send that found no room in its budget, and waits for the receiver to request its body. If the
// library might have sent the message eagerly, it also proceeds as soon as the budget has room.
class Offer {
 public:
  enum class Answer { room, requested, failed };

  Offer(const Link& link, int library_tag, Budget::Share& unasked, bool may_go_unasked)
      : key_(&link, library_tag), unasked_(unasked) {
    const std::lock_guard lock(all().mutex);
    if (may_go_unasked) unasked.take(answered);
    if (link.is_broken) {
      give(Answer::failed);
    } else {
      all().by_body[key_] = this;
    }
  }
  ~Offer() {
    const std::lock_guard lock(all().mutex);
    all().by_body.erase(key_);
  }
  Offer(const Offer&) = delete;
  Offer& operator=(const Offer&) = delete;

  // Answers all offers on this link whose library tags are from `first_tag` to `last_tag`.
  static void answer_all(const Link& link, int first_tag, int last_tag, Answer given) {
    const std::lock_guard lock(all().mutex);
    auto& offers = all().by_body;
    for (auto offer = offers.lower_bound({&link, first_tag});
         offer != offers.end() && offer->first <= Key{&link, last_tag};
         offer = offers.erase(offer)) {
      offer->second->give(given);
    }
  }

  Event answered;
  Answer answer = Answer::room;

 private:
  using Key = std::pair<const Link*, int>;
  struct All {
    std::mutex mutex;
    std::map<Key, Offer*> by_body;
  };

  static All& all() {
    static All& kAll = *new All;
    return kAll;
  }

  void give(Answer given) {
    if (!unasked_.withdraw()) return;
    answer = given;
    answered.set();
  }

  Key key_;
  Budget::Share& unasked_;
};

// One library message of a body.
struct Piece {
  explicit Piece(std::size_t scratch_bytes) : scratch(scratch_bytes) {}

  void send(const Link& link, const Body& body, std::span<const std::byte> wire, bool synchronous) {
    const auto start = synchronous ? HEAR_REAL(Issend) : HEAR_REAL(Isend);
    if (start(wire.data(), static_cast<int>(wire.size()), MPI_BYTE, link.peer, body.library_tag,
              link.transport.body_comm, request.handle()) != MPI_SUCCESS) {
      abort_job("a sealed message", "the MPI library could not send it");
    }
    request.track();
  }

  Buffer scratch;
  LibraryRequest request;
};

// Inside a trusted node, contiguous data goes straight from the program's memory.
bool needs_scratch(const Link& link, const Layout& data) {
  return link.is_sealed || data.contiguous() == nullptr;
}

Task<int> send_whole(Link& link, Head head, const Layout& data, bool synchronous) {
  head.protocol = Protocol::whole;
  Body body = link.next_body(1);
  Piece piece(needs_scratch(link, data) ? head.bytes : 0);
  std::byte* scratch = piece.scratch.data();
  std::span wire(Cursor(data).read(0, {scratch, head.bytes}), head.bytes);
  if (link.is_sealed) {
    link.bodies_out.seal({body.first_nonce, 0}, wire, scratch, body.whole_tag.data());
    wire = {scratch, head.bytes};
  }
  link.post(head, body);
  piece.send(link, body, wire, synchronous);
  co_await piece.request.completed;
  co_return piece.request.error;
}

std::span<const std::byte> wire_of(Link& link, const Chunk& chunk, Cursor& data,
                                   std::byte* scratch) {
  if (!link.is_sealed) return {data.read(chunk.offset, {scratch, chunk.bytes}), chunk.bytes};
  const Buffer packed(data.layout().contiguous() != nullptr ? 0 : chunk.bytes);
  const std::byte* plain = data.read(chunk.offset, {packed.data(), chunk.bytes});
  in_parallel(chunk.segments,
              [&](std::size_t segment) { chunk.seal(segment, link.bodies_out, plain, scratch); });
  return {scratch, chunk.sealed_bytes()};
}

// Until a message has been matched, no more than a window of it may pile up at the receiver. So its
// first chunk is then sent synchronously.
Task<int> send_chunks(Link& link, const Head& head, const Body& body, const Layout& data,
                      bool awaits_match) {
  Cursor cursor(data);
  std::array<std::optional<Piece>, kChunkWindow> window;
  const std::uint64_t chunks = Chunk::count(head, body);
  int error = MPI_SUCCESS;
  for (std::uint64_t next = 0, completed = 0; completed < chunks;) {
    std::optional<Piece>& oldest = window[completed % kChunkWindow];
    if (next == chunks || next == completed + kChunkWindow ||
        (oldest && oldest->request.completed.is_set())) {
      co_await oldest->request.completed;
      error = first_error(error, oldest->request.error);
      oldest.reset();  // the next chunk gets its scratch memory, which is still in the cache
      ++completed;
      continue;
    }
    const Chunk chunk(head, body, next);
    Piece& piece =
        window[next % kChunkWindow].emplace(needs_scratch(link, data) ? chunk.sealed_bytes() : 0);
    piece.send(link, body, wire_of(link, chunk, cursor, piece.scratch.data()),
               awaits_match && next == 0);
    if (++next < chunks) co_await NextRound{};  // the library moves one while the next is sealed
  }
  co_return error;
}

Body chopped_body(Link& link, const Head& head, Body layout) {
  Body body = link.next_body(Chunk::count(head, layout));
  body.chunk_bytes = layout.chunk_bytes;
  body.segments = layout.segments;
  return body;
}

bool goes_whole(const Head& head) {
  return head.bytes <= std::max(options().chop_above_bytes, kMostInlineBytes);
}

// Posts the head before the first `co_await`, so that messages keep their order.
Task<int> send_body(Link& link, Head head, const Layout& data, bool synchronous) {
  Body layout =
      link.is_sealed ? chop(head.bytes) : Body{.chunk_bytes = kMostChunkBytes, .segments = 1};
  const std::size_t window_bytes = std::min(head.bytes, kChunkWindow * layout.chunk_bytes);
  Budget::Share unasked(budget_of_unasked(head.bytes),
                        goes_whole(head) ? head.bytes : window_bytes);
  const bool has_room = unasked.try_to_take();
  if (goes_whole(head) && (has_room || head.bytes == 0)) {
    Task<int> sending = send_whole(link, head, data, synchronous);
    co_return co_await sending;
  }

  const bool may_go_unasked = goes_whole(head) && !synchronous;
  // With its tag the first chunk is then as long as the data, and so meets the same eager limit.
  if (may_go_unasked && link.is_sealed)
    layout = {.chunk_bytes = head.bytes - Gcm::kTagBytes, .segments = 1};
  const Body body = chopped_body(link, head, layout);
  head.protocol = has_room ? Protocol::chopped : Protocol::on_request;
  Budget::Share requested(budget_of_requested(), window_bytes);
  if (has_room) {
    link.post(head, body);
  } else {
    Offer offer(link, body.library_tag, unasked, may_go_unasked);
    link.post(head, body);
    co_await offer.answered;
    if (offer.answer == Offer::Answer::failed) co_return MPI_ERR_OTHER;
    if (offer.answer == Offer::Answer::requested) {
      Event granted;
      requested.take(granted);
      co_await granted;
    }
  }
  Task<int> sending = send_chunks(link, head, body, data, has_room);
  co_return co_await sending;
}

Task<> send_long(std::shared_ptr<Context> context, Link& link, Head head, Layout data,
                 bool synchronous, OperationPtr operation) {
  ++context->long_sends;
  ++link.transport.long_sends;
  Task<int> sending = send_body(link, head, data, synchronous);
  const int error = co_await sending;
  --context->long_sends;
  --link.transport.long_sends;
  operation->finish({.error = error == MPI_SUCCESS ? MPI_SUCCESS : MPI_ERR_OTHER});
}

// A message to this process never reaches the library. If a library might have sent it eagerly, the
// data is copied and the send ends at once.
OperationPtr send_to_self(Link& link, const Head& head, const Layout& data, bool synchronous) {
  const bool is_eager = !synchronous && goes_whole(head);
  auto message = std::make_shared<Message>(link, Record{head});
  message->own_data = is_eager ? data.snapshot() : data;
  message->own_send = is_eager ? ended_well() : std::make_shared<Operation>(/*is_awaited=*/true);
  OperationPtr operation = message->own_send;
  link.transport.matching.arrive_from_self(std::move(message));
  return operation;
}

}  // namespace

void grant_request(const Link& link, int library_tag) {
  Offer::answer_all(link, library_tag, library_tag, Offer::Answer::requested);
}

void fail_offers_to(const Link& link) {
  Offer::answer_all(link, 0, INT32_MAX, Offer::Answer::failed);
}

OperationPtr start_send(const std::shared_ptr<Context>& context, Address to, const Layout& data,
                        SendOptions options) {
  Link& link = link_to_member(*context, to.peer);
  const Head head{Pattern::mailbox_of(*context, to.stream), to.tag, data.bytes(),
                  context->geometry.own_member()};
  if (to.peer == head.source) return send_to_self(link, head, data, options.is_synchronous);
  if (head.bytes <= kMostInlineBytes && !options.is_synchronous) {
    const auto post = [&](const Layout& packed) {
      return link.post({head, {}, {packed.contiguous(), head.bytes}}, packed, options.may_be_held);
    };
    return data.contiguous() != nullptr || head.bytes == 0 ? post(data) : post(data.snapshot());
  }
  auto operation = std::make_shared<Operation>(options.is_awaited);
  in_background(
      [&] { return send_long(context, link, head, data, options.is_synchronous, operation); });
  return operation;
}

bool is_trusted(const Context& context, int member) {
  return context.transport->trusts((*context.transport_ranks)[member]);
}

}  // namespace hear::shim
