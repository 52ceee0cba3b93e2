// The model's communicator for each of the program's, and the hosts that the program sees.
#include <cstdio>
#include <numeric>

#include "interception.hpp"
#include "launch.hpp"

namespace hear::sim::smpi {
namespace {

// The communicators that have the same ranks in the same order. SMPI gives each rank a handle of
// its own, but all of them make these communicators in one order.
struct CongruentCommunicators {
  std::vector<std::uint32_t> communicators;
  std::vector<std::size_t> made;  // by member
};

std::vector<std::uint32_t> world_ranks_of(MPI_Comm comm) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  const int size = place_in(comm).members;
  PMPI_Comm_group(comm, &group);
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  std::vector<int> members(size);
  std::vector<int> ranks(size);
  std::iota(members.begin(), members.end(), 0);
  PMPI_Group_translate_ranks(group, size, members.data(), world, ranks.data());
  PMPI_Group_free(&group);
  PMPI_Group_free(&world);
  return {ranks.begin(), ranks.end()};
}

Member add_to_model(MPI_Comm comm) {
  static auto& by_ranks = *new std::map<std::vector<std::uint32_t>, CongruentCommunicators>;
  Job& job = Job::current();
  const int number = place_in(comm).member;
  const std::vector<std::uint32_t> ranks = world_ranks_of(comm);
  CongruentCommunicators& congruent = by_ranks[ranks];
  congruent.made.resize(ranks.size());
  const std::size_t place = congruent.made[number]++;
  if (place == congruent.communicators.size())
    congruent.communicators.push_back(job.run.add_communicator(ranks));
  return job.own().communicators[comm] = {congruent.communicators[place],
                                          static_cast<std::uint32_t>(number)};
}

int make(const char* function, const MPI_Comm* made, auto smpi_call) {
  const int error = while_blocked_in({function}, smpi_call);
  if (error == MPI_SUCCESS && *made != MPI_COMM_NULL) {
    const Unmeasured unmeasured;
    add_to_model(*made);
  }
  return error;
}

void forget(const MPI_Comm* comm) {
  Job& job = Job::current();
  if (comm == nullptr) return;
  if (const auto entry = job.own().communicators.extract(*comm))
    job.run.free_communicator(entry.mapped().communicator);
}

int own_host() {
  return static_cast<int>(Job::current().run.model().placement().host_of(Job::rank()));
}

}  // namespace

// A communicator that none of the functions below made is added to the model at its first
// reduction.
Member member_of(MPI_Comm comm) {
  if (comm == MPI_COMM_WORLD) return {0, Job::rank()};
  const std::map<MPI_Comm, Member>& known = Job::current().own().communicators;
  const auto found = known.find(comm);
  return found != known.end() ? found->second : add_to_model(comm);
}

}  // namespace hear::sim::smpi

using namespace hear::sim::smpi;

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* newcomm) {
  return make("MPI_Comm_dup", newcomm, [&] { return SMPI_OWN(MPI_Comm_dup)(comm, newcomm); });
}

int MPI_Comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm) {
  return make("MPI_Comm_dup_with_info", newcomm,
              [&] { return SMPI_OWN(MPI_Comm_dup_with_info)(comm, info, newcomm); });
}

int MPI_Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm* newcomm) {
  return make("MPI_Comm_create", newcomm,
              [&] { return SMPI_OWN(MPI_Comm_create)(comm, group, newcomm); });
}

int MPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* comm_out) {
  return make("MPI_Comm_create_group", comm_out,
              [&] { return SMPI_OWN(MPI_Comm_create_group)(comm, group, tag, comm_out); });
}

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm* comm_out) {
  return make("MPI_Comm_split", comm_out,
              [&] { return SMPI_OWN(MPI_Comm_split)(comm, color, key, comm_out); });
}

int MPI_Cart_create(MPI_Comm comm_old, int ndims, const int* dims, const int* periods, int reorder,
                    MPI_Comm* comm_cart) {
  return make("MPI_Cart_create", comm_cart, [&] {
    return SMPI_OWN(MPI_Cart_create)(comm_old, ndims, dims, periods, reorder, comm_cart);
  });
}

int MPI_Cart_sub(MPI_Comm comm, const int* remain_dims, MPI_Comm* comm_new) {
  return make("MPI_Cart_sub", comm_new,
              [&] { return SMPI_OWN(MPI_Cart_sub)(comm, remain_dims, comm_new); });
}

int MPI_Comm_free(MPI_Comm* comm) {
  forget(comm);
  return SMPI_OWN(MPI_Comm_free)(comm);
}

int MPI_Comm_disconnect(MPI_Comm* comm) {
  forget(comm);
  return SMPI_OWN(MPI_Comm_disconnect)(comm);
}

// To SimGrid each rank has a host to itself, so these two answer from the scenario.

int MPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info /*info*/,
                        MPI_Comm* newcomm) {
  return MPI_Comm_split(comm, split_type == MPI_COMM_TYPE_SHARED ? own_host() : MPI_UNDEFINED, key,
                        newcomm);
}

int MPI_Get_processor_name(char* name, int* resultlen) {
  *resultlen = std::snprintf(name, MPI_MAX_PROCESSOR_NAME, "host%d", own_host());
  return MPI_SUCCESS;
}

// SMPI's Fortran binding does not call MPI_Comm_free.
HEAR_EXPORT void mpi_comm_free_(int* comm, int* error) {
  MPI_Comm handle = PMPI_Comm_f2c(*comm);
  forget(&handle);
  SMPI_OWN(mpi_comm_free_)(comm, error);
}
