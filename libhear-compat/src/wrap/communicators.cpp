// Every new communicator gets a key of its own, derived without a message.
//
// Those made from a session's group exchange keys instead. Those that reach another job (spawned,
// connected or joined), and their descendants, do so at their first reduction, and seal nothing
// else.
#include <algorithm>

#include "base/failure.hpp"
#include "collective/forms.hpp"
#include "keys/key_exchange.hpp"
#include "message/messages.hpp"
#include "runtime/keying.hpp"
#include "runtime/registry.hpp"

namespace hear::shim {
namespace {

std::shared_ptr<Context> parent_of(MPI_Comm comm) {
  std::shared_ptr<Context> context = find_context(comm);
  return context && !context->keyed_late ? context : nullptr;
}

// Open MPI makes one communicator at a time in a process. A rank that waited for the others inside
// a constructor would stall a helper thread that makes one too, and that they may be waiting for.
void meet_first([[maybe_unused]] MPI_Comm comm) {
#if defined(OPEN_MPI)
  HEAR_REAL(Barrier)(comm);
#endif
}

// For constructors that every rank of the parent calls. `construct` is the library's.
template <typename Construct>
int with_child(const char* call, MPI_Comm comm, MPI_Comm* child, const Construct& construct) {
  const record::Call recorded;
  const std::shared_ptr<Context> parent = parent_of(comm);
  const std::uint64_t index = parent ? parent->next_child() : 0;
  if (parent) {
    record::if_on([&] { guarded(call, comm, [&] { record::note_constructor(*parent); }); });
    meet_first(comm);
  }
  const int status = construct();
  if (status != MPI_SUCCESS || !parent || *child == MPI_COMM_NULL) return status;
  return guarded(call, comm, [&] { remember(*child, make_child(*parent, index, *child)); });
}

// A task finishes the library's duplicate and then makes its private communicator, in order with
// the parent's other tasks. The program gets that task's request.
template <typename Construct>
int with_pending_duplicate(const char* call, MPI_Comm comm, MPI_Comm* child, MPI_Request* request,
                           const Construct& construct) {
  const std::shared_ptr<Context> parent = parent_of(comm);
  const std::uint64_t index = parent ? parent->next_child() : 0;
  const int status = construct();
  if (status != MPI_SUCCESS || !parent) return status;
  return guarded(call, comm, [&] {
    const auto made = std::make_shared<std::promise<MPI_Comm>>();
    const std::shared_future<MPI_Comm> private_comm = made->get_future();
    const auto context =
        std::make_shared<Context>(*child, private_comm, parent->geometry,
                                  derive_for(parent->secret, "child", index, {}), parent->session);
    remember(*child, context);
    parent->note_duplicate(private_comm);
    *request = start_deferred(call, comm, parent,
                              [made, context, real = *request](Channel& queued) mutable {
                                check(HEAR_REAL(Wait)(&real, MPI_STATUS_IGNORE));
                                made->set_value(make_private(queued.collectives));
                                return MPI_SUCCESS;
                              });
  });
}

// For constructors that only the members call. They count their creations by members and tag.
// Those without a tag pass a negative one of their own.
void adopt_from_members(Context& ancestor, MPI_Comm child, Label kind, int tag) {
  MPI_Comm private_comm = make_private(child);
  const std::vector<int> members = members_of(private_comm, ancestor.private_comm());
  if (std::ranges::find(members, MPI_UNDEFINED) != members.end()) {
    return check(HEAR_REAL(Comm_free)(&private_comm));
  }
  const Secret secret =
      derive_for(ancestor.secret, kind, ancestor.next_among(members, tag), members, tag);
  confirm_secret(private_comm, secret);
  remember(child, std::make_shared<Context>(child, private_comm, secret, ancestor.session));
}

// For constructors whose ranks may have no communicator in common yet. All give the same `tag`.
int with_new_keys(const char* call, const char* tag, const std::shared_ptr<Session>& session,
                  const MPI_Comm* child, int status) {
  if (status != MPI_SUCCESS || *child == MPI_COMM_NULL) return status;
  return guarded(call, *child,
                 [&] { exchange_keys_for(*child, session, call + std::string(" ") + tag); });
}

// Attribute callbacks may still reduce on the communicator while the library frees it.
int release(MPI_Comm* comm, int (*real)(MPI_Comm*)) {
  MPI_Comm handle = comm != nullptr ? *comm : MPI_COMM_NULL;
  const std::shared_ptr<Context> context = find_context(handle);
  const int status = real(comm);
  if (status == MPI_SUCCESS && context) forget(handle, context.get());
  return status;
}

}  // namespace
}  // namespace hear::shim

using namespace hear::shim;

// `arguments` are in parentheses, and name the parent `comm` and the result `child`.
#define HEAR_CONSTRUCTOR(name, arguments, ...)                                               \
  HEAR_WRAP(MPI_##name, __VA_ARGS__) {                                                       \
    return with_child("MPI_" #name, comm, child, [&] { return HEAR_REAL(name) arguments; }); \
  }

HEAR_CONSTRUCTOR(Comm_dup, (comm, child), MPI_Comm comm, MPI_Comm* child)
HEAR_CONSTRUCTOR(Comm_dup_with_info, (comm, info, child), MPI_Comm comm, MPI_Info info,
                 MPI_Comm* child)
HEAR_CONSTRUCTOR(Comm_create, (comm, group, child), MPI_Comm comm, MPI_Group group, MPI_Comm* child)
HEAR_CONSTRUCTOR(Comm_split, (comm, color, key, child), MPI_Comm comm, int color, int key,
                 MPI_Comm* child)
HEAR_CONSTRUCTOR(Comm_split_type, (comm, type, key, info, child), MPI_Comm comm, int type, int key,
                 MPI_Info info, MPI_Comm* child)
HEAR_CONSTRUCTOR(Intercomm_merge, (comm, high, child), MPI_Comm comm, int high, MPI_Comm* child)
HEAR_CONSTRUCTOR(Cart_create, (comm, axes, sizes, periods, reorder, child), MPI_Comm comm, int axes,
                 const int sizes[], const int periods[], int reorder, MPI_Comm* child)
HEAR_CONSTRUCTOR(Cart_sub, (comm, kept, child), MPI_Comm comm, const int kept[], MPI_Comm* child)
HEAR_CONSTRUCTOR(Graph_create, (comm, nodes, index, edges, reorder, child), MPI_Comm comm,
                 int nodes, const int index[], const int edges[], int reorder, MPI_Comm* child)
HEAR_CONSTRUCTOR(Dist_graph_create,
                 (comm, count, nodes, degrees, targets, weights, info, reorder, child),
                 MPI_Comm comm, int count, const int nodes[], const int degrees[],
                 const int targets[], const int weights[], MPI_Info info, int reorder,
                 MPI_Comm* child)
HEAR_CONSTRUCTOR(Dist_graph_create_adjacent,
                 (comm, in_count, sources, in_weights, out_count, targets, out_weights, info,
                  reorder, child),
                 MPI_Comm comm, int in_count, const int sources[], const int in_weights[],
                 int out_count, const int targets[], const int out_weights[], MPI_Info info,
                 int reorder, MPI_Comm* child)

#if HEAR_HAS_MPIX_Stream_comm_create
HEAR_WRAP(MPIX_Stream_comm_create, MPI_Comm comm, MPIX_Stream stream, MPI_Comm* child) {
  return with_child("MPIX_Stream_comm_create", comm, child,
                    [&] { return HEAR_NEXT(PMPIX_Stream_comm_create)(comm, stream, child); });
}
#endif

HEAR_WRAP(MPI_Comm_idup, MPI_Comm comm, MPI_Comm* child, MPI_Request* request) {
  return with_pending_duplicate("MPI_Comm_idup", comm, child, request,
                                [&] { return HEAR_REAL(Comm_idup)(comm, child, request); });
}

#if HEAR_HAS_MPI_Comm_idup_with_info
HEAR_WRAP(MPI_Comm_idup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm* child,
          MPI_Request* request) {
  return with_pending_duplicate("MPI_Comm_idup_with_info", comm, child, request, [&] {
    return HEAR_REAL(Comm_idup_with_info)(comm, info, child, request);
  });
}
#endif

HEAR_WRAP(MPI_Comm_create_group, MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* child) {
  const int status = HEAR_REAL(Comm_create_group)(comm, group, tag, child);
  const std::shared_ptr<Context> parent = parent_of(comm);
  if (status != MPI_SUCCESS || !parent || *child == MPI_COMM_NULL) return status;
  return guarded("MPI_Comm_create_group", comm,
                 [&] { adopt_from_members(*parent, *child, "group", tag); });
}

#if HEAR_HAS_MPIX_Comm_shrink
HEAR_WRAP(MPIX_Comm_shrink, MPI_Comm comm, MPI_Comm* child) {
  const int status = HEAR_NEXT(PMPIX_Comm_shrink)(comm, child);
  const std::shared_ptr<Context> parent = parent_of(comm);
  if (status != MPI_SUCCESS || !parent) return status;
  return guarded("MPIX_Comm_shrink", comm,
                 [&] { adopt_from_members(*parent, *child, "shrink", -2); });
}
#endif

// Only the leaders need agree on the tag, so it cannot enter the key.
HEAR_WRAP(MPI_Intercomm_create, MPI_Comm local, int leader, MPI_Comm bridge, int remote_leader,
          int tag, MPI_Comm* child) {
  const std::shared_ptr<Context> parent = parent_of(local);
  if (parent) {
    parent->await_duplicate();
    meet_first(local);
  }
  const int status = HEAR_REAL(Intercomm_create)(local, leader, bridge, remote_leader, tag, child);
  if (parent && !parent->session->is_world)
    return with_new_keys("MPI_Intercomm_create", "", parent->session, child, status);
  const std::shared_ptr<Context> world = find_context(MPI_COMM_WORLD);
  if (status != MPI_SUCCESS || !world) return status;
  return guarded("MPI_Intercomm_create", local,
                 [&] { adopt_from_members(*world, *child, "inter", -1); });
}

#if HEAR_HAS_MPI_Comm_create_from_group
HEAR_WRAP(MPI_Comm_create_from_group, MPI_Group group, const char* tag, MPI_Info info,
          MPI_Errhandler handler, MPI_Comm* child) {
  return with_new_keys("MPI_Comm_create_from_group", tag, session_of(group), child,
                       HEAR_REAL(Comm_create_from_group)(group, tag, info, handler, child));
}
#endif

#if HEAR_HAS_MPI_Intercomm_create_from_groups
HEAR_WRAP(MPI_Intercomm_create_from_groups, MPI_Group local, int leader, MPI_Group remote,
          int remote_leader, const char* tag, MPI_Info info, MPI_Errhandler handler,
          MPI_Comm* child) {
  return with_new_keys("MPI_Intercomm_create_from_groups", tag, session_of(local), child,
                       HEAR_REAL(Intercomm_create_from_groups)(local, leader, remote, remote_leader,
                                                               tag, info, handler, child));
}
#endif

HEAR_WRAP(MPI_Comm_free, MPI_Comm* comm) {
  return release(comm, HEAR_REAL(Comm_free));
}

HEAR_WRAP(MPI_Comm_disconnect, MPI_Comm* comm) {
  if (const auto context = comm != nullptr ? find_context(*comm) : nullptr) drain_sends(context);
  return release(comm, HEAR_REAL(Comm_disconnect));
}
