// What the shim keeps for each communicator, window and file.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/failure.hpp"
#include "hear/secret.hpp"
#include "runtime/call_order.hpp"
#include "runtime/sessions.hpp"

namespace hear::shim {

// A context numbers its members from 0, both groups of an intercommunicator in one series. A group
// is members `first` to `first + size`.
struct Group {
  int first = 0;
  int size = 0;
};

struct Geometry {
  int rank = 0;  // in the local group
  Group local;
  Group remote;  // empty unless it is an intercommunicator

  bool is_inter() const { return remote.size > 0; }
  // The group that the program's rank arguments refer to.
  Group peers() const { return is_inter() ? remote : local; }
  int own_member() const { return local.first + rank; }
  int members() const { return local.size + remote.size; }
};

class SendBuffer;
class Transport;
struct CollectiveState;

// Who belongs to a context, and how they are reached.
struct Membership {
  std::shared_ptr<Session> session;
  std::shared_ptr<Transport> transport;
  // The transport's communicator. Its errors are returned and not raised, so it also serves for
  // checking datatypes.
  MPI_Comm private_comm = MPI_COMM_NULL;
  Geometry geometry;
  std::shared_ptr<const std::vector<int>> transport_ranks;  // of each member
};

// The membership of `comm`, on the transport of `parent`. Its `transport_ranks` are null if the
// transport does not reach all of them. It sends no message.
Membership membership_of(MPI_Comm comm, const Membership& parent);

// The ranks in `within` of the members of `group`, or of the local group of `comm`; MPI_UNDEFINED
// for those that are not in it.
std::vector<int> ranks_within(MPI_Group group, MPI_Group within);
std::vector<int> members_in_group(MPI_Comm comm, MPI_Group within);
std::vector<int> members_of(MPI_Comm comm, MPI_Comm within);

// A new intracommunicator of all the ranks of `comm`, both groups included, which returns its
// errors and has no attribute. Collective. The library calls the error handler of `comm`.
MPI_Comm make_private(MPI_Comm comm);

// The secret of the communicator with these members, made by the `index`th creation of this kind
// and tag.
Secret derive_for(const Secret& parent, Label kind, std::uint64_t index,
                  const std::vector<int>& members, int tag = 0);

// A public id for the context or transport with this secret. It reveals nothing about the keys.
std::uint64_t id_from(const Secret& secret);

// The library's largest tag. The first call must name one of the program's communicators.
int largest_tag(MPI_Comm comm);

class Context final : public Membership,
                      public ErrorTarget,
                      public std::enable_shared_from_this<Context> {
 public:
  // `library_comm` has the same members, or is MPI_COMM_NULL if the context is for messages alone.
  Context(MPI_Comm library_comm, Membership membership, const Secret& new_secret);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  int raise(const char* call, const Refusal& refusal) const override;
  bool errors_are_fatal() const;  // true also if there is no communicator to ask

  // Numbers the children that all ranks of this communicator help to create.
  std::uint64_t next_child() { return children_++; }
  // Numbers the children that only their own members create, as with MPI_Comm_create_group.
  std::uint64_t next_among(const std::vector<int>& members, int tag);
  // Numbers the collective operations, in the order in which the program calls them. The libraries
  // let ranks differ in the order of a blocking and a nonblocking one, so the two are counted
  // apart.
  std::uint64_t next_operation(bool is_blocking = true) {
    return 2 * operations_[is_blocking ? 1 : 0]++ + (is_blocking ? 1 : 0);
  }

  // Keeps the library's communicator for an operation that will call the library on it later, even
  // if the program frees it meanwhile.
  std::shared_ptr<const void> hold_comm() const { return comm_holder_; }
  // If a result of `hold_comm` is still alive, returns true, and the last holder will call
  // `free_comm`.
  bool leave_to_holders(std::function<void()> free_comm);
  // Returns `free_comm()`, after which errors can no longer go to the communicator's handler.
  int free_with(const std::function<int()>& free_comm);

  MPI_Comm const comm;
  const Secret secret;
  const std::uint64_t id;                        // identifies the context in messages
  CallOrder call_order;                          // of the collectives on `comm`
  std::shared_ptr<CollectiveState> collectives;  // null until the first
  std::shared_ptr<SendBuffer> send_buffer;       // null until the program attaches one
  // True if the communicator got its keys only at its first reduction, because it reaches another
  // job. The shim then encrypts only its reductions.
  bool keyed_late = false;
  std::atomic<std::size_t> long_sends = 0;    // sends with a body that have not ended
  std::atomic<int> number_in_recording = -1;  // negative until HEAR_RECORD has seen it in use

 private:
  struct CommHolder;

  std::shared_ptr<CommHolder> comm_holder_;
  std::atomic<bool> is_freed_ = false;
  // Whether the handler was fatal when `comm` was freed.
  std::atomic<bool> errors_were_fatal_ = true;
  std::atomic<std::uint64_t> children_ = 0;
  std::array<std::atomic<std::uint64_t>, 2> operations_{};
  std::mutex mutex_;
  std::map<std::pair<std::vector<int>, int>, std::uint64_t> creations_;
};

// The context of a communicator that all ranks of `parent` helped to make, as its `index`th.
std::shared_ptr<Context> make_child(const Context& parent, std::uint64_t index, MPI_Comm child);
// A context with the parent's members and a secret of its own, made without a call to the library.
// Windows, files and persistent collectives have one. All ranks must make a parent's children in
// the same order.
std::shared_ptr<Context> make_duplicate(Context& parent, MPI_Comm child = MPI_COMM_NULL);

}  // namespace hear::shim
