// Carries the messages of each KeyEdge over MPI.
#include "keys/key_exchange.hpp"

#include "base/failure.hpp"
#include "base/options.hpp"

namespace hear::shim {
namespace {

constexpr int kTag = 100;

void exchange_greetings(KeyEdge& edge, int peer, MPI_Comm comm) {
  const Greeting own = edge.greeting();  // a copy, so that the library cannot reach the edge's
  Greeting theirs;
  check(HEAR_REAL(Sendrecv)(&own, sizeof(own), MPI_BYTE, peer, kTag, &theirs, sizeof(theirs),
                            MPI_BYTE, peer, kTag, comm, MPI_STATUS_IGNORE));
  edge.meet(theirs);
}

Handover receive_from_parent(int rank, int ranks, MPI_Comm comm, const Binding& binding) {
  const int parent = parent_in_key_tree(rank);
  KeyEdge edge(options(), binding, rank, parent, ranks);
  exchange_greetings(edge, parent, comm);
  SealedHandover sealed{};
  check(HEAR_REAL(Recv)(sealed.data(), sizeof(sealed), MPI_BYTE, parent, kTag, comm,
                        MPI_STATUS_IGNORE));
  return edge.open(sealed);
}

}  // namespace

Secret exchange_keys(MPI_Comm comm, const Binding& binding) {
  int rank = 0;
  int ranks = 0;
  PMPI_Comm_rank(comm, &rank);
  PMPI_Comm_size(comm, &ranks);
  const Handover handover =
      rank == 0 ? Handover(options()) : receive_from_parent(rank, ranks, comm, binding);
  for (const int child : children_in_key_tree(rank, ranks)) {
    KeyEdge edge(options(), binding, rank, child, ranks);
    exchange_greetings(edge, child, comm);
    const SealedHandover sealed = edge.seal(handover);
    check(HEAR_REAL(Send)(sealed.data(), sizeof(sealed), MPI_BYTE, child, kTag, comm));
  }
  // No rank goes on while another may still fail.
  check(HEAR_REAL(Barrier)(comm));
  return handover.secret();
}

}  // namespace hear::shim
