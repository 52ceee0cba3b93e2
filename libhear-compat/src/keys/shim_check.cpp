#include "keys/shim_check.hpp"

#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "base/failure.hpp"
#include "base/options.hpp"
#include "base/settings.hpp"
#include "hear/error.hpp"
#include "keys/key_edge.hpp"

namespace hear::shim {
namespace {

// The ranks with which this one exchanges a message. The relation is symmetric and connects all
// ranks, so if some ranks lack the shim, one of them has a neighbour that has it. An
// intracommunicator uses the edges of the key exchange's tree. On an intercommunicator, each rank
// is a neighbour of the other group's rank 0.
std::vector<int> neighbours_in(MPI_Comm comm) {
  int rank = 0;
  int size = 0;
  int is_inter = 0;
  PMPI_Comm_rank(comm, &rank);
  PMPI_Comm_size(comm, &size);
  PMPI_Comm_test_inter(comm, &is_inter);
  std::vector<int> neighbours;
  if (is_inter != 0) {
    int remote_size = 0;
    PMPI_Comm_remote_size(comm, &remote_size);
    for (int remote = 0; remote < remote_size; ++remote) {
      if (rank == 0 || remote == 0) neighbours.push_back(remote);
    }
    return neighbours;
  }
  neighbours = children_in_key_tree(rank, size);
  if (rank > 0) neighbours.insert(neighbours.begin(), parent_in_key_tree(rank));
  return neighbours;
}

}  // namespace

// A rank without the shim may be in any collective by now, so the check uses point-to-point
// messages. They are empty, so they overwrite nothing if such a rank receives one.
void require_shim_on_all_ranks(MPI_Comm comm) {
  const std::vector<int> neighbours = neighbours_in(comm);
  const int tag = kLargestTagEverywhere;
  std::vector<MPI_Request> answers(neighbours.size());
  std::vector<MPI_Request> greetings(neighbours.size());
  for (std::size_t i = 0; i < neighbours.size(); ++i) {
    check(HEAR_REAL(Irecv)(nullptr, 0, MPI_BYTE, neighbours[i], tag, comm, &answers[i]));
    check(HEAR_REAL(Isend)(nullptr, 0, MPI_BYTE, neighbours[i], tag, comm, &greetings[i]));
  }
  // The timeout counts sleeps, because a clock would also run while the job is suspended.
  constexpr std::chrono::microseconds kNap(500);
  auto naps_left = options().start_timeout / kNap;
  for (std::size_t i = 0; i < neighbours.size();) {
    int answered = 0;
    check(HEAR_REAL(Test)(&answers[i], &answered, MPI_STATUS_IGNORE));
    if (answered != 0) {
      ++i;
    } else if (naps_left-- > 0) {
      std::this_thread::sleep_for(kNap);
    } else {
      refuse(
          "rank " + std::to_string(neighbours[i]) + " did not answer in " +
          std::to_string(options().start_timeout.count()) +
          " s, so it runs without the shim or with an older build. Check that LD_PRELOAD reaches "
          "every rank, and that every node has this libhear.so at that path; if the job is only "
          "slow to start, raise " +
          kStartTimeoutSetting.name);
    }
  }
  for (MPI_Request& greeting : greetings) check(HEAR_REAL(Wait)(&greeting, MPI_STATUS_IGNORE));
}

}  // namespace hear::shim
