// Threads may make intercommunicators of the same ranks in any order, so no count can tell them
// apart. Instead each leader draws a nonce. The leaders swap theirs, in sealed messages that are
// matched as the call's own arguments are, and each passes both down a tree of its group.
#include "message/intercommunicator.hpp"

#include <array>
#include <span>

#include "message/messages.hpp"

namespace hear::shim {
namespace {

using Nonce = std::array<std::byte, 16>;

struct Path {
  std::shared_ptr<Context> context;
  std::int64_t tag;

  void send(int member, std::span<std::byte> data) const {
    require(*start_send(context, {member, tag, Stream::constructors}, Layout(data)));
  }
  void receive(int member, std::span<std::byte> data) const {
    require(*start_receive(context, {member, tag, Stream::constructors}, Layout(data), true));
  }
  static void require(const Operation& operation) {
    if (const int error = operation.wait().error; error != MPI_SUCCESS) throw Refusal{error};
  }
};

}  // namespace

std::shared_ptr<Context> key_intercommunicator(MPI_Comm made, const std::shared_ptr<Context>& world,
                                               const std::shared_ptr<Context>& local,
                                               const Leaders& leaders) {
  Membership membership = membership_of(made, *world);
  if (!membership.transport_ranks) return nullptr;
  const std::vector<int>& world_ranks = *membership.transport_ranks;
  const auto& [rank, group, remote_group] = membership.geometry;
  std::array<Nonce, 2> nonces{};  // in the order of the groups
  const int own = group.first == 0 ? 0 : 1;

  if (rank == leaders.local) {
    random_bytes(nonces[own]);
    if (!leaders.bridge)
      throw Refusal{MPI_ERR_COMM, "the peer communicator reaches another job, and so has no keys"};
    const Path across{leaders.bridge, leaders.tag};
    const int remote_leader = leaders.bridge->geometry.peers().first + leaders.remote;
    across.send(remote_leader, nonces[own]);
    across.receive(remote_leader, nonces[1 - own]);
  }

  constexpr std::int64_t kTreeTag = std::int64_t{1} << 32;  // beyond the program's
  // A group whose communicator descends from another job's has only the world's keys.
  const Path down{local ? local : world, kTreeTag};
  const auto member_at = [&, group = group](std::int64_t place) {
    const int in_group = static_cast<int>((place + leaders.local) % group.size);
    return local ? in_group : world_ranks[group.first + in_group];
  };
  const std::span both = std::as_writable_bytes(std::span(nonces));
  const int place = (rank - leaders.local + group.size) % group.size;
  if (place > 0) down.receive(member_at((place - 1) / 2), both);
  for (const std::int64_t child : {2 * std::int64_t{place} + 1, 2 * std::int64_t{place} + 2}) {
    if (child < group.size) down.send(member_at(child), both);
  }
  const Secret secret = world->secret.derive(
      "inter", {std::span<const std::byte>(both), std::as_bytes(std::span(world_ranks))});
  return std::make_shared<Context>(made, std::move(membership), secret);
}

}  // namespace hear::shim
