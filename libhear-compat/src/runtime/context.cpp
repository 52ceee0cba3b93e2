#include "runtime/context.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "base/job.hpp"

namespace hear::shim {
namespace {

std::optional<int> stated_largest_tag(MPI_Comm comm) {
  const int* value = nullptr;
  int found = 0;
  PMPI_Comm_get_attr(comm, MPI_TAG_UB, static_cast<void*>(&value), &found);
  return found != 0 ? std::optional(*value) : std::nullopt;
}

// Open MPI sets MPI_TAG_UB only on MPI_COMM_WORLD and on intracommunicators made from a group.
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

std::vector<int> ranks_within(MPI_Group group, MPI_Group within) {
  int size = 0;
  PMPI_Group_size(group, &size);
  std::vector<int> own(size);
  std::vector<int> translated(size);
  std::iota(own.begin(), own.end(), 0);
  check(PMPI_Group_translate_ranks(group, size, own.data(), within, translated.data()));
  return translated;
}

std::vector<int> members_in_group(MPI_Comm comm, MPI_Group within) {
  MPI_Group members = MPI_GROUP_NULL;
  HEAR_REAL(Comm_group)(comm, &members);
  std::vector<int> translated = ranks_within(members, within);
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

// Of an intercommunicator's groups, the one whose rank 0 is lower in the transport comes first.
Membership membership_of(MPI_Comm comm, const Membership& parent) {
  Membership found{parent.session, parent.transport, parent.private_comm};
  MPI_Group reachable = MPI_GROUP_NULL;
  HEAR_REAL(Comm_group)(parent.private_comm, &reachable);
  std::vector<int> ranks = members_in_group(comm, reachable);
  Geometry& geometry = found.geometry;
  geometry.local.size = static_cast<int>(ranks.size());
  PMPI_Comm_rank(comm, &geometry.rank);
  int is_inter = 0;
  PMPI_Comm_test_inter(comm, &is_inter);
  if (is_inter != 0) {
    MPI_Group group = MPI_GROUP_NULL;
    HEAR_REAL(Comm_remote_group)(comm, &group);
    const std::vector<int> remote = ranks_within(group, reachable);
    PMPI_Group_free(&group);
    const bool local_is_first = ranks.front() < remote.front();
    geometry.remote = {local_is_first ? geometry.local.size : 0, static_cast<int>(remote.size())};
    geometry.local.first = local_is_first ? 0 : geometry.remote.size;
    ranks.insert(local_is_first ? ranks.end() : ranks.begin(), remote.begin(), remote.end());
  }
  PMPI_Group_free(&reachable);
  if (std::ranges::find(ranks, MPI_UNDEFINED) == ranks.end())
    found.transport_ranks = std::make_shared<const std::vector<int>>(std::move(ranks));
  return found;
}

MPI_Comm make_private(MPI_Comm comm) {
  int is_inter = 0;
  PMPI_Comm_test_inter(comm, &is_inter);
  MPI_Comm made = MPI_COMM_NULL;
  check_raised(is_inter != 0 ? HEAR_REAL(Intercomm_merge)(comm, 0, &made)
                             : HEAR_REAL(Comm_split)(comm, 0, 0, &made));
  PMPI_Comm_set_errhandler(made, MPI_ERRORS_RETURN);
  return made;
}

// Ranks that were told different member lists get different keys, and so never share a pad.
Secret derive_for(const Secret& parent, Label kind, std::uint64_t index,
                  const std::vector<int>& members, int tag) {
  return parent.derive(kind, {tag, index, std::as_bytes(std::span(members))});
}

std::uint64_t id_from(const Secret& secret) {
  std::uint64_t id = 0;
  std::memcpy(&id, secret.derive("name in messages").bytes().data(), sizeof(id));
  return id;
}

struct Context::CommHolder {
  ~CommHolder() {
    if (free_comm) free_comm();
  }

  std::function<void()> free_comm;
};

Context::Context(MPI_Comm library_comm, Membership membership, const Secret& new_secret)
    : Membership(std::move(membership)),
      comm(library_comm),
      secret(new_secret),
      id(id_from(secret)),
      comm_holder_(std::make_shared<CommHolder>()) {}

// A request may outlive its communicator. The program's own handler cannot be called without one.
int Context::raise(const char* call, const Refusal& refusal) const {
  if (!is_freed_) return hand_to_error_handler(call, comm, refusal);
  if (errors_were_fatal_) report_refusal(call, MPI_ERRORS_ARE_FATAL, refusal);
  return refusal.error_class;
}

bool Context::errors_are_fatal() const {
  if (is_freed_ || comm == MPI_COMM_NULL) return errors_were_fatal_;
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  PMPI_Comm_get_errhandler(comm, &handler);
  const bool ends_job = is_fatal(handler);
  PMPI_Errhandler_free(&handler);
  return ends_job;
}

bool Context::leave_to_holders(std::function<void()> free_comm) {
  if (comm_holder_.use_count() <= 1) return false;
  comm_holder_->free_comm = std::move(free_comm);
  comm_holder_.reset();
  return true;
}

int Context::free_with(const std::function<int()>& free_comm) {
  errors_were_fatal_ = errors_are_fatal();
  const int result = free_comm();
  is_freed_ = result == MPI_SUCCESS;
  return result;
}

std::uint64_t Context::next_among(const std::vector<int>& members, int tag) {
  const std::lock_guard lock(mutex_);
  return creations_[{members, tag}]++;
}

std::shared_ptr<Context> make_child(const Context& parent, std::uint64_t index, MPI_Comm child) {
  Membership membership = membership_of(child, parent);
  if (!membership.transport_ranks)
    throw std::runtime_error("the library made a communicator with a rank that its parent lacks");
  const Secret secret = derive_for(parent.secret, "child", index, *membership.transport_ranks);
  return std::make_shared<Context>(child, std::move(membership), secret);
}

std::shared_ptr<Context> make_duplicate(Context& parent, MPI_Comm child) {
  return std::make_shared<Context>(child, Membership(parent),
                                   parent.secret.derive("duplicate", parent.next_child()));
}

}  // namespace hear::shim
