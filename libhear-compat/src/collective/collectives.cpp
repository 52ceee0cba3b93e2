// Checks a collective's arguments, and chooses its algorithm. Unless that is a tree or an
// all-gather's, each block goes straight to its rank as a sealed message.
#include "collective/collectives.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "collective/allgather.hpp"
#include "collective/broadcast.hpp"
#include "collective/gather_tree.hpp"

namespace hear::shim {
namespace {

struct Transfer {
  int peer;
  int step;
  Layout data;
};

class Exchange {
 public:
  explicit Exchange(const Context& context)
      : first_peer_(context.geometry.peers().first), comm_(context.private_comm) {}

  Layout block(const Blocks& blocks, int index) const { return blocks.layout(index, comm_); }

  std::vector<Layout> all_blocks(const Blocks& blocks, int count) const {
    std::vector<Layout> all;
    all.reserve(count);
    for (int index = 0; index < count; ++index) all.push_back(block(blocks, index));
    return all;
  }

  // `rank` is as the program numbers its peers. Both sides know that an empty block is not sent.
  void send(int rank, const Blocks& blocks, int index, int step = 0) {
    add(sends_, rank, block(blocks, index), step);
  }
  void receive(int rank, const Blocks& blocks, int index, int step = 0) {
    add(receives_, rank, block(blocks, index), step);
  }
  void keep(Layout from, Layout to) { own_.emplace(std::move(from), std::move(to)); }

  Task<int> operator()(CollectiveCall& call) const {
    std::vector<OperationPtr> operations;
    operations.reserve(receives_.size() + sends_.size());
    for (const Transfer& in : receives_)
      operations.push_back(call.receive(in.peer, in.data, in.step));
    for (const Transfer& out : sends_)
      operations.push_back(call.send(out.peer, out.data, out.step));
    int error = own_ ? copy(own_->first, own_->second) : MPI_SUCCESS;
    for (const OperationPtr& operation : operations) {
      co_await operation->ended;
      error = first_error(error, operation->outcome.error);
    }
    co_return error;
  }

 private:
  void add(std::vector<Transfer>& transfers, int rank, Layout data, int step) const {
    if (data.bytes() > 0) transfers.push_back({first_peer_ + rank, step, std::move(data)});
  }

  int first_peer_;
  MPI_Comm comm_;
  std::vector<Transfer> sends_;
  std::vector<Transfer> receives_;
  std::optional<std::pair<Layout, Layout>> own_;
};

// An all-to-all in place, which needs memory for only one block. In step s, the ranks whose numbers
// add up to s, modulo the size, swap their blocks.
Task<int> swap_in_place(CollectiveCall& call, const std::vector<Layout>& blocks) {
  const int rank = call.geometry().rank;
  const int size = static_cast<int>(blocks.size());
  int error = MPI_SUCCESS;
  for (int step = 0; step < size; ++step) {
    const int peer = (step - rank + size) % size;
    if (peer == rank || blocks[peer].bytes() == 0) continue;
    const Layout outgoing = blocks[peer].snapshot();
    const OperationPtr sending = call.send(peer, outgoing);
    const OperationPtr receiving = call.receive(peer, blocks[peer]);
    co_await receiving->ended;
    co_await sending->ended;
    error = first_error(error, first_error(receiving->outcome.error, sending->outcome.error));
  }
  co_return error;
}

// MPICH refuses a rank's own block as both source and target. Open MPI lets it be.
void refuse_aliased(const Block& sent, const Block& received) {
  if (!kIsOpenMpi && sent == received && sent.count != 0 && sent.address != MPI_BOTTOM &&
      library_checks_aliases()) {
    throw Refusal{MPI_ERR_BUFFER};
  }
}

// In a v or w form, MPICH takes the buffers for aliases only if the arrays of counts are too.
void refuse_aliased_rows(const Blocks& sent, const Blocks& received) {
  if (sent.counts.is_same_array(received.counts) && sent.types == received.types) {
    refuse_aliased({sent.buffer, sent.is_regular() ? sent.count : 1, sent.type},
                   {received.buffer, sent.is_regular() ? received.count : 1, received.type});
  }
}

// Among three ranks or fewer, a binomial tree is the root with all the others for children.
bool takes_tree(const Geometry& geometry, const Blocks& at_root) {
  return at_root.is_regular() && !geometry.is_inter() && geometry.local.size > 3;
}

// `own` is this rank's block, and `all` are the root's.
Deferred plan_tree(const Context& context, const Blocks& own, const Blocks& all, int root,
                   Task<int> (*algorithm)(CollectiveCall&, const RootedBlocks&)) {
  const Exchange exchange(context);
  RootedBlocks blocks{root};
  const bool is_root = context.geometry.rank == root;
  if (is_root) blocks.all = exchange.all_blocks(all, context.geometry.local.size);
  if (!is_root || !own.in_place()) blocks.own = exchange.block(own, 0);
  return [algorithm, blocks = std::move(blocks)](CollectiveCall& call) {
    return algorithm(call, blocks);
  };
}

}  // namespace

Role role_of(const Geometry& geometry, int root) {
  if (geometry.is_inter() && root == MPI_PROC_NULL) return Role::bystander;
  if (root == (geometry.is_inter() ? MPI_ROOT : geometry.rank)) return Role::root;
  if (root < 0 || root >= geometry.peers().size) throw Refusal{MPI_ERR_ROOT};
  return Role::member;
}

std::vector<int> others_of(const Geometry& geometry) {
  std::vector<int> ranks;
  const int size = geometry.peers().size;
  for (int step = geometry.is_inter() ? 0 : 1; step < size; ++step)
    ranks.push_back((geometry.rank + step) % size);
  return ranks;
}

Neighbours neighbours_of(MPI_Comm comm, int rank) {
  Neighbours found;
  int topology = MPI_UNDEFINED;
  int in = 0;
  int out = 0;
  check(PMPI_Topo_test(comm, &topology));
  if (topology == MPI_CART) {
    check(PMPI_Cartdim_get(comm, &in));
    found.sources.resize(2 * static_cast<std::size_t>(in));
    int* pair = found.sources.data();
    for (int axis = 0; axis < in; ++axis, pair += 2)
      check(PMPI_Cart_shift(comm, axis, 1, pair, pair + 1));
    return {found.sources, found.sources, true};
  }
  if (topology == MPI_GRAPH) {
    check(PMPI_Graph_neighbors_count(comm, rank, &in));
    found.sources.resize(in);
    if (in > 0) check(PMPI_Graph_neighbors(comm, rank, in, found.sources.data()));
    return {found.sources, found.sources};
  }
  if (topology != MPI_DIST_GRAPH) throw Refusal{MPI_ERR_TOPOLOGY};
  int weighted = 0;
  check(PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted));
  // One more, as the libraries refuse a null array even for no neighbours.
  found = {std::vector<int>(in + 1), std::vector<int>(out + 1)};
  std::vector<int> weights(std::max(in, out) + 1);
  check(PMPI_Dist_graph_neighbors(comm, in, found.sources.data(), weights.data(), out,
                                  found.targets.data(), weights.data()));
  found.sources.pop_back();
  found.targets.pop_back();
  return found;
}

Deferred plan_broadcast(Context& context, const Blocks& data, int root) {
  Exchange exchange(context);
  const Role role = role_of(context.geometry, root);
  if (!context.geometry.is_inter()) {
    return [root, block = exchange.block(data, 0)](CollectiveCall& call) {
      return broadcast(call, block, root);
    };
  }
  if (role == Role::member) exchange.receive(root, data, 0);
  if (role != Role::root) return exchange;
  for (const int rank : others_of(context.geometry)) exchange.send(rank, data, 0);
  return exchange;
}

Deferred plan_gather(Context& context, const Blocks& sent, const Blocks& received, int root) {
  Exchange exchange(context);
  const Role role = role_of(context.geometry, root);
  const bool keeps_own = role == Role::root && !context.geometry.is_inter() && !sent.in_place();
  if (keeps_own) refuse_aliased(sent.block(0), received.block(root));
  if (takes_tree(context.geometry, received))
    return plan_tree(context, sent, received, root, gather_up_tree);
  if (role == Role::member) exchange.send(root, sent, 0);
  if (role != Role::root) return exchange;
  if (keeps_own) exchange.keep(exchange.block(sent, 0), exchange.block(received, root));
  for (const int rank : others_of(context.geometry)) exchange.receive(rank, received, rank);
  return exchange;
}

Deferred plan_scatter(Context& context, const Blocks& sent, const Blocks& received, int root) {
  Exchange exchange(context);
  const Role role = role_of(context.geometry, root);
  const bool keeps_own = role == Role::root && !context.geometry.is_inter() && !received.in_place();
  if (keeps_own) refuse_aliased(sent.block(root), received.block(0));
  if (takes_tree(context.geometry, sent))
    return plan_tree(context, received, sent, root, scatter_down_tree);
  if (role == Role::member) exchange.receive(root, received, 0);
  if (role != Role::root) return exchange;
  if (keeps_own) exchange.keep(exchange.block(sent, root), exchange.block(received, 0));
  for (const int rank : others_of(context.geometry)) exchange.send(rank, sent, rank);
  return exchange;
}

Deferred plan_allgather(Context& context, const Blocks& sent, const Blocks& received) {
  if (context.geometry.is_inter()) return plan_alltoall(context, sent, received);
  const Exchange exchange(context);
  std::optional<Layout> own;
  if (!sent.in_place()) {
    own = exchange.block(sent, 0);
    refuse_aliased(sent.block(0), received.block(context.geometry.rank));
  }
  return [own, blocks = exchange.all_blocks(received, context.geometry.local.size)](
             CollectiveCall& call) { return allgather(call, own, blocks); };
}

Deferred plan_alltoall(Context& context, const Blocks& sent, const Blocks& received) {
  Exchange exchange(context);
  const Geometry& geometry = context.geometry;
  if (sent.in_place() && !geometry.is_inter()) {
    return [blocks = exchange.all_blocks(received, geometry.local.size)](CollectiveCall& call) {
      return swap_in_place(call, blocks);
    };
  }
  for (const int rank : others_of(context.geometry)) {
    exchange.send(rank, sent, rank);
    exchange.receive(rank, received, rank);
  }
  if (geometry.is_inter()) return exchange;
  exchange.keep(exchange.block(sent, geometry.rank), exchange.block(received, geometry.rank));
  refuse_aliased_rows(sent, received);
  return exchange;
}

// On a grid one rank can be both neighbours along an axis, so the step says which way a block went.
Deferred plan_neighbours(Context& context, MPI_Comm comm, const Blocks& sent,
                         const Blocks& received) {
  Exchange exchange(context);
  const auto [sources, targets, on_grid] = neighbours_of(comm, context.geometry.rank);
  for (int i = 0; i < std::ssize(sources); ++i) {
    if (sources[i] != MPI_PROC_NULL) exchange.receive(sources[i], received, i, on_grid ? i ^ 1 : 0);
  }
  for (int i = 0; i < std::ssize(targets); ++i) {
    if (targets[i] != MPI_PROC_NULL) exchange.send(targets[i], sent, i, on_grid ? i : 0);
  }
  return exchange;
}

}  // namespace hear::shim
