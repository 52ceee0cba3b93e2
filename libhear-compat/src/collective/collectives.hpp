// The collectives that move data without reducing it.
#pragma once

#include <functional>
#include <vector>

#include "collective/forms.hpp"
#include "datatype/layout.hpp"

namespace hear::shim {

// One side of a collective: a buffer, and the block in it for each rank or neighbour. A block is
// described only if it is used, as the standard lets the other arguments be anything.
struct Blocks {
  const void* buffer;
  std::function<Layout(int index, MPI_Comm any)> layout;
  bool is_regular = false;  // the call is one in which all blocks have one size, on every rank

  bool in_place() const { return buffer == MPI_IN_PLACE; }
};

MPI_Aint extent_of(MPI_Datatype type);

// The same block for all.
inline Blocks single(const void* buffer, MPI_Count count, MPI_Datatype type) {
  return {buffer, [=](int, MPI_Comm any) { return Layout(buffer, count, type, any); }};
}

inline Blocks regular(const void* buffer, MPI_Count count, MPI_Datatype type) {
  return {buffer,
          [=](int index, MPI_Comm any) {
            return Layout(moved(buffer, count > 0 ? index * count * extent_of(type) : 0), count,
                          type, any);
          },
          true};
}

template <typename Count, typename Offset>
Blocks varied(const void* buffer, const Count* counts, const Offset* offsets, MPI_Datatype type) {
  return {buffer, [=](int index, MPI_Comm any) {
            if (counts == nullptr || offsets == nullptr) throw Refusal{MPI_ERR_ARG};
            const MPI_Aint offset = counts[index] > 0 ? offsets[index] * extent_of(type) : 0;
            return Layout(moved(buffer, offset), counts[index], type, any);
          }};
}

// Offsets are in bytes.
template <typename Count, typename Offset>
Blocks typed(const void* buffer, const Count* counts, const Offset* offsets,
             const MPI_Datatype* types) {
  return {buffer, [=](int index, MPI_Comm any) {
            if (counts == nullptr || offsets == nullptr || types == nullptr)
              throw Refusal{MPI_ERR_ARG};
            if (counts[index] == 0) return Layout();
            return Layout(moved(buffer, offsets[index]), counts[index], types[index], any);
          }};
}

enum class Role { root, member, bystander };
Role role_of(const Geometry& geometry, int root);

// The ranks that this one addresses. They start after its own, so that not all ranks turn to the
// same one at once.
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
