// A window over a vector, for the cases of one-sided calls.
#pragma once

#include <vector>

#include "payload.hpp"

namespace harness {

template <typename Value>
class Exposed {
 public:
  explicit Exposed(std::size_t count, Value initial = {}, int unit_bytes = sizeof(Value))
      : cells(count, initial) {
    MPI_Win_create(cells.data(), static_cast<MPI_Aint>(count * sizeof(Value)), unit_bytes,
                   MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  }
  ~Exposed() { MPI_Win_free(&window); }
  Exposed(const Exposed&) = delete;
  Exposed& operator=(const Exposed&) = delete;

  // Runs `accesses` as one epoch.
  template <typename Accesses>
  void fenced(const Accesses& accesses) {
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    accesses();
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  }

  std::vector<Value> cells;
  MPI_Win window = MPI_WIN_NULL;
};

inline MPI_Group group_of(const std::vector<int>& world_ranks) {
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, static_cast<int>(world_ranks.size()), world_ranks.data(), &group);
  MPI_Group_free(&world);
  return group;
}

inline MPI_Datatype every_other(int count, MPI_Datatype element) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_vector(count, 1, 2, element, &type);
  MPI_Type_commit(&type);
  return type;
}

}  // namespace harness
