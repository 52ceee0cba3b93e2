#include "runtime/context.hpp"

#include <unistd.h>

#include <chrono>
#include <span>
#include <utility>

#include "base/failure.hpp"
#include "base/job.hpp"
#include "base/options.hpp"

namespace hear::shim {
namespace {

Geometry geometry_of(MPI_Comm user, MPI_Comm private_comm) {
  Geometry geometry;
  int private_rank = 0;
  int private_size = 0;
  PMPI_Comm_rank(user, &geometry.rank);
  PMPI_Comm_size(user, &geometry.local.size);
  PMPI_Comm_rank(private_comm, &private_rank);
  PMPI_Comm_size(private_comm, &private_size);
  geometry.local.first = private_rank - geometry.rank;
  geometry.remote = {geometry.local.first == 0 ? geometry.local.size : 0,
                     private_size - geometry.local.size};
  return geometry;
}

std::shared_future<MPI_Comm> ready(MPI_Comm comm) {
  std::promise<MPI_Comm> promise;
  promise.set_value(comm);
  return promise.get_future();
}

}  // namespace

// The groups of an intercommunicator are numbered as one here, so their rank streams differ.
Channel::Channel(Context& owner, MPI_Comm for_collectives, int message_tag)
    : context(owner),
      collectives(for_collectives),
      tag(message_tag),
      secret(owner.secret.derive("channel", message_tag)),
      keys(secret, owner.geometry.local.first + owner.geometry.rank,
           owner.geometry.local.size + owner.geometry.remote.size, options().key_bits) {}

MPI_Comm make_private(MPI_Comm comm) {
  int is_inter = 0;
  PMPI_Comm_test_inter(comm, &is_inter);
  MPI_Comm made = MPI_COMM_NULL;
  check(is_inter != 0 ? HEAR_REAL(Intercomm_merge)(comm, 0, &made)
                      : HEAR_REAL(Comm_split)(comm, 0, 0, &made));
  PMPI_Comm_set_errhandler(made, MPI_ERRORS_RETURN);
  return made;
}

namespace {

std::optional<int> stated_largest_tag(MPI_Comm comm) {
  const int* value = nullptr;
  int found = 0;
  PMPI_Comm_get_attr(comm, MPI_TAG_UB, static_cast<void*>(&value), &found);
  return found != 0 ? std::optional(*value) : std::nullopt;
}

// Open MPI states it only for MPI_COMM_WORLD, and for an intracommunicator made from a group.
int find_largest_tag(MPI_Comm comm) {
  std::optional<int> largest = stated_largest_tag(world_is_open() ? MPI_COMM_WORLD : comm);
#if HEAR_HAS_MPI_Comm_create_from_group
  if (!largest) {
    int rank = 0;
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group own = MPI_GROUP_NULL;
    MPI_Comm alone = MPI_COMM_NULL;
    PMPI_Comm_rank(comm, &rank);
    check(HEAR_REAL(Comm_group)(comm, &all));
    check(HEAR_REAL(Group_incl)(all, 1, &rank, &own));
    const std::string unique = "hear " + host_name() + " " + std::to_string(getpid());
    check(HEAR_REAL(Comm_create_from_group)(own, unique.c_str(), MPI_INFO_NULL, MPI_ERRORS_RETURN,
                                            &alone));
    largest = stated_largest_tag(alone);
    HEAR_REAL(Comm_free)(&alone);
    PMPI_Group_free(&own);
    PMPI_Group_free(&all);
  }
#endif
  return largest.value_or(kLargestTagEverywhere);
}

}  // namespace

int largest_tag(MPI_Comm comm) {
  static const int kLargest = find_largest_tag(comm);
  return kLargest;
}

std::vector<int> members_in_group(MPI_Comm comm, MPI_Group within) {
  MPI_Group members = MPI_GROUP_NULL;
  int size = 0;
  PMPI_Comm_size(comm, &size);
  HEAR_REAL(Comm_group)(comm, &members);
  std::vector<int> own(size);
  std::vector<int> translated(size);
  for (int rank = 0; rank < size; ++rank) own[rank] = rank;
  check(PMPI_Group_translate_ranks(members, size, own.data(), within, translated.data()));
  PMPI_Group_free(&members);
  return translated;
}

std::vector<int> members_of(MPI_Comm comm, MPI_Comm within) {
  MPI_Group all = MPI_GROUP_NULL;
  HEAR_REAL(Comm_group)(within, &all);
  std::vector<int> members = members_in_group(comm, all);
  PMPI_Group_free(&all);
  return members;
}

// Ranks that were told different member lists get different keys, and so never share a pad.
Secret derive_for(const Secret& parent, Label kind, std::uint64_t index,
                  const std::vector<int>& members, int tag) {
  return parent.derive(kind, {tag, index, std::as_bytes(std::span(members))});
}

Context::Context(MPI_Comm user, MPI_Comm private_comm, const Secret& new_secret,
                 std::shared_ptr<Session> owner)
    : Context(user, ready(private_comm), geometry_of(user, private_comm), new_secret,
              std::move(owner)) {}

Context::Context(MPI_Comm user, std::shared_future<MPI_Comm> private_comm, const Geometry& same,
                 const Secret& new_secret, std::shared_ptr<Session> owner)
    : geometry(same),
      secret(new_secret),
      session(std::move(owner)),
      user_(user),
      private_comm_(std::move(private_comm)) {}

Context::~Context() {
  mailbox.reset();
  MPI_Comm comm = private_comm();
  HEAR_REAL(Comm_free)(&comm);
}

Channel& Context::direct() {
  await_duplicate();
  return direct_ ? *direct_ : direct_.emplace(*this, user_, 0);
}

Channel& Context::queued() {
  return queued_ ? *queued_ : queued_.emplace(*this, private_comm(), 1);
}

const std::shared_ptr<const Route>& Context::route(const RouteKey& key) {
  for (const auto& known : routes_) {
    if (known && known->key == key) return known;
  }
  // A lone rank sends nothing, and no switch reduces across an intercommunicator.
  const bool only_sealed = geometry.local.size == 1 || geometry.remote.size > 0;
  auto made = std::make_shared<const Route>(key, geometry.local.size, only_sealed);
  return routes_[next_route_++ % routes_.size()] = std::move(made);
}

std::uint64_t Context::next_child() {
  await_duplicate();
  return children_++;
}

void Context::note_duplicate([[maybe_unused]] const std::shared_future<MPI_Comm>& finished) {
#if defined(OPEN_MPI)
  duplicate_ = finished;
#endif
}

void Context::await_duplicate() const {
  if (!duplicate_.valid()) return;
  if (duplicate_.wait_for(std::chrono::seconds(30)) == std::future_status::timeout) {
    say("warning: a call waits until all ranks have started the MPI_Comm_idup before it on the "
        "same communicator");
  }
  duplicate_.wait();
}

std::uint64_t Context::next_among(const std::vector<int>& members, int tag) {
  const std::lock_guard lock(mutex_);
  return creations_[{members, tag}]++;
}

std::shared_ptr<Context> make_child(const Context& parent, std::uint64_t index, MPI_Comm child) {
  MPI_Comm private_comm = make_private(child);
  return std::make_shared<Context>(
      child, private_comm,
      derive_for(parent.secret, "child", index, members_of(private_comm, parent.private_comm())),
      parent.session);
}

}  // namespace hear::shim
