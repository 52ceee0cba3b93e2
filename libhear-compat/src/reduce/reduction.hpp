// One reduction, in the terms that all its forms share.
#pragma once

#include <algorithm>
#include <cstddef>

#include "base/real.hpp"
#include "collective/call.hpp"
#include "hear/schedule.hpp"
#include "reduce/arguments.hpp"
#include "reduce/route.hpp"

namespace hear::shim {

struct Reduction {
  // Refuses what the standard does not allow.
  Reduction(const Arguments& arguments, const Geometry& geometry);

  RouteKey route_key() const {
    return {type, op, count, collective == Collective::scan || collective == Collective::exscan,
            collective == Collective::reduce};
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
  bool is_aliased = false;  // the program passed one buffer twice, and not MPI_IN_PLACE
  Range kept{0, 0};
};

// The route for this key, from the context's cache. The reference is valid until the next call.
const std::shared_ptr<const Route>& route_for(Context& context, const RouteKey& key);

// Refuses a datatype, operation or buffer that the route cannot take, or the library would not.
void check_usable(const Reduction& reduction, const Route& route);

// A short blocking allreduce is bound by latency. If the context has lately seen one like it, this
// runs it without a task, an allocation or a lock. Otherwise it does nothing, and returns false.
bool repeat_short_allreduce(Context& context, const Arguments& arguments);

// The blocking form of any reduction. It throws its error.
void run_and_wait(const std::shared_ptr<Context>& context, const Route& route,
                  const Reduction& reduction);

// Each task returns an error class.
Task<int> run(CollectiveCall& call, const Route& route, const Reduction& reduction);
// Encrypts between all ranks, whatever HEAR_TRUST says. It calls `run_offloaded` or `run_sealed`,
// as the route requires.
Task<int> run_encrypted(CollectiveCall& call, const Route& route, const Reduction& reduction);
Task<int> run_offloaded(CollectiveCall& call, const Route& route, const Reduction& reduction);
Task<int> run_sealed(CollectiveCall& call, const Route& route, const Reduction& reduction);

// HEAR_TRUST=node. `run_node_first` may be called only if both of these return true.
bool may_start_in_nodes(const Route& route, const Reduction& reduction);
bool has_shares(Context& context);
// Divides the work of an allreduce among each node's ranks. The first call on a context is
// collective and blocks. There are no shares if each rank has its own node.
void find_shares(Context& context);
Task<int> run_node_first(CollectiveCall& call, const Route& route, const Reduction& reduction);

}  // namespace hear::shim
