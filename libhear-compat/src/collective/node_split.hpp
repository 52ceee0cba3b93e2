// The ranks with which a rank of a channel may share plaintext, and what is kept for that.
#pragma once

#include <memory>

#include "runtime/context.hpp"

namespace hear::shim {

class Gatherer;
struct Shares;

struct NodeSplit {
  explicit NodeSplit(Channel& channel);
  ~NodeSplit();
  NodeSplit(const NodeSplit&) = delete;
  NodeSplit& operator=(const NodeSplit&) = delete;

  MPI_Comm node = MPI_COMM_NULL;  // null without HEAR_TRUST=node: each rank is then on its own
  int rank = 0;
  int size = 1;
  // Made at the first allreduce and the first all-gather.
  std::shared_ptr<Shares> shares;
  std::shared_ptr<Gatherer> gatherer;
};

// Collective the first time.
NodeSplit& nodes_of(Channel& channel);

}  // namespace hear::shim
