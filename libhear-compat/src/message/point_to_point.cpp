#include "message/point_to_point.hpp"

#include <unordered_map>
#include <utility>

#include "base/failure.hpp"
#include "runtime/progress.hpp"
#include "runtime/record_hooks.hpp"
#include "runtime/registry.hpp"

namespace hear::shim {
namespace {

// A message that a matched probe took.
struct Matched {
  MPI_Comm comm;
  std::shared_ptr<Context> context;
  Letter letter;
  MPI_Request to_self = MPI_REQUEST_NULL;
};

// Under the messages' lock.
struct Registers {
  std::unordered_map<MPI_Request, std::weak_ptr<Operation>> receives;
  std::unordered_map<MPI_Message, Matched> matched;
};

Registers& registers() {
  static Registers& kRegisters = *new Registers;
  return kRegisters;
}

constexpr Outcome kFromNobody{.source = MPI_PROC_NULL};

bool is_nobody(const Side& side) {
  return side.address.peer == MPI_PROC_NULL;
}

void deliver(const Outcome& outcome, MPI_Status* status) {
  outcome.write_to(status);
  if (outcome.error != MPI_SUCCESS) throw Refusal{outcome.error};
}

void note_send(const Side& side, Mode mode = Mode::standard) {
  record::if_on([&] { record::note_send(side, mode); });
}

void note_receive(const Side& side) {
  if (!is_nobody(side)) record::if_on([&] { record::note_receive(side); });
}

Outcome await_receive(const Side& side) {
  if (is_nobody(side)) return kFromNobody;
  note_receive(side);
  const Outcome outcome = start_receive(side.context, side.address, side.data)->wait();
  record::if_on([&] { record::note_received(outcome); });
  return outcome;
}

// A message that fits its head leaves at once, and so needs no room.
void send_buffered(const Side& side) {
  const std::size_t bytes = side.data.bytes();
  const std::shared_ptr<SendBuffer> buffer = SendBuffer::serving(*side.context);
  const SendBuffer::Reservation room = buffer->reserve(bytes <= kMostInlineBytes ? 0 : bytes);
  note_send(side, Mode::buffered);
  start_send(side.context, side.address, side.data.snapshot(), false,
             [buffer, room](const Outcome&) { buffer->release(room); });
}

Operation::Completion fulfilling(const Promise& promise) {
  return [promise](const Outcome& outcome) { promise.fulfil(outcome); };
}

// A matched message's handle is the library's own, of an empty message from this rank to itself.
constexpr int kHandleTag = 4;

MPI_Message make_handle(Matched matched) {
  const Context& context = *matched.context;
  const int self = context.geometry.local.first + context.geometry.rank;
  const MessageLock lock;
  MPI_Message handle = MPI_MESSAGE_NULL;
  check(HEAR_REAL(Isend)(nullptr, 0, MPI_BYTE, self, kHandleTag, context.private_comm(),
                         &matched.to_self));
  check(HEAR_REAL(Mprobe)(self, kHandleTag, context.private_comm(), &handle, MPI_STATUS_IGNORE));
  registers().matched.emplace(handle, std::move(matched));
  return handle;
}

OperationPtr start_matched(MPI_Message* message, void* buffer, MPI_Count count, MPI_Datatype type,
                           MPI_Request* request) {
  const MessageLock lock;
  const Layout data(buffer, count, type, registers().matched.at(*message).context->private_comm());
  Matched matched = std::move(registers().matched.extract(*message).mapped());
  check(HEAR_REAL(Mrecv)(nullptr, 0, MPI_BYTE, message, MPI_STATUS_IGNORE));
  check(HEAR_REAL(Wait)(&matched.to_self, MPI_STATUS_IGNORE));
  if (request == nullptr) return start_receive(matched.context, std::move(matched.letter), data);
  const Promise promise("MPI_Imrecv", matched.comm);
  *request = promise.request();
  return start_receive(matched.context, std::move(matched.letter), data, fulfilling(promise));
}

// `search(look)` calls `look` once or often, and returns what it last returned.
bool probe_by(const Side& side, MPI_Message* message, MPI_Status* status, const auto& search) {
  if (is_nobody(side)) {
    if (message != nullptr) *message = MPI_MESSAGE_NO_PROC;
    deliver(kFromNobody, status);
    return true;
  }
  std::optional<Letter> letter;
  const std::optional<Outcome> found = search(
      [&] { return probe(side.context, side.address, message != nullptr ? &letter : nullptr); });
  if (message != nullptr)
    *message =
        letter ? make_handle({side.comm, side.context, std::move(*letter)}) : MPI_MESSAGE_NULL;
  if (!found) return false;
  record::if_on([&] { record::note_probe(side, *found, message != nullptr); });
  deliver(*found, status);
  return true;
}

}  // namespace

Side::Side(MPI_Comm user_comm, bool receiving, const void* buffer, MPI_Count count,
           MPI_Datatype type, int peer, int tag)
    : comm(user_comm),
      context(context_for(comm)),
      address{peer, tag},
      data(buffer, count, type, context->private_comm()) {
  if ((tag < 0 || tag > largest_tag(context->private_comm())) &&
      !(receiving && tag == MPI_ANY_TAG)) {
    throw Refusal{MPI_ERR_TAG};
  }
  if (peer == MPI_PROC_NULL || (receiving && peer == MPI_ANY_SOURCE)) return;
  const Group peers = context->geometry.peers();
  if (peer < 0 || peer >= peers.size) throw Refusal{MPI_ERR_RANK};
  address.peer += peers.first;
}

void send(const Side& side, Mode mode) {
  if (is_nobody(side)) return;
  if (mode == Mode::buffered) return send_buffered(side);
  note_send(side, mode);
  deliver(start_send(side.context, side.address, side.data, mode == Mode::synchronous)->wait(),
          MPI_STATUS_IGNORE);
}

void receive(const Side& side, MPI_Status* status) {
  deliver(await_receive(side), status);
}

void send_and_receive(Side out, const Side& in, bool replacing, MPI_Status* status) {
  if (is_nobody(out)) return receive(in, status);
  if (replacing) out.data = out.data.snapshot();
  note_send(out);
  const OperationPtr sending = start_send(out.context, out.address, out.data);
  Outcome outcome = await_receive(in);
  if (const int error = sending->wait().error; outcome.error == MPI_SUCCESS) outcome.error = error;
  deliver(outcome, status);
}

MPI_Request begin_send(const char* call, const Side& side, Mode mode) {
  const bool at_once = is_nobody(side) || mode == Mode::buffered;
  at_once ? send(side, mode) : note_send(side, mode);
  const Promise promise(call, side.comm);
  if (at_once) {
    promise.fulfil();
  } else {
    start_send(side.context, side.address, side.data, mode == Mode::synchronous,
               fulfilling(promise));
  }
  return promise.request();
}

MPI_Request begin_receive(const char* call, const Side& side) {
  note_receive(side);
  const Promise promise(call, side.comm);
  if (is_nobody(side)) {
    promise.fulfil(kFromNobody);
    return promise.request();
  }
  const MessageLock lock;
  registers().receives[promise.request()];
  const OperationPtr receiving =
      start_receive(side.context, side.address, side.data, [promise](const Outcome& outcome) {
        registers().receives.erase(promise.request());
        promise.fulfil(outcome);
      });
  const auto waiting = registers().receives.find(promise.request());
  if (waiting != registers().receives.end()) waiting->second = receiving;
  return promise.request();
}

MPI_Request begin_send_and_receive(const char* call, Side out, const Side& in, bool replacing) {
  if (is_nobody(out)) return begin_receive(call, in);
  if (replacing) out.data = out.data.snapshot();
  note_send(out);
  note_receive(in);
  const Promise promise(call, in.comm);
  // The outcome so far, and the sides that have yet to end.
  const auto state = std::make_shared<std::pair<Outcome, int>>(kFromNobody, is_nobody(in) ? 1 : 2);
  const auto ending = [&](bool receiving) {
    return [promise, state, receiving](const Outcome& outcome) {
      auto& [joint, open] = *state;
      const int error = joint.error != MPI_SUCCESS ? joint.error : outcome.error;
      if (receiving) joint = outcome;
      joint.error = error;
      if (--open == 0) promise.fulfil(joint);
    };
  };
  start_send(out.context, out.address, out.data, false, ending(false));
  if (!is_nobody(in)) start_receive(in.context, in.address, in.data, ending(true));
  return promise.request();
}

void cancel(MPI_Request request) {
  const MessageLock lock;
  const auto found = registers().receives.find(request);
  if (found != registers().receives.end()) cancel_receive(found->second.lock());
}

bool look_for(const Side& side, MPI_Message* message, MPI_Status* status) {
  return probe_by(side, message, status, [&](const auto& look) {
    return record::poll(side.context.get(), look,
                        [](const std::optional<Outcome>& found) { return found.has_value(); });
  });
}

void wait_for(const Side& side, MPI_Message* message, MPI_Status* status) {
  probe_by(side, message, status, [](const auto& look) {
    std::optional<Outcome> found;
    while (!found) found = look();
    return found;
  });
}

MPI_Comm comm_of(MPI_Message message) {
  const MessageLock lock;
  const auto found = registers().matched.find(message);
  return found != registers().matched.end() ? found->second.comm : MPI_COMM_NULL;
}

void receive_matched(MPI_Message* message, void* buffer, MPI_Count count, MPI_Datatype type,
                     MPI_Status* status) {
  deliver(start_matched(message, buffer, count, type, nullptr)->wait(), status);
}

MPI_Request begin_receive_matched(MPI_Message* message, void* buffer, MPI_Count count,
                                  MPI_Datatype type) {
  MPI_Request request = MPI_REQUEST_NULL;
  start_matched(message, buffer, count, type, &request);
  return request;
}

}  // namespace hear::shim
