// Each block goes straight to its rank as a sealed message, except in a broadcast or an all-gather.
#include "collective/collectives.hpp"

#include <optional>
#include <utility>
#include <vector>

#include "collective/allgather.hpp"
#include "collective/broadcast.hpp"
#include "message/messages.hpp"

namespace hear::shim {
namespace {

struct Transfer {
  int peer;
  int tag;
  Layout data;
};

class Exchange {
 public:
  explicit Exchange(Context& context)
      : geometry_(context.geometry), comm_(context.private_comm()) {}

  Layout block(const Blocks& blocks, int index) const {
    if (blocks.in_place()) throw Refusal{MPI_ERR_BUFFER};
    return blocks.layout(index, comm_);
  }

  // `rank` is as the program numbers its peers. Both sides know that an empty block is not sent.
  void send(int rank, const Blocks& blocks, int index, int tag = 0) {
    add(sends_, rank, block(blocks, index), tag);
  }
  void receive(int rank, const Blocks& blocks, int index, int tag = 0) {
    add(receives_, rank, block(blocks, index), tag);
  }
  void keep(Layout from, Layout to) { own_.emplace(std::move(from), std::move(to)); }

  int operator()(Channel& channel) const {
    const std::shared_ptr<Context> context = channel.context.shared_from_this();
    std::vector<OperationPtr> operations;
    operations.reserve(receives_.size() + sends_.size());
    for (const Transfer& in : receives_)
      operations.push_back(start_receive(context, {in.peer, in.tag, lane_of(channel)}, in.data));
    for (const Transfer& out : sends_)
      operations.push_back(start_send(context, {out.peer, out.tag, lane_of(channel)}, out.data));
    int error = own_ ? copy(own_->first, own_->second) : MPI_SUCCESS;
    for (const OperationPtr& operation : operations)
      error = first_error(error, operation->wait().error);
    return error;
  }

 private:
  void add(std::vector<Transfer>& transfers, int rank, Layout data, int tag) const {
    if (data.bytes() > 0)
      transfers.push_back({geometry_.peers().first + rank, tag, std::move(data)});
  }

  Geometry geometry_;
  MPI_Comm comm_;
  std::vector<Transfer> sends_;
  std::vector<Transfer> receives_;
  std::optional<std::pair<Layout, Layout>> own_;
};

// A copy of one block at a time is all the memory that this takes. In step s, the ranks whose
// numbers add up to s swap theirs.
Deferred swap_in_place(const Geometry& geometry, std::vector<Layout> blocks) {
  return [rank = geometry.rank, blocks = std::move(blocks)](Channel& channel) {
    const std::shared_ptr<Context> context = channel.context.shared_from_this();
    const int size = static_cast<int>(blocks.size());
    int error = MPI_SUCCESS;
    for (int step = 0; step < size; ++step) {
      const int peer = (step - rank + size) % size;
      if (peer == rank || blocks[peer].bytes() == 0) continue;
      const Address address{peer, 0, lane_of(channel)};
      const OperationPtr sending = start_send(context, address, blocks[peer].snapshot());
      error = first_error(error, start_receive(context, address, blocks[peer])->wait().error);
      error = first_error(error, sending->wait().error);
    }
    return error;
  };
}

std::vector<Layout> all_blocks(const Exchange& exchange, const Blocks& blocks, int count) {
  std::vector<Layout> all;
  all.reserve(count);
  for (int index = 0; index < count; ++index) all.push_back(exchange.block(blocks, index));
  return all;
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

MPI_Aint extent_of(MPI_Datatype type) {
  if (type == MPI_DATATYPE_NULL) throw Refusal{MPI_ERR_TYPE};
  MPI_Aint begin = 0;
  MPI_Aint extent = 0;
  check(PMPI_Type_get_extent(type, &begin, &extent));
  return extent;
}

Deferred plan_broadcast(Context& context, const Blocks& data, int root) {
  Exchange exchange(context);
  const Role role = role_of(context.geometry, root);
  if (!context.geometry.is_inter()) {
    return [root, block = exchange.block(data, 0)](Channel& channel) {
      return broadcast(channel, block, root);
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
  if (role == Role::member) exchange.send(root, sent, 0);
  if (role != Role::root) return exchange;
  for (const int rank : others_of(context.geometry)) exchange.receive(rank, received, rank);
  if (!context.geometry.is_inter() && !sent.in_place()) {
    exchange.keep(exchange.block(sent, 0), exchange.block(received, root));
  }
  return exchange;
}

Deferred plan_scatter(Context& context, const Blocks& sent, const Blocks& received, int root) {
  Exchange exchange(context);
  const Role role = role_of(context.geometry, root);
  if (role == Role::member) exchange.receive(root, received, 0);
  if (role != Role::root) return exchange;
  for (const int rank : others_of(context.geometry)) exchange.send(rank, sent, rank);
  if (!context.geometry.is_inter() && !received.in_place()) {
    exchange.keep(exchange.block(sent, root), exchange.block(received, 0));
  }
  return exchange;
}

Deferred plan_allgather(Context& context, const Blocks& sent, const Blocks& received) {
  if (context.geometry.is_inter()) return plan_alltoall(context, sent, received);
  const Exchange exchange(context);
  const int rank = context.geometry.rank;
  const std::optional<Layout> own =
      sent.in_place() ? std::nullopt : std::optional(exchange.block(sent, 0));
  return [own, rank,
          blocks = all_blocks(exchange, received, context.geometry.local.size)](Channel& channel) {
    const int error = own ? copy(*own, blocks[rank]) : MPI_SUCCESS;
    return first_error(error, allgather(channel, blocks));
  };
}

Deferred plan_alltoall(Context& context, const Blocks& sent, const Blocks& received) {
  Exchange exchange(context);
  const Geometry& geometry = context.geometry;
  if (sent.in_place() && !geometry.is_inter()) {
    return swap_in_place(geometry, all_blocks(exchange, received, geometry.local.size));
  }
  for (const int rank : others_of(context.geometry)) {
    exchange.send(rank, sent, rank);
    exchange.receive(rank, received, rank);
  }
  if (!geometry.is_inter())
    exchange.keep(exchange.block(sent, geometry.rank), exchange.block(received, geometry.rank));
  return exchange;
}

// On a grid one rank can be both neighbours along an axis, so the tag says which way a block went.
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
