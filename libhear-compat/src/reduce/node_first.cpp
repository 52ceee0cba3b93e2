// HEAR_TRUST=node: an allreduce is reduced in the clear inside each node, so that a rank encrypts
// only its share of the node's total, for the ranks that hold the same share on the other nodes.
#include <optional>
#include <vector>

#include "base/buffer.hpp"
#include "base/options.hpp"
#include "collective/node_split.hpp"
#include "reduce/reduction.hpp"
#include "runtime/report.hpp"

namespace hear::shim {

struct Shares {
  Shares(Context& context, const NodeSplit& nodes) {
    context.call_order.wait_until_idle();
    int extremes[] = {nodes.size, -nodes.size};
    check_raised(HEAR_REAL(Allreduce)(MPI_IN_PLACE, extremes, 2, MPI_INT, MPI_MIN, context.comm));
    count = extremes[0];
    any_node_is_shared = extremes[1] < -1;
    const std::uint64_t child = context.next_child();
    if (nodes.size == context.geometry.local.size || !any_node_is_shared) return;
    check_raised(HEAR_REAL(Comm_split)(context.comm,
                                       nodes.rank < count ? nodes.rank : MPI_UNDEFINED, 0, &comm));
    if (comm == MPI_COMM_NULL) return;
    PMPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    across = make_child(context, child, comm);
  }
  ~Shares() {
    if (comm != MPI_COMM_NULL) HEAR_REAL(Comm_free)(&comm);
  }
  Shares(const Shares&) = delete;
  Shares& operator=(const Shares&) = delete;

  int count = 0;  // of shares, which is the number of ranks on the smallest node
  bool any_node_is_shared = false;
  // The ranks that hold this rank's share, one on each node. Null on a single node, and on ranks
  // without a share. One allreduce at a time uses the communicator.
  MPI_Comm comm = MPI_COMM_NULL;
  std::shared_ptr<Context> across;
};

namespace {

Task<int> reduce_across(const Shares& shares, bool is_blocking, const Reduction& whole,
                        std::byte* share, int count) {
  const Reduction part({Collective::allreduce, MPI_IN_PLACE, share, count, whole.type, whole.op},
                       shares.across->geometry);
  const std::shared_ptr<const Route> route = route_for(*shares.across, part.route_key());
  CollectiveCall call(shares.across, is_blocking);
  call.comm_raises_errors = false;
  Task<int> task = run_encrypted(call, *route, part);
  co_return co_await task;
}

}  // namespace

bool may_start_in_nodes(const Route& route, const Reduction& reduction) {
  return options().trust_node && reduction.collective == Collective::allreduce &&
         route.allows_local_first;
}

void find_shares(Context& context) {
  NodeSplit& nodes = nodes_of(context);
  if (!nodes.shares) nodes.shares = std::make_shared<Shares>(context, nodes);
}

bool has_shares(Context& context) {
  const std::shared_ptr<NodeSplit>& nodes = state_of(context).nodes;
  return nodes && nodes->shares && nodes->shares->any_node_is_shared;
}

Task<int> run_node_first(CollectiveCall& call, const Route& route, const Reduction& reduction) {
  const std::size_t bytes = info(route.scheme->request().dtype).bytes;
  const NodeSplit& nodes = nodes_of(*call.context);
  const Shares& shares = *nodes.shares;
  count_node_local(reduction.count * bytes);
  std::optional<CallOrder::Ticket> ticket = call.join_call_order();
  if (ticket) co_await ticket->is_first;
  LibraryRequest request;
  const auto start = [&](auto blocking, auto nonblocking, auto... arguments) {
    check(call.is_blocking ? blocking(arguments..., nodes.node)
                           : nonblocking(arguments..., nodes.node, request.handle()));
    if (!call.is_blocking) request.track();
  };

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
    start(HEAR_REAL(Reduce_scatter), HEAR_REAL(Ireduce_scatter), reduction.input + first * bytes,
          share.data(), counts.data(), reduction.type, reduction.op);
    if (ticket) co_await request.completed;
    check(request.error);
    if (shares.across && counts[nodes.rank] > 0) {
      Task<int> across =
          reduce_across(shares, call.is_blocking, reduction, share.data(), counts[nodes.rank]);
      const int error = co_await across;
      // The node's other ranks wait for this share, and nothing would tell them.
      if (error != MPI_SUCCESS) throw std::runtime_error("an allreduce between nodes failed");
    }
    start(HEAR_REAL(Allgatherv), HEAR_REAL(Iallgatherv), share.data(), counts[nodes.rank],
          reduction.type, reduction.output + first * bytes, counts.data(), starts.data(),
          reduction.type);
    if (ticket && first + count == reduction.count) ticket->release();
    if (ticket) co_await request.completed;
    check(request.error);
  }
  co_return MPI_SUCCESS;
}

}  // namespace hear::shim
