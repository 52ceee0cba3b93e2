// HEAR_TRUST=node: the ranks with which this one may share plaintext, and what is kept for that.
#pragma once

#include <memory>

#include "collective/call.hpp"

namespace hear::shim {

struct Shares;

// The order of the library's collectives on `node` is kept by the context's `call_order`.
struct NodeSplit {
  explicit NodeSplit(Context& context);
  ~NodeSplit();
  NodeSplit(const NodeSplit&) = delete;
  NodeSplit& operator=(const NodeSplit&) = delete;

  MPI_Comm node = MPI_COMM_NULL;  // it returns its errors
  int rank = 0;
  int size = 1;
  // Made at the first blocking allreduce and the first blocking all-gather.
  std::shared_ptr<Shares> shares;
  std::shared_ptr<Gatherer> gatherer;
};

// The first time, this is collective and blocks.
NodeSplit& nodes_of(Context& context);

}  // namespace hear::shim
