// HEAR_TRUST=node: an allreduce is reduced in the clear inside each node, so that a rank encrypts
// only its share of the node's total, for the ranks that hold the same share on the other nodes.
#include "buffer.hpp"
#include "failure.hpp"
#include "reduction.hpp"
#include "report.hpp"

namespace hear::shim {

struct NodeSplit {
  explicit NodeSplit(Channel& channel) {
    check(HEAR_REAL(Comm_split_type)(channel.collectives, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                                     &node));
    PMPI_Comm_rank(node, &rank);
    PMPI_Comm_size(node, &size);
    int extremes[] = {size, -size};
    check(HEAR_REAL(Allreduce)(MPI_IN_PLACE, extremes, 2, MPI_INT, MPI_MIN, channel.collectives));
    shares = extremes[0];
    any_company = extremes[1] < -1;
    if (size == channel.context.geometry.local.size) return;
    MPI_Comm comm = MPI_COMM_NULL;
    check(
        HEAR_REAL(Comm_split)(channel.collectives, rank < shares ? rank : MPI_UNDEFINED, 0, &comm));
    if (comm == MPI_COMM_NULL) return;
    across = std::make_unique<Context>(
        comm, comm, derive_for(channel.secret, "share", 0, members_of(comm, channel.collectives)));
  }
  ~NodeSplit() { HEAR_REAL(Comm_free)(&node); }
  NodeSplit(const NodeSplit&) = delete;
  NodeSplit& operator=(const NodeSplit&) = delete;

  MPI_Comm node = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;
  int shares = 0;  // the ranks of the smallest node
  bool any_company = false;
  std::unique_ptr<Context> across;  // null on a single node, and on ranks without a share
};

bool run_node_first(Channel& channel, const Route& route, const Reduction& reduction) {
  // The libraries' narrow sums cannot be trusted, and their float sums would spoil an exact one.
  // A node's total may exceed the range to which `fixed` and `hfp-log` hold each rank's values.
  const std::string_view scheme = route.scheme->plan().scheme;
  const std::size_t bytes = info(route.scheme->request().dtype).bytes;
  if (reduction.collective != Collective::allreduce || bytes < 4 ||
      is_logical(route.scheme->request().op) || scheme == "exact" || scheme == "fixed" ||
      scheme == "hfp-log") {
    return false;
  }
  if (!channel.nodes) channel.nodes = std::make_shared<NodeSplit>(channel);
  const NodeSplit& nodes = *channel.nodes;
  if (!nodes.any_company) return false;
  count_node_local(reduction.count * bytes);

  const std::size_t step = std::min<std::size_t>(route.block_elements * nodes.shares, INT32_MAX);
  const Buffer share(ceil_div(std::min(step, reduction.count), nodes.shares) * bytes);
  std::vector<int> counts(nodes.size);
  std::vector<int> starts(nodes.size);
  for (std::size_t first = 0; first < reduction.count; first += step) {
    const std::size_t count = std::min(step, reduction.count - first);
    for (int i = 0; i < nodes.shares; ++i) {
      starts[i] = static_cast<int>(i * count / nodes.shares);
      counts[i] = static_cast<int>((i + 1) * count / nodes.shares) - starts[i];
    }
    check(HEAR_REAL(Reduce_scatter)(reduction.input + first * bytes, share.data(), counts.data(),
                                    reduction.type, reduction.op, nodes.node));
    if (nodes.across && counts[nodes.rank] > 0) {
      const Reduction part({Collective::allreduce, MPI_IN_PLACE, share.data(), counts[nodes.rank],
                            reduction.type, reduction.op},
                           nodes.across->geometry);
      run_offloaded(nodes.across->direct(), *nodes.across->route(part.route_key()), part);
    }
    check(HEAR_REAL(Allgatherv)(share.data(), counts[nodes.rank], reduction.type,
                                reduction.output + first * bytes, counts.data(), starts.data(),
                                reduction.type, nodes.node));
  }
  return true;
}

}  // namespace hear::shim
