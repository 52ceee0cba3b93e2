#include "collective/node_split.hpp"

#include "base/failure.hpp"

namespace hear::shim {

NodeSplit::NodeSplit(Context& context) {
  context.call_order.wait_until_idle();
  check_raised(
      HEAR_REAL(Comm_split_type)(context.comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
  PMPI_Comm_set_errhandler(node, MPI_ERRORS_RETURN);
  PMPI_Comm_rank(node, &rank);
  PMPI_Comm_size(node, &size);
}

NodeSplit::~NodeSplit() {
  HEAR_REAL(Comm_free)(&node);
}

NodeSplit& nodes_of(Context& context) {
  std::shared_ptr<NodeSplit>& nodes = state_of(context).nodes;
  if (!nodes) nodes = std::make_shared<NodeSplit>(context);
  return *nodes;
}

}  // namespace hear::shim
