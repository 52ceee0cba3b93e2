// What the shim keeps for each communicator.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/real.hpp"
#include "hear/call.hpp"
#include "reduce/route.hpp"
#include "runtime/sessions.hpp"
#include "runtime/tasks.hpp"

namespace hear::shim {

// Ranks `first` to `first + size` of the private communicator.
struct Group {
  int first = 0;
  int size = 0;
};

struct Geometry {
  int rank = 0;  // in the local group
  Group local;
  Group remote;  // empty unless it is an intercommunicator

  bool is_inter() const { return remote.size > 0; }
  // Those whom the program addresses.
  Group peers() const { return is_inter() ? remote : local; }
};

class Context;
class Mailbox;
struct NodeSplit;

// An ordered series of collectives with its own key. Blocking calls use one channel of a context,
// and queued ones another, since ranks agree on the order within each but not between them.
struct Channel {
  Channel(Context& owner, MPI_Comm for_collectives, int message_tag);

  Context& context;
  MPI_Comm collectives;
  int tag;  // of sealed messages, on the private communicator
  Secret secret;
  Communicator keys;
  std::uint64_t broadcasts = 0;
  std::shared_ptr<NodeSplit> nodes;
};

// A new intracommunicator of all the ranks of `comm`, both groups included. It copies no attribute.
MPI_Comm make_private(MPI_Comm comm);

// The members of `comm`, as ranks of `within`; MPI_UNDEFINED for those that are not in it.
std::vector<int> members_of(MPI_Comm comm, MPI_Comm within);
std::vector<int> members_in_group(MPI_Comm comm, MPI_Group within);

// The secret of the communicator with these members, made by the `index`th creation of this kind
// and tag.
Secret derive_for(const Secret& parent, Label kind, std::uint64_t index,
                  const std::vector<int>& members, int tag = 0);

// What the standard asks of every library.
inline constexpr int kLargestTagEverywhere = 32767;
// The library's. The first call must name one of the program's communicators.
int largest_tag(MPI_Comm comm);

class Context : public std::enable_shared_from_this<Context> {
 public:
  // Takes over `private_comm`. `user` carries the blocking collectives.
  Context(MPI_Comm user, MPI_Comm private_comm, const Secret& new_secret,
          std::shared_ptr<Session> owner);
  // For a duplicate whose private communicator is still being made.
  Context(MPI_Comm user, std::shared_future<MPI_Comm> private_comm, const Geometry& same,
          const Secret& new_secret, std::shared_ptr<Session> owner);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  MPI_Comm private_comm() const { return private_comm_.get(); }
  Channel& direct();
  Channel& queued();  // only inside a task
  const std::shared_ptr<const Route>& route(const RouteKey& key);

  // Counts the creations that all ranks take part in.
  std::uint64_t next_child();
  // Counts those that only the members do.
  std::uint64_t next_among(const std::vector<int>& members, int tag);

  // Open MPI runs MPI_Comm_idup as a series of nonblocking collectives on the parent, and starts
  // each whenever some thread makes progress. With helper threads about, ranks would order them
  // differently among any others. So `direct` and `next_child` first wait for the duplicate.
  void note_duplicate(const std::shared_future<MPI_Comm>& finished);
  void await_duplicate() const;
  // The same on all ranks, unlike whether the duplicate is still pending.
  bool was_duplicated() const { return duplicate_.valid(); }

  const Geometry geometry;
  const Secret secret;
  const std::shared_ptr<Session> session;
  const std::shared_ptr<TaskQueue> queue = std::make_shared<TaskQueue>();
  std::shared_ptr<Mailbox> mailbox;         // under the messages' lock
  std::shared_ptr<SendBuffer> send_buffer;  // the same; null until the program attaches one
  // Its ranks got their keys at different times, so only reductions can count on them.
  bool keyed_late = false;
  std::atomic<int> number_in_recording = -1;  // negative until HEAR_RECORD has seen it in use

 private:
  MPI_Comm user_;
  std::shared_future<MPI_Comm> private_comm_;
  std::shared_future<MPI_Comm> duplicate_;  // the latest
  std::optional<Channel> direct_;
  std::optional<Channel> queued_;
  std::array<std::shared_ptr<const Route>, 8> routes_;
  std::size_t next_route_ = 0;
  std::atomic<std::uint64_t> children_ = 0;
  std::mutex mutex_;
  std::map<std::pair<std::vector<int>, int>, std::uint64_t> creations_;
};

// The context of a child that all ranks of `parent` helped to make, as its `index`th.
std::shared_ptr<Context> make_child(const Context& parent, std::uint64_t index, MPI_Comm child);

}  // namespace hear::shim
