// One reduction, in the terms that all its forms share.
#pragma once

#include <algorithm>
#include <cstddef>

#include "base/real.hpp"
#include "hear/schedule.hpp"
#include "reduce/route.hpp"
#include "runtime/context.hpp"

namespace hear::shim {

enum class Collective { allreduce, reduce, reduce_scatter, scan, exscan };

// A call as the program made it. `count` is that of the whole vector.
struct Arguments {
  Collective collective;
  const void* send;
  void* receive;
  MPI_Count count;
  MPI_Datatype type;
  MPI_Op op;
  int root = 0;
  MPI_Count own_first = 0;  // this rank's part of a reduce-scatter
  MPI_Count own_count = 0;
};

struct Reduction {
  // Refuses what the standard does not allow.
  Reduction(const Arguments& arguments, const Geometry& geometry);

  RouteKey route_key() const {
    return {type, op, count, collective == Collective::scan || collective == Collective::exscan};
  }

  // The part of a block that goes to `output`.
  Range kept_of(Range block) const {
    const std::uint64_t begin = std::max(block.begin, kept.begin);
    return {begin, std::max(begin, std::min(block.end, kept.end))};
  }

  Collective collective;
  const std::byte* input;
  std::byte* output;  // of element `kept.begin`
  std::size_t count;
  MPI_Datatype type;
  MPI_Op op;
  int root;
  bool contributes = true;  // false in the root's group of an intercommunicator's reduce
  Range kept{0, 0};
};

// Refuses a datatype, operation or buffer that the route cannot take.
void check_usable(const Reduction& reduction, const Route& route);

// These block, and need the same calls from the other ranks on the same channel.
void run(Channel& channel, const Route& route, const Reduction& reduction);
// Between all ranks, whatever HEAR_TRUST says, by whichever of the next two the route needs.
void run_encrypted(Channel& channel, const Route& route, const Reduction& reduction);
void run_offloaded(Channel& channel, const Route& route, const Reduction& reduction);
void run_sealed(Channel& channel, const Route& route, const Reduction& reduction);
// False, with nothing done, if the reduction is not one that may start inside the nodes.
bool run_node_first(Channel& channel, const Route& route, const Reduction& reduction);

}  // namespace hear::shim
