#include "collective/node_split.hpp"

#include "base/failure.hpp"
#include "base/options.hpp"

namespace hear::shim {

NodeSplit::NodeSplit(Channel& channel) {
  if (!options().trust_node) return;
  check(HEAR_REAL(Comm_split_type)(channel.collectives, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                                   &node));
  PMPI_Comm_rank(node, &rank);
  PMPI_Comm_size(node, &size);
}

NodeSplit::~NodeSplit() {
  if (node != MPI_COMM_NULL) HEAR_REAL(Comm_free)(&node);
}

NodeSplit& nodes_of(Channel& channel) {
  if (!channel.nodes) channel.nodes = std::make_shared<NodeSplit>(channel);
  return *channel.nodes;
}

}  // namespace hear::shim
