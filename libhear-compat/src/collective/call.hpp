// One run of a collective on one rank, and the ways in which it reaches the other ranks.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "hear/call.hpp"
#include "message/messages.hpp"
#include "runtime/context.hpp"

namespace hear::shim {

class Gatherer;
struct NodeSplit;
struct Route;

// What the collectives of a context share. Only the thread that calls a collective changes it, and
// nothing in it refers to the context.
struct CollectiveState {
  explicit CollectiveState(const Context& context);

  // The keys of blocking and of nonblocking calls. Ranks agree on the order of the calls of each
  // kind, but may interleave the two kinds differently.
  Communicator keys;
  Communicator nonblocking_keys;
  std::array<std::shared_ptr<const Route>, 8> routes;  // of the latest reductions
  std::size_t next_route = 0;
  std::shared_ptr<Gatherer> gatherer;  // treats every rank as a node of its own
  std::shared_ptr<NodeSplit> nodes;    // null until a call under HEAR_TRUST=node has made it
};

// The context's state, which the first call makes.
CollectiveState& state_of(Context& context);

inline constexpr int kNoPeer = MPI_PROC_NULL;

// The constructor takes the context's next operation index, so construct a CollectiveCall only once
// the arguments are checked: the program may call again after a refusal that the other ranks know
// nothing of.
struct CollectiveCall {
  CollectiveCall(const std::shared_ptr<Context>& on, bool blocks)
      : context(on), index(on->next_operation(blocks)), is_blocking(blocks) {}

  const Geometry& geometry() const { return context->geometry; }
  Communicator& keys() const {
    CollectiveState& state = state_of(*context);
    return is_blocking ? state.keys : state.nonblocking_keys;
  }

  // Sealed messages to and from a member of the context. `step` tells apart those that may be
  // received in another order than they were sent in.
  OperationPtr send(int member, const Layout& data, int step = 0) const;
  OperationPtr receive(int member, const Layout& data, int step = 0) const {
    return start_receive(context, {member, tag_of(index, step), Stream::collectives}, data,
                         is_blocking);
  }

  // Whether the collective may seal data itself and send it on the library's communicator. It may
  // not if that was keyed late, because the program's own messages then go through it too.
  bool has_library_comm() const {
    return context->comm != MPI_COMM_NULL && !geometry().is_inter() && !context->keyed_late;
  }
  // Orders this call among the library's collectives on the context's communicator. A blocking call
  // waits here for the pending ones, and gets no ticket. Any other call gets a ticket, and must
  // await its `is_first`.
  std::optional<CallOrder::Ticket> join_call_order() const;
  // Checks the result of a library call on the context's communicator.
  void check(int status) const { comm_raises_errors ? check_raised(status) : shim::check(status); }
  // Makes sure that a started request will complete: waits in the library if the call may block
  // there, and otherwise hands the request to the progress engine.
  void complete(LibraryRequest& request) const;

  const std::shared_ptr<Context>& context;
  const std::uint64_t index;
  const bool is_blocking;
  bool comm_raises_errors = true;  // false if the communicator is the shim's own
  bool is_reported = true;         // what it seals counts under "collectives" in HEAR_REPORT
  bool was_raised = false;         // the library has given the call's error to the handler
};

// Sends to one member and receives from one; either may be kNoPeer. With `has_library_comm` the
// bytes travel as they are, so the caller must have sealed them; otherwise they go in sealed
// messages. The outcome has the bytes received, or MPI_ERR_TRUNCATE for too many, or MPI_ERR_OTHER
// for a sealed message that failed authentication.
Task<Outcome> send_and_receive(CollectiveCall& call, int to, std::span<std::byte> out, int from,
                               std::span<std::byte> in);

// Returns the first error, once all have ended.
Task<int> wait_for_all(std::span<const OperationPtr> operations);

// A task that has already ended, for a collective that had nothing to wait for.
Task<int> ended_task(int error = MPI_SUCCESS);

// Prints that the ranks passed different counts to this collective, and returns the error class.
int counts_differ(const char* collective);

}  // namespace hear::shim
