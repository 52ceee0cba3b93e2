// The lines for a program's own messages. Peers are numbered as the program numbers them.
#include "message/point_to_point.hpp"
#include "record/recorder.hpp"
#include "runtime/record_hooks.hpp"

namespace hear::shim::record {

void note_send(const Side& side, Mode mode) {
  const std::optional<int> communicator = number_of(*side.context);
  if (!communicator) return;
  const std::string_view name = mode == Mode::standard      ? "send"
                                : mode == Mode::synchronous ? "ssend"
                                                            : "bsend";
  const int peer = side.address.peer - side.context->geometry.peers().first;
  Call::current()->started.other =
      LockedJournal()->start(name, *communicator, peer, side.address.tag, side.data.bytes());
}

void note_receive(const Side& side) {
  if (const std::optional<int> communicator = number_of(*side.context))
    Call::current()->started.receive = LockedJournal()->start("receive", *communicator);
}

void note_received(const Outcome& outcome) {
  if (const Call* call = Call::current()) note_outcome(call->started, outcome);
}

void note_probe(const Side& side, const Outcome& found, bool takes_message) {
  if (found.error != MPI_SUCCESS) return;
  if (takes_message) {
    note_receive(side);
    note_received(found);
  } else if (const std::optional<int> communicator = number_of(*side.context)) {
    LockedJournal()->probe(*communicator, found.source, static_cast<int>(found.tag), found.bytes);
  }
}

}  // namespace hear::shim::record
