// Sealed messages between the members of a context. The shim matches them itself, as their tags are
// sealed too. Every function here is safe from any thread and from a task, and none blocks.
//
// Messages from one member to another on one stream are matched in the order of these calls. With
// HEAR_TRUST=node, those inside a node are not sealed.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "datatype/layout.hpp"
#include "runtime/context.hpp"
#include "runtime/operation.hpp"

namespace hear::shim {

// A message matches only receives on its own stream of its context.
enum class Stream : std::uint32_t {
  program,
  collectives,
  partitioned,
  constructors,
  first_pair = 1 << 16,  // and one more for each pair of MPIX_Stream indices
};

// `peer` is a member of the context. A receive may have MPI_ANY_SOURCE and MPI_ANY_TAG. The shim's
// own tags may have any value from 0 up.
struct Address {
  int peer;
  std::int64_t tag;
  Stream stream = Stream::program;
};

struct SendOptions {
  bool is_synchronous = false;  // the send ends only once a receive has matched it
  bool is_awaited = false;      // the caller waits for its end before it returns to the program
  bool may_be_held = false;     // in a burst, it may wait for the next round to share a frame
};

// Starts a send. A short send has usually ended on return, with an operation that other sends
// share.
OperationPtr start_send(const std::shared_ptr<Context>& context, Address to, const Layout& data,
                        SendOptions options = {});

// The outcome's source is the sender's rank as the program numbers its peers, which on an
// intracommunicator is its member number. A message that fails authentication ends the receive with
// MPI_ERR_OTHER, and with zeros for data.
OperationPtr start_receive(const std::shared_ptr<Context>& context, Address from,
                           const Layout& data, bool is_awaited = false);

// A message that has come, and that no receive has taken.
struct Message;

// Looks once, without a round of progress. With `taken`, no other receive or probe can match the
// message any more.
std::optional<Outcome> probe(const Context& context, Address from,
                             std::shared_ptr<Message>* taken = nullptr);
OperationPtr start_receive(const std::shared_ptr<Context>& context, const Message& message,
                           const Layout& data, bool is_awaited = false);

// Drops the unreceived messages of a context on which the program can no longer receive.
void drop_messages(const Context& context);

// Whether messages to this member go in the clear, as HEAR_TRUST=node allows inside a node.
bool is_trusted(const Context& context, int member);

// Ends once all members have entered the barrier, with MPI_SUCCESS or an error class. Its messages
// are authenticated, and it calls no collective of the library. `operation` is from
// `Context::next_operation`.
Task<int> barrier(std::shared_ptr<Context> context, std::uint64_t operation);

// A barrier that also leaves in `flag` the bitwise and of the flags of the program's peers.
Task<int> agree(std::shared_ptr<Context> context, std::uint64_t operation, int& flag);

// The tag of a collective's messages on Stream::collectives. `step` is below 2^20.
constexpr std::int64_t tag_of(std::uint64_t operation, int step = 0) {
  return static_cast<std::int64_t>((operation << 20 | static_cast<std::uint64_t>(step)) &
                                   INT64_MAX);
}

}  // namespace hear::shim
