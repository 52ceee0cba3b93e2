// The collectives that move data without reducing it.
#pragma once

#include <vector>

#include "collective/blocks.hpp"
#include "collective/forms.hpp"

namespace hear::shim {

enum class Role { root, member, bystander };
Role role_of(const Geometry& geometry, int root);

// The other ranks that this one can address. The list starts after its own rank, so that not all
// ranks send to the same one first.
std::vector<int> others_of(const Geometry& geometry);

struct Neighbours {
  std::vector<int> sources;
  std::vector<int> targets;
  bool on_grid = false;
};
Neighbours neighbours_of(MPI_Comm comm, int rank);

// Each checks its arguments, and returns what then runs the collective.
Deferred plan_broadcast(Context& context, const Blocks& data, int root);
Deferred plan_gather(Context& context, const Blocks& sent, const Blocks& received, int root);
Deferred plan_scatter(Context& context, const Blocks& sent, const Blocks& received, int root);
Deferred plan_allgather(Context& context, const Blocks& sent, const Blocks& received);
Deferred plan_alltoall(Context& context, const Blocks& sent, const Blocks& received);
Deferred plan_neighbours(Context& context, MPI_Comm comm, const Blocks& sent,
                         const Blocks& received);

}  // namespace hear::shim
