// A key is derived from the parent's, without a library call that all ranks must join.
//
// Communicators made from a session's group exchange keys instead. Those that reach another job
// (spawned, connected or joined), and their descendants, do so at their first reduction, and seal
// nothing else.
#include "wrap/communicators.hpp"

#include <string>
#include <utility>

#include "message/intercommunicator.hpp"
#include "message/keying.hpp"
#include "message/transport.hpp"
#include "runtime/record_hooks.hpp"
#include "runtime/registry.hpp"
#include "runtime/requests.hpp"
#include "wrap/guards.hpp"

namespace hear::shim::wrap {
namespace {

using ContextPtr = std::shared_ptr<Context>;

// The communicator's context if children's keys can be derived from it, and otherwise null.
ContextPtr parent_of(MPI_Comm comm) {
  ContextPtr context = find_context(comm);
  return context && !context->keyed_late ? context : nullptr;
}

// Call it before a blocking collective of the library's on `comm`.
void prepare_blocking_collective(MPI_Comm comm) {
  send_held_messages();
  if (const ContextPtr context = find_context(comm)) context->call_order.wait_until_idle();
}

// For constructors that only the members call. They count their creations by members and tag.
int construct_among_members(const Invocation& call, MPI_Comm comm, const MPI_Comm* child,
                            Label kind, int tag) {
  send_held_messages();
  const int status = call.forward();
  const ContextPtr parent = parent_of(comm);
  if (status != MPI_SUCCESS || !parent || *child == MPI_COMM_NULL) return status;
  return guarded(call.name, comm, [&] {
    Membership membership = membership_of(*child, *parent);
    if (!membership.transport_ranks) throw Refusal{MPI_ERR_GROUP};
    const std::vector<int>& members = *membership.transport_ranks;
    const Secret secret =
        derive_for(parent->secret, kind, parent->next_among(members, tag), members, tag);
    remember(*child, std::make_shared<Context>(*child, std::move(membership), secret));
  });
}

// For constructors whose ranks may have no communicator in common yet. All give the same `tag`.
int construct_with_new_keys(const Invocation& call, const char* tag,
                            const std::shared_ptr<Session>& session, const MPI_Comm* child) {
  send_held_messages();
  const int status = call.forward();
  if (status != MPI_SUCCESS || *child == MPI_COMM_NULL) return status;
  return guarded(call.name, *child,
                 [&] { exchange_keys_for(*child, session, call.name + std::string(" ") + tag); });
}

// Open MPI makes a duplicate by a series of nonblocking collectives on the parent, and starts each
// when the one before has ended. So a duplicate holds a ticket until it is complete.
Task<Outcome> hold_ticket_until_complete(ContextPtr parent, MPI_Request handle) {
  CallOrder::Ticket ticket(parent->call_order, /*has_calls_to_make=*/false);
  LibraryRequest request;
  *request.handle() = handle;
  request.track();
  co_await request.completed;
  co_await ticket.is_first;
  co_return Outcome{.error = request.error};
}

// Attribute callbacks may still use the communicator while the library frees it.
int free_and_forget(const ContextPtr& context, const std::function<int()>& free_comm) {
  const int result = context->free_with(free_comm);
  if (result != MPI_SUCCESS) return result;
  forget(context->comm, context.get());
  // Another holder, such as a persistent request, could still receive the messages.
  if (context.use_count() == 1) drop_messages(*context);
  return result;
}

ContextPtr context_to_free(const MPI_Comm* comm) {
  const bool is_freeable = comm != nullptr && *comm != MPI_COMM_WORLD && *comm != MPI_COMM_SELF;
  return is_freeable ? find_context(*comm) : nullptr;
}

}  // namespace

int construct_child(const Invocation& call, MPI_Comm comm, MPI_Comm* child) {
  const record::Call recorded;
  const ContextPtr parent = parent_of(comm);
  const std::uint64_t index = parent ? parent->next_child() : 0;
  if (parent) {
    record::if_on([&] { guarded(call.name, comm, [&] { record::note_constructor(*parent); }); });
  }
  prepare_blocking_collective(comm);
  const int status = call.forward();
  if (status != MPI_SUCCESS || !parent || *child == MPI_COMM_NULL) return status;
  return guarded(call.name, comm, [&] { remember(*child, make_child(*parent, index, *child)); });
}

// MPICH finds the ranks that share a file system with collectives of its own.
int comm_split_type(const Invocation& call, MPI_Comm comm, int, int, MPI_Info, MPI_Comm* child) {
  const auto split = [&] {
    const bool before = std::exchange(library_may_use_own_communicators, true);
    const int result = call.forward();
    library_may_use_own_communicators = before;
    return result;
  };
  return construct_child(Invocation(call.name, split), comm, child);
}

// MPI_Comm_idup must return the library's new handle at once, so it cannot leave its library call
// to a task with a ticket.
int comm_idup(const Invocation& call, MPI_Comm comm, MPI_Comm* child, MPI_Request* request) {
  const ContextPtr context = find_context(comm);
  if (!context) return call.forward();
  context->call_order.wait_until_all_started();
  const int status = call.forward();
  if (status != MPI_SUCCESS) return status;
  return guarded(call.name, comm, [&] {
    if (!context->keyed_late) remember(*child, make_duplicate(*context, *child));
    if (!kIsOpenMpi) return;
    Task<Outcome> duplicating =
        in_background([&] { return hold_ticket_until_complete(context, *request); });
    // Like the library's own request, it needs no background thread.
    *request =
        make_request(context, operation_of(call.name, std::move(duplicating), /*is_awaited=*/true));
  });
}

int comm_create_group(const Invocation& call, MPI_Comm comm, MPI_Group, int tag, MPI_Comm* child) {
  return construct_among_members(call, comm, child, "group", tag);
}

int comm_shrink(const Invocation& call, MPI_Comm comm, MPI_Comm* child) {
  return construct_among_members(call, comm, child, "shrink", -1);
}

int intercomm_create(const Invocation& call, MPI_Comm local, int leader, MPI_Comm bridge,
                     int remote_leader, int tag, MPI_Comm* child) {
  prepare_blocking_collective(local);
  const ContextPtr parent = find_context(local);
  if (parent && !parent->keyed_late && !parent->session->is_world)
    return construct_with_new_keys(call, "", parent->session, child);
  const int status = call.forward();
  const ContextPtr world = find_context(MPI_COMM_WORLD);
  if (status != MPI_SUCCESS || !world || *child == MPI_COMM_NULL) return status;
  return guarded(call.name, local, [&] {
    const Leaders leaders{leader, parent_of(bridge), remote_leader, tag};
    if (ContextPtr context = key_intercommunicator(*child, world, parent_of(local), leaders))
      remember(*child, std::move(context));
  });
}

int comm_create_from_group(const Invocation& call, MPI_Group group, const char* tag, MPI_Info,
                           MPI_Errhandler, MPI_Comm* child) {
  return construct_with_new_keys(call, tag, session_of(group), child);
}

int intercomm_create_from_groups(const Invocation& call, MPI_Group local, int, MPI_Group, int,
                                 const char* tag, MPI_Info, MPI_Errhandler, MPI_Comm* child) {
  return construct_with_new_keys(call, tag, session_of(local), child);
}

int comm_free(const Invocation& call, MPI_Comm* comm) {
  const ContextPtr context = context_to_free(comm);
  if (!context) return call.forward();
  const auto free_later = [handle = *comm] {
    MPI_Comm freed = handle;
    if (const ContextPtr held = find_context(handle))
      free_and_forget(held, [&] { return HEAR_REAL(Comm_free)(&freed); });
  };
  if (!context->leave_to_holders(free_later))
    return free_and_forget(context, [&] { return call.forward(); });
  *comm = MPI_COMM_NULL;
  return MPI_SUCCESS;
}

int comm_disconnect(const Invocation& call, MPI_Comm* comm) {
  const ContextPtr context = context_to_free(comm);
  if (!context) return call.forward();
  prepare_blocking_collective(*comm);
  progress_until([&] { return context->long_sends == 0; });
  return free_and_forget(context, [&] { return call.forward(); });
}

}  // namespace hear::shim::wrap
