// Seeded datatypes, nested from every constructor. No two of their bytes overlap.
#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "harness.hpp"

namespace harness {

class RandomTypes {
 public:
  explicit RandomTypes(int seed) : generator_(seed) {}

  int below(int limit) { return static_cast<int>(generator_() % limit); }

  // The caller commits and frees it.
  MPI_Datatype derived(int depth) {
    MPI_Datatype part = depth > 1 ? derived(depth - 1) : predefined();
    MPI_Datatype type = MPI_DATATYPE_NULL;
    switch (below(6)) {
      case 0: make_strided(part, &type); break;
      case 1: make_indexed(part, &type); break;
      case 2: make_struct(part, &type); break;
      case 3: make_subarray(part, &type); break;
      case 4: make_darray(part, &type); break;
      default: make_copy(part, &type);
    }
    if (depth > 1) MPI_Type_free(&part);
    return type;
  }

 private:
  using Ints = std::vector<int>;

  struct Span {
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
  };

  static Span span_of(MPI_Datatype type) {
    Span span;
    MPI_Type_get_extent(type, &span.lower, &span.extent);
    return span;
  }

  MPI_Datatype predefined() {
    MPI_Datatype integer = MPI_DATATYPE_NULL;
    MPI_Type_create_f90_integer(4, &integer);
    const MPI_Datatype types[] = {MPI_CHAR,      MPI_SHORT, MPI_INT,
                                  MPI_DOUBLE,    integer,   MPI_DOUBLE_INT,
                                  MPI_SHORT_INT, MPI_2INT,  MPI_C_DOUBLE_COMPLEX};
    return types[below(std::size(types))];
  }

  int order() { return below(2) == 0 ? MPI_ORDER_C : MPI_ORDER_FORTRAN; }

  void make_strided(MPI_Datatype part, MPI_Datatype* type) {
    const int count = 1 + below(4);
    const int length = 1 + below(3);
    // Open MPI takes a stride of -1 byte for none.
    const int stride = below(4) == 0 ? -length - 1 : length + below(3);
    switch (below(3 + HEAR_HAS_MPI_Type_vector_c)) {
      case 0: MPI_Type_contiguous(count, part, type); break;
      case 1:
        MPI_Type_create_hvector(count, length, stride * span_of(part).extent, part, type);
        break;
#if HEAR_HAS_MPI_Type_vector_c
      case 3: MPI_Type_vector_c(count, length, stride, part, type); break;
#endif
      default: MPI_Type_vector(count, length, stride, part, type);
    }
  }

  void make_indexed(MPI_Datatype part, MPI_Datatype* type) {
    const int count = 1 + below(5);
    const int most = 1 + below(3);
    Ints lengths(count, most);
    Ints places(count);
    for (int i = 0, next = below(5) - 2; i < count; ++i, next += most + below(2)) places[i] = next;
    if (below(2) == 0) std::ranges::shuffle(places, generator_);
    for (int i = 1; i < count; ++i) lengths[i] = below(most + 1);
    std::vector<MPI_Aint> bytes(places.begin(), places.end());
    for (MPI_Aint& place : bytes) place *= span_of(part).extent;
    switch (below(4 + HEAR_HAS_MPI_Type_indexed_c)) {
      case 0: MPI_Type_create_hindexed(count, lengths.data(), bytes.data(), part, type); break;
      case 1: MPI_Type_create_indexed_block(count, most, places.data(), part, type); break;
      case 2: MPI_Type_create_hindexed_block(count, most, bytes.data(), part, type); break;
#if HEAR_HAS_MPI_Type_indexed_c
      case 4:
        MPI_Type_indexed_c(count, large(lengths).data(), large(places).data(), part, type);
        break;
#endif
      default: MPI_Type_indexed(count, lengths.data(), places.data(), part, type);
    }
  }

  // It is resized, since explicit bounds of one member would stand for those of all.
  void make_struct(MPI_Datatype part, MPI_Datatype* type) {
    const MPI_Datatype members[] = {predefined(), part, predefined()};
    const int lengths[] = {below(3), 1 + below(2), below(3)};
    MPI_Aint places[3] = {};
    MPI_Aint end = 0;
    for (const int i : below(2) == 0 ? Ints{0, 1, 2} : Ints{2, 0, 1}) {
      places[i] = end - span_of(members[i]).lower;
      end += (lengths[i] * span_of(members[i]).extent + 7 + below(2)) / 8 * 8;
    }
    MPI_Datatype record = MPI_DATATYPE_NULL;
    MPI_Type_create_struct(3, lengths, places, members, &record);
    MPI_Type_create_resized(record, 0, end, type);
    MPI_Type_free(&record);
  }

  // An array's elements start at 0.
  static MPI_Datatype from_zero(MPI_Datatype part) {
    const MPI_Aint place = -span_of(part).lower;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_hindexed_block(1, 1, &place, part, &type);
    return type;
  }

  void make_subarray(MPI_Datatype part, MPI_Datatype* type) {
    const int dimensions = 1 + below(3);
    Ints sizes, subsizes, starts;
    for (int d = 0; d < dimensions; ++d) {
      subsizes.push_back(1 + below(3));
      starts.push_back(below(2));
      sizes.push_back(subsizes[d] + starts[d] + below(2));
    }
    MPI_Datatype element = from_zero(part);
#if HEAR_HAS_MPI_Type_create_subarray_c
    if (below(2) == 0) {
      MPI_Type_create_subarray_c(dimensions, large(sizes).data(), large(subsizes).data(),
                                 large(starts).data(), order(), element, type);
    }
#endif
    if (*type == MPI_DATATYPE_NULL) {
      MPI_Type_create_subarray(dimensions, sizes.data(), subsizes.data(), starts.data(), order(),
                               element, type);
    }
    MPI_Type_free(&element);
  }

  void make_darray(MPI_Datatype part, MPI_Datatype* type) {
    const int dimensions = 1 + below(2);
    Ints sizes, distributions, lengths, grid;
    int processes = 1;
    for (int d = 0; d < dimensions; ++d) {
      const int kinds[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE};
      distributions.push_back(kinds[below(3)]);
      grid.push_back(distributions[d] == MPI_DISTRIBUTE_NONE ? 1 : 1 + below(3));
      sizes.push_back(2 * grid[d] + (grid[d] > 1 ? grid[d] - 1 + below(2) : below(3)));
      const int length =
          distributions[d] == MPI_DISTRIBUTE_CYCLIC ? 2 : (sizes[d] - 1) / grid[d] + 1;
      lengths.push_back(below(2) == 0 ? length : MPI_DISTRIBUTE_DFLT_DARG);
      processes *= grid[d];
    }
    MPI_Datatype element = from_zero(part);
    const int rank = below(processes);
    MPI_Type_create_darray(processes, rank, dimensions, sizes.data(), distributions.data(),
                           lengths.data(), grid.data(), order(), element, type);
    MPI_Type_free(&element);
  }

  void make_copy(MPI_Datatype part, MPI_Datatype* type) {
    const Span span = span_of(part);
    if (below(2) == 0) {
      MPI_Type_dup(part, type);
    } else {
      MPI_Type_create_resized(part, span.lower - 8, span.extent + 16, type);
    }
  }

  static std::vector<MPI_Count> large(const Ints& values) { return {values.begin(), values.end()}; }

  std::mt19937 generator_;
};

}  // namespace harness
