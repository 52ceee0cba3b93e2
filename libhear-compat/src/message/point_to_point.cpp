#include "message/point_to_point.hpp"

#include <mutex>
#include <unordered_map>
#include <utility>

#include "message/send_buffer.hpp"
#include "message/transport.hpp"
#include "runtime/record_hooks.hpp"
#include "runtime/report.hpp"

namespace hear::shim {
namespace {

// A message that a matched probe took.
struct Matched {
  std::shared_ptr<Context> context;
  std::shared_ptr<Message> message;
  MPI_Request to_self = MPI_REQUEST_NULL;
};

struct MatchedMessages {
  std::mutex mutex;
  std::unordered_map<MPI_Message, Matched> by_handle;
};

MatchedMessages& matched_messages() {
  static MatchedMessages& kMatched = *new MatchedMessages;
  return kMatched;
}

constexpr Outcome kFromProcNull{.source = MPI_PROC_NULL};

bool is_proc_null(const Side& side) {
  return side.address.peer == MPI_PROC_NULL;
}

void deliver(const Outcome& outcome, MPI_Status* status) {
  outcome.write_to(status);
  if (outcome.error != MPI_SUCCESS) throw Refusal{outcome.error};
}

void note_send(const Side& side, Mode mode) {
  record::if_on([&] { record::note_send(side, mode); });
  count_sealed(Traffic::point_to_point, side.data.bytes());
  if (is_trusted(*side.context, side.address.peer)) count_node_local(side.data.bytes());
}

Task<> release_when_sent(OperationPtr sending, std::shared_ptr<SendBuffer> buffer,
                         SendBuffer::Reservation room) {
  co_await sending->ended;
  buffer->release(room);
}

void send_buffered(const Side& side) {
  // Open MPI sends a short one at once, without the buffer.
  const bool needs_room = !kIsOpenMpi || side.data.bytes() > kMostInlineBytes;
  const std::shared_ptr<SendBuffer> buffer = SendBuffer::serving(*side.context);
  const SendBuffer::Reservation room = buffer->reserve(needs_room ? side.data.bytes() : 0);
  note_send(side, Mode::buffered);
  const OperationPtr sending = start_send(side.context, side.address, side.data.snapshot());
  in_background([&] { return release_when_sent(sending, buffer, room); });
}

Task<Outcome> both(OperationPtr sending, OperationPtr receiving) {
  co_await receiving->ended;
  co_await sending->ended;
  Outcome outcome = receiving->outcome;
  outcome.error = first_error(outcome.error, sending->outcome.error);
  co_return outcome;
}

// A matched message's handle is the library's own, of an empty message from this rank to itself.
MPI_Message make_handle(Matched matched) {
  constexpr unsigned kFirstTag = kFrameTag + 1;
  static std::atomic<unsigned> made = 0;  // gives the calls of different threads different tags
  const int tag = static_cast<int>(kFirstTag + made++ % (kLargestTagEverywhere - kFirstTag));
  const Context& context = *matched.context;
  const int self = (*context.transport_ranks)[context.geometry.own_member()];
  MPI_Message handle = MPI_MESSAGE_NULL;
  check(HEAR_REAL(Isend)(nullptr, 0, MPI_BYTE, self, tag, context.private_comm, &matched.to_self));
  check(HEAR_REAL(Mprobe)(self, tag, context.private_comm, &handle, MPI_STATUS_IGNORE));
  const std::lock_guard lock(matched_messages().mutex);
  matched_messages().by_handle.emplace(handle, std::move(matched));
  return handle;
}

// `search(look)` calls `look` once or often, and returns what it last returned.
bool probe_by(const Side& side, MPI_Message* handle, MPI_Status* status, const auto& search) {
  if (is_proc_null(side)) {
    if (handle != nullptr) *handle = MPI_MESSAGE_NO_PROC;
    deliver(kFromProcNull, status);
    return true;
  }
  send_held_messages();
  std::shared_ptr<Message> taken;
  const std::optional<Outcome> found = search(
      [&] { return probe(*side.context, side.address, handle != nullptr ? &taken : nullptr); });
  if (handle != nullptr)
    *handle = taken ? make_handle({side.context, std::move(taken)}) : MPI_MESSAGE_NULL;
  if (!found) return false;
  record::if_on([&] { record::note_probe(side, *found, handle != nullptr); });
  deliver(*found, status);
  return true;
}

}  // namespace

Side::Side(std::shared_ptr<Context> on, Direction direction, const MessageArguments& given)
    : context(std::move(on)),
      address{given.peer, given.tag, given.stream},
      data(given.buffer, given.count, given.type, context->private_comm) {
  const bool receives = direction == Direction::in;
  if ((given.tag < 0 || given.tag > largest_tag(context->private_comm)) &&
      !(receives && given.tag == MPI_ANY_TAG)) {
    throw Refusal{MPI_ERR_TAG};
  }
  if (given.peer == MPI_PROC_NULL || (receives && given.peer == MPI_ANY_SOURCE)) return;
  const Group peers = context->geometry.peers();
  if (given.peer < 0 || given.peer >= peers.size) throw Refusal{MPI_ERR_RANK};
  address.peer += peers.first;
}

Stream stream_between(int source_index, int target_index) {
  if (std::min(source_index, target_index) < 0 || std::max(source_index, target_index) > UINT8_MAX)
    throw Refusal{MPI_ERR_ARG, "the shim takes stream indices from 0 to 255"};
  const auto pair = static_cast<std::uint32_t>(source_index << 8 | target_index);
  return pair == 0 ? Stream::program
                   : static_cast<Stream>(static_cast<std::uint32_t>(Stream::first_pair) + pair);
}

OperationPtr begin_send(const Side& side, Mode mode, bool is_awaited) {
  if (is_proc_null(side)) return ended_well();
  if (mode == Mode::buffered) {
    send_buffered(side);
    return ended_well();
  }
  note_send(side, mode);
  return start_send(side.context, side.address, side.data,
                    {.is_synchronous = mode == Mode::synchronous,
                     .is_awaited = is_awaited,
                     .may_be_held = !is_awaited});
}

OperationPtr begin_receive(const Side& side, bool is_awaited) {
  if (is_proc_null(side)) return ended_with(kFromProcNull);
  record::if_on([&] { record::note_receive(side); });
  return start_receive(side.context, side.address, side.data, is_awaited);
}

OperationPtr begin_send_and_receive(Side out, const Side& in, bool replacing, bool is_awaited) {
  if (replacing && !is_proc_null(out)) out.data = out.data.snapshot();
  OperationPtr sending = begin_send(out, Mode::standard, is_awaited);
  OperationPtr receiving = begin_receive(in, is_awaited);
  if (sending == ended_well()) return receiving;
  return operation_of("MPI_Sendrecv", in_background([&] { return both(sending, receiving); }),
                      is_awaited);
}

void complete(const Operation& operation, MPI_Status* status) {
  send_held_messages();
  const Outcome& outcome = operation.wait();
  record::if_on([&] { record::note_received(outcome); });
  deliver(outcome, status);
}

bool look_for(const Side& side, MPI_Message* message, MPI_Status* status) {
  return probe_by(side, message, status, [&](const auto& look) {
    const auto look_after_progress = [&] {
      if (std::optional<Outcome> found = look()) return found;
      catch_up();
      return look();
    };
    return record::poll(side.context.get(), look_after_progress,
                        [](const std::optional<Outcome>& found) { return found.has_value(); });
  });
}

void wait_for(const Side& side, MPI_Message* message, MPI_Status* status) {
  probe_by(side, message, status, [](const auto& look) {
    std::optional<Outcome> found;
    progress_until([&] { return (found = look()).has_value(); });
    return found;
  });
}

std::shared_ptr<Context> context_of(MPI_Message message) {
  const std::lock_guard lock(matched_messages().mutex);
  const auto found = matched_messages().by_handle.find(message);
  return found != matched_messages().by_handle.end() ? found->second.context : nullptr;
}

OperationPtr begin_receive_matched(MPI_Message& message, const Layout& data, bool is_awaited) {
  std::unique_lock lock(matched_messages().mutex);
  Matched matched = std::move(matched_messages().by_handle.extract(message).mapped());
  lock.unlock();
  check(HEAR_REAL(Mrecv)(nullptr, 0, MPI_BYTE, &message, MPI_STATUS_IGNORE));
  check(HEAR_REAL(Wait)(&matched.to_self, MPI_STATUS_IGNORE));
  return start_receive(matched.context, *matched.message, data, is_awaited);
}

}  // namespace hear::shim
