// The lines for collectives. One whose blocks may differ lists each block that the rank sends or
// receives.
#include "collective/collectives.hpp"

#include <algorithm>

#include "record/recorder.hpp"
#include "reduce/reduction.hpp"
#include "runtime/record_hooks.hpp"

namespace hear::shim::record {
namespace {

std::size_t bytes_of(const Context& context, const Blocks& blocks, int index) {
  return blocks.layout(index, context.private_comm).bytes();
}

void note(Context& context, const char* name, const auto&... arguments) {
  note_collective(context, {name, words("", arguments...)});
}

class BlockList {
 public:
  BlockList(Context& context, std::string_view call) : context_(context), line_(words("", call)) {}

  void to(int peer, const Blocks& blocks, int index, int tag = 0) {
    add("to", peer, tag, bytes_of(context_, blocks, index));
  }
  void from(int peer, const Blocks& blocks, int index, int tag = 0) {
    add("from", peer, tag, bytes_of(context_, blocks, index));
  }
  void note() const { note_collective(context_, {"blocks", line_, count_}); }

 private:
  void add(std::string_view direction, int peer, int tag, std::size_t bytes) {
    if (bytes == 0) return;
    line_.append(" ").append(words(direction, peer, tag, bytes));
    ++count_;
  }

  Context& context_;
  std::string line_;
  std::size_t count_ = 0;
};

// A rooted collective, in which the root has a block for each other rank, and they have one each.
void note_rooted(Context& context, std::string_view call, const Blocks& sent,
                 const Blocks& received, int root, bool towards_root) {
  BlockList list(context, call);
  const auto add = [&](bool sends, int peer, int index) {
    sends ? list.to(peer, sent, index) : list.from(peer, received, index);
  };
  const Role role = role_of(context.geometry, root);
  if (role == Role::member) add(towards_root, root, 0);
  if (role == Role::root) {
    for (const int peer : others_of(context.geometry)) add(!towards_root, peer, peer);
  }
  list.note();
}

}  // namespace

void note_collective(Context& context, const CollectiveLine& collective) {
  if (Call::current() == nullptr) return;
  Call& call = *Call::current();
  if (call.described != nullptr) {
    *call.described = collective;
  } else if (collective.name.empty()) {
    LockedJournal()->omit("intercommunicator");
  } else if (const std::optional<int> communicator = number_of(context)) {
    const std::string line = words(collective.name, *communicator) + collective.arguments;
    call.started.other = LockedJournal()->start_collective(line, collective.blocks);
  }
}

// A type or an operation that only the MPI library knows is so many bytes, under "other".
void note_reduction(Context& context, const Reduction& reduction, const Route& route) {
  if (context.geometry.is_inter()) return note_collective(context, {});
  std::string_view dtype = "uint8";
  std::string_view op = "other";
  std::size_t units = 1;
  if (route.scheme) {
    dtype = info(route.scheme->request().dtype).name;
    op = kOpNames[static_cast<std::size_t>(route.scheme->request().op)];
  } else {
    MPI_Count size = 0;
    check(PMPI_Type_size_x(reduction.type, &size));
    units = size;
  }
  const std::size_t count = reduction.count * units;
  switch (reduction.collective) {
    case Collective::allreduce: return note(context, "allreduce", count, dtype, op);
    case Collective::scan: return note(context, "scan", count, dtype, op);
    case Collective::exscan: return note(context, "exscan", count, dtype, op);
    case Collective::reduce: return note(context, "reduce", count, dtype, op, reduction.root);
    case Collective::reduce_scatter:
      return note(context, "reduce-scatter", count, dtype, op, reduction.kept.size() * units);
  }
}

void note_barrier(Context& context) {
  note(context, "barrier");
}

void note_constructor(Context& parent) {
  note(parent, "constructor");
}

void note_broadcast(Context& context, const Blocks& data, int root) {
  if (context.geometry.is_inter())
    return note_rooted(context, "broadcast", data, data, root, /*towards_root=*/false);
  note(context, "broadcast", bytes_of(context, data, 0), root);
}

void note_gather(Context& context, const Blocks& sent, const Blocks& received, int root) {
  note_rooted(context, "gather", sent, received, root, /*towards_root=*/true);
}

void note_scatter(Context& context, const Blocks& sent, const Blocks& received, int root) {
  note_rooted(context, "scatter", sent, received, root, /*towards_root=*/false);
}

// Every rank knows the size of every block, so all of them take the same branch.
void note_allgather(Context& context, const Blocks& sent, const Blocks& received) {
  const Geometry& geometry = context.geometry;
  const std::size_t first = bytes_of(context, received, 0);
  bool is_even = !geometry.is_inter();
  for (int rank = 1; is_even && !received.is_regular() && rank < geometry.local.size; ++rank)
    is_even = bytes_of(context, received, rank) == first;
  if (is_even) return note(context, "all-gather", first);
  BlockList list(context, "all-gather");
  for (const int peer : others_of(geometry)) {
    list.to(peer, sent.in_place() ? received : sent, geometry.rank);
    list.from(peer, received, peer);
  }
  list.note();
}

void note_alltoall(Context& context, const Blocks& sent, const Blocks& received) {
  if (received.is_regular() && !context.geometry.is_inter())
    return note(context, "all-to-all", bytes_of(context, received, 0));
  BlockList list(context, "all-to-all");
  for (const int peer : others_of(context.geometry)) {
    list.to(peer, sent.in_place() ? received : sent, peer);
    list.from(peer, received, peer);
  }
  list.note();
}

// On a grid one rank can be both neighbours along an axis, so the tag says which way a block went.
void note_neighbours(Context& context, MPI_Comm comm, const Blocks& sent, const Blocks& received) {
  const auto [sources, targets, on_grid] = neighbours_of(comm, context.geometry.rank);
  BlockList list(context, "neighbours");
  for (int i = 0; i < std::ssize(targets); ++i) {
    if (targets[i] != MPI_PROC_NULL) list.to(targets[i], sent, i, on_grid ? i : 0);
  }
  for (int i = 0; i < std::ssize(sources); ++i) {
    if (sources[i] != MPI_PROC_NULL) list.from(sources[i], received, i, on_grid ? i ^ 1 : 0);
  }
  list.note();
}

}  // namespace hear::shim::record
