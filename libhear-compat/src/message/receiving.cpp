// A receive takes a whole message even if the message is too long or forged, so that the sender can
// go on.
#include <array>
#include <atomic>
#include <optional>
#include <string>
#include <utility>

#include "base/buffer.hpp"
#include "message/budget.hpp"
#include "message/chopping.hpp"
#include "message/transport.hpp"

namespace hear::shim {
namespace {

Budget& budget_of_matched() {
  static Budget& kBudget = *new Budget;
  return kBudget;
}

// Where these bytes of a message can be put without a copy, or null.
std::byte* place_for(const Layout& data, std::size_t offset, std::size_t bytes) {
  std::byte* memory = data.contiguous();
  return memory != nullptr && offset + bytes <= data.bytes() ? memory + offset : nullptr;
}

// One library message of a body. Inside a trusted node it is received straight into the program's
// buffer, if that is contiguous and long enough.
class Piece {
 public:
  Piece(const Link& link, const Body& body, std::size_t wire_bytes, std::byte* place)
      : scratch_(link.is_sealed || place == nullptr ? wire_bytes : 0),
        wire_(link.is_sealed || place == nullptr ? scratch_.data() : place, wire_bytes) {
    check(HEAR_REAL(Irecv)(wire_.data(), static_cast<int>(wire_bytes), MPI_BYTE, link.peer,
                           body.library_tag, link.transport.body_comm, request.handle()));
    request.track();
  }

  std::span<std::byte> wire() const { return wire_; }
  bool has_right_length() const {
    int bytes = 0;
    PMPI_Get_count(&request.status, MPI_BYTE, &bytes);
    return request.error == MPI_SUCCESS && bytes == std::ssize(wire_);
  }

  LibraryRequest request;

 private:
  Buffer scratch_;
  std::span<std::byte> wire_;
};

// `receive_whole` and `receive_chunks` return whether the message was authentic.

Task<bool> receive_whole(Link& link, const Head& head, const Body& body, Cursor& data) {
  std::byte* place = place_for(data.layout(), 0, head.bytes);
  Piece piece(link, body, head.bytes, place);
  co_await piece.request.completed;
  if (!piece.has_right_length()) co_return false;
  if (link.is_sealed &&
      !link.bodies_in.open({body.first_nonce, 0}, piece.wire(),
                           place != nullptr ? place : piece.wire().data(), body.whole_tag.data())) {
    co_return false;
  }
  if (place == nullptr) data.write(0, piece.wire());
  co_return true;
}

bool take_chunk(Link& link, const Chunk& chunk, const Piece& piece, Cursor& data) {
  if (!piece.has_right_length()) return false;
  std::byte* place = place_for(data.layout(), chunk.offset, chunk.bytes);
  if (!link.is_sealed) {
    if (place == nullptr) data.write(chunk.offset, piece.wire());
    return true;
  }
  const Buffer packed(place != nullptr ? 0 : chunk.bytes);
  std::atomic<bool> authentic = true;
  in_parallel(chunk.segments, [&](std::size_t segment) {
    if (!chunk.open(segment, link.bodies_in, piece.wire().data(),
                    place != nullptr ? place : packed.data())) {
      authentic = false;
    }
  });
  if (authentic && place == nullptr) data.write(chunk.offset, {packed.data(), chunk.bytes});
  return authentic;
}

Task<bool> receive_chunks(Link& link, const Head& head, const Body& body, Cursor& data) {
  std::array<std::optional<Piece>, kChunkWindow> window;
  const std::uint64_t chunks = Chunk::count(head, body);
  const auto post = [&](std::uint64_t index) {
    if (index >= chunks) return;
    const Chunk chunk(head, body, index);
    window[index % kChunkWindow].emplace(link, body,
                                         link.is_sealed ? chunk.sealed_bytes() : chunk.bytes,
                                         place_for(data.layout(), chunk.offset, chunk.bytes));
  };
  for (std::uint64_t index = 0; index < kChunkWindow; ++index) post(index);
  if (head.protocol == Protocol::on_request)
    link.post(Head{.protocol = Protocol::request}, Body{.library_tag = body.library_tag});

  bool authentic = true;
  for (std::uint64_t index = 0; index < chunks; ++index) {
    Piece& piece = *window[index % kChunkWindow];
    co_await piece.request.completed;
    authentic = authentic && take_chunk(link, Chunk(head, body, index), piece, data);
    window[index % kChunkWindow].reset();
    post(index + kChunkWindow);
  }
  co_return authentic;
}

Outcome outcome_of_authentic(const Receive& receive, const Head& head) {
  Outcome outcome = outcome_of(*receive.context, head);
  outcome.error = receive.data.error_for_message(head.bytes);
  outcome.bytes = std::min(outcome.bytes, receive.data.bytes());
  return outcome;
}

Task<> receive_long(std::shared_ptr<Receive> receive, Link& link, Head head, Body body) {
  Budget::Share share(
      budget_of_matched(),
      head.is_chopped() ? std::min(head.bytes, kChunkWindow * body.chunk_bytes) : head.bytes);
  Event granted;
  share.take(granted);
  co_await granted;
  Cursor data(receive->data);
  Task<bool> receiving =
      (head.is_chopped() ? receive_chunks : receive_whole)(link, head, body, data);
  const bool authentic = co_await receiving;
  Outcome outcome = outcome_of_authentic(*receive, head);
  if (!authentic) {
    data.wipe(head.bytes);
    report_forgery(link);
    outcome.bytes = 0;
    outcome.error = MPI_ERR_OTHER;
  }
  receive->finish(outcome);
}

}  // namespace

void report_forgery(const Link& from) {
  say("a message from rank " + std::to_string(from.peer) +
      " failed authentication: it was altered, cut short, replayed, reordered or meant for another "
      "rank");
}

void accept(std::shared_ptr<Receive> receive, const Message& message) {
  if (!message.own_send) return accept(std::move(receive), message.from, message.record);
  copy(message.own_data, receive->data);
  if (message.own_send != ended_well()) message.own_send->finish();
  receive->finish(outcome_of_authentic(*receive, message.record.head));
}

void accept(std::shared_ptr<Receive> receive, Link& from, const Record& record) {
  if (record.head.protocol != Protocol::in_frame) {
    in_background([&] { return receive_long(std::move(receive), from, record.head, record.body); });
    return;
  }
  Cursor data(receive->data);
  data.write(0, record.data);
  receive->finish(outcome_of_authentic(*receive, record.head));
}

OperationPtr start_receive(const std::shared_ptr<Context>& context, Address from,
                           const Layout& data, bool is_awaited) {
  auto receive = std::make_shared<Receive>(context, Pattern(*context, from), data, is_awaited);
  context->transport->matching.post(receive);
  return receive;
}

OperationPtr start_receive(const std::shared_ptr<Context>& context, const Message& message,
                           const Layout& data, bool is_awaited) {
  auto receive = std::make_shared<Receive>(context, Pattern(message.record.head), data, is_awaited);
  accept(receive, message);
  return receive;
}

std::optional<Outcome> probe(const Context& context, Address from,
                             std::shared_ptr<Message>* taken) {
  return context.transport->matching.probe(context, Pattern(context, from), taken);
}

void drop_messages(const Context& context) {
  context.transport->matching.drop_messages(Pattern::mailbox_of(context, Stream::program));
}

}  // namespace hear::shim
