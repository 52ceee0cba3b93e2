// HEAR_TRUST=node: an allreduce is reduced in the clear inside each node, so that a rank encrypts
// only its share of the node's total, for the ranks that hold the same share on the other nodes.
#include "base/buffer.hpp"
#include "base/failure.hpp"
#include "collective/node_split.hpp"
#include "reduce/reduction.hpp"
#include "runtime/report.hpp"

namespace hear::shim {

struct Shares {
  Shares(Channel& channel, const NodeSplit& nodes) {
    int extremes[] = {nodes.size, -nodes.size};
    check(HEAR_REAL(Allreduce)(MPI_IN_PLACE, extremes, 2, MPI_INT, MPI_MIN, channel.collectives));
    count = extremes[0];
    any_company = extremes[1] < -1;
    if (nodes.size == channel.context.geometry.local.size) return;
    MPI_Comm comm = MPI_COMM_NULL;
    check(HEAR_REAL(Comm_split)(channel.collectives,
                                nodes.rank < count ? nodes.rank : MPI_UNDEFINED, 0, &comm));
    if (comm == MPI_COMM_NULL) return;
    across = std::make_unique<Context>(
        comm, comm, derive_for(channel.secret, "share", 0, members_of(comm, channel.collectives)),
        channel.context.session);
  }

  int count = 0;  // the ranks of the smallest node
  bool any_company = false;
  std::unique_ptr<Context> across;  // null on a single node, and on ranks without a share
};

bool run_node_first(Channel& channel, const Route& route, const Reduction& reduction) {
  if (reduction.collective != Collective::allreduce || !route.allows_local_first) return false;
  const std::size_t bytes = info(route.scheme->request().dtype).bytes;
  NodeSplit& nodes = nodes_of(channel);
  if (!nodes.shares) nodes.shares = std::make_shared<Shares>(channel, nodes);
  const Shares& shares = *nodes.shares;
  if (!shares.any_company) return false;
  count_node_local(reduction.count * bytes);

  // A share is whole scale blocks, so the same elements share a scale as without HEAR_TRUST=node.
  const std::size_t unit = std::max<std::size_t>(route.scheme->plan().scale_block, 1);
  const std::size_t step =
      std::min<std::size_t>(route.block_elements * shares.count, INT32_MAX / unit * unit);
  const Buffer share(round_up(ceil_div(std::min(step, reduction.count), shares.count), unit) *
                     bytes);
  std::vector<int> counts(nodes.size);
  std::vector<int> starts(nodes.size);
  for (std::size_t first = 0; first < reduction.count; first += step) {
    const std::size_t count = std::min(step, reduction.count - first);
    const auto start_of = [&](std::size_t index) {
      return static_cast<int>(std::min(count, index * ceil_div(count, unit) / shares.count * unit));
    };
    for (int i = 0; i < shares.count; ++i) {
      starts[i] = start_of(i);
      counts[i] = start_of(i + 1) - starts[i];
    }
    check(HEAR_REAL(Reduce_scatter)(reduction.input + first * bytes, share.data(), counts.data(),
                                    reduction.type, reduction.op, nodes.node));
    if (shares.across && counts[nodes.rank] > 0) {
      const Reduction part({Collective::allreduce, MPI_IN_PLACE, share.data(), counts[nodes.rank],
                            reduction.type, reduction.op},
                           shares.across->geometry);
      run_encrypted(shares.across->direct(), *shares.across->route(part.route_key()), part);
    }
    check(HEAR_REAL(Allgatherv)(share.data(), counts[nodes.rank], reduction.type,
                                reduction.output + first * bytes, counts.data(), starts.data(),
                                reduction.type, nodes.node));
  }
  return true;
}

}  // namespace hear::shim
