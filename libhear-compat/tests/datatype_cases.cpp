// Messages of derived datatypes. One side has the datatype and the other plain ints, so that an
// error in packing cannot cancel one in unpacking.
#include <functional>
#include <numeric>
#include <vector>

#include "payload.hpp"

using namespace harness;

namespace {

using Ints = std::vector<int>;

// In ints: where an element's parts lie, in the order in which they are sent.
struct Shape {
  Ints places;
  int extent;
  std::function<void(MPI_Datatype*)> make;
};

std::vector<Shape> shapes() {
  Ints every_other(100'000);
  for (int i = 0; i < std::ssize(every_other); ++i) every_other[i] = 2 * i;
  const auto permuting = [](MPI_Datatype* type) {
    MPI_Type_create_indexed_block(3, 1, Ints{2, 0, 1}.data(), MPI_INT, type);
  };
  const auto pair_of_those = [permuting](MPI_Datatype* type) {
    MPI_Datatype part = MPI_DATATYPE_NULL;
    permuting(&part);
    MPI_Type_contiguous(2, part, type);
    MPI_Type_free(&part);
  };
  const auto record = [](MPI_Datatype* type) {
    const MPI_Aint places[] = {12, 0};
    const MPI_Datatype parts[] = {MPI_INT, MPI_INT};
    MPI_Type_create_struct(2, Ints{1, 2}.data(), places, parts, type);
  };
  return {
      {{0, 1, 2}, 3, [](MPI_Datatype* type) { MPI_Type_contiguous(3, MPI_INT, type); }},
      {{0, 1, 3, 4, 6, 7}, 8, [](MPI_Datatype* type) { MPI_Type_vector(3, 2, 3, MPI_INT, type); }},
      {{2, 0, 1}, 3, permuting},
      {{2, 0, 1, 5, 3, 4}, 6, pair_of_those},
      {{3, 0, 1}, 4, record},
      {every_other, 199'999,
       [](MPI_Datatype* type) { MPI_Type_vector(100'000, 1, 2, MPI_INT, type); }}};
}

// With `from_bottom`, the buffer is MPI_BOTTOM and the datatype holds the address.
MPI_Datatype committed(const Shape& shape, const Ints& memory, bool from_bottom) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  shape.make(&type);
  if (from_bottom) {
    MPI_Datatype part = type;
    MPI_Aint address = 0;
    MPI_Get_address(memory.data(), &address);
    MPI_Type_create_hindexed_block(1, 1, &address, part, &type);
    MPI_Type_free(&part);
  }
  MPI_Type_commit(&type);
  return type;
}

// The datatype is freed before the wait, and the message received ends one int short.
void round_trip(const Shape& shape, int count, bool from_bottom) {
  const int parts = static_cast<int>(shape.places.size());
  const int ints = count * parts;
  Ints memory(static_cast<std::size_t>(count) * shape.extent);
  Ints packed(ints);
  Ints expected_packed(ints);
  Ints expected_memory(memory.size(), -1);
  std::iota(memory.begin(), memory.end(), 0);
  for (int i = 0; i < ints; ++i) {
    const int place = expected_packed[i] = i / parts * shape.extent + shape.places[i % parts];
    if (i + 1 < ints) expected_memory[place] = place;
  }
  void* base = from_bottom ? MPI_BOTTOM : memory.data();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status;

  MPI_Datatype type = committed(shape, memory, from_bottom);
  MPI_Isend(base, count, type, next_rank(), 0, MPI_COMM_WORLD, &request);
  MPI_Type_free(&type);
  MPI_Recv(packed.data(), ints, MPI_INT, previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(packed == expected_packed);

  memory.assign(memory.size(), -1);
  type = committed(shape, memory, from_bottom);
  MPI_Recv_init(base, count, type, previous_rank(), 1, MPI_COMM_WORLD, &request);
  MPI_Type_free(&type);
  MPI_Start(&request);
  MPI_Send(expected_packed.data(), ints - 1, MPI_INT, next_rank(), 1, MPI_COMM_WORLD);
  MPI_Wait(&request, &status);
  MPI_Request_free(&request);
  CHECK(memory == expected_memory);

  int whole = 0;
  int elements = 0;
  type = committed(shape, memory, from_bottom);
  MPI_Get_count(&status, type, &whole);
  MPI_Get_elements(&status, type, &elements);
  MPI_Type_free(&type);
  CHECK(whole == MPI_UNDEFINED && elements == ints - 1);
}

}  // namespace

CASE(derived_datatypes) {
  for (const Shape& shape : shapes()) {
    const int element_bytes = 4 * static_cast<int>(shape.places.size());
    for (const int bytes : kFewSizes) {
      for (const bool from_bottom : {false, true})
        round_trip(shape, bytes / element_bytes + 1, from_bottom);
    }
  }
}

CASE(predefined_type_with_a_gap) {
  struct Pair {
    short value;
    int index;
    bool operator==(const Pair&) const = default;
  };
  const auto pairs_of = [](int rank) {
    std::vector<Pair> pairs(50'001);
    for (int i = 0; i < std::ssize(pairs); ++i) pairs[i] = {static_cast<short>(i % 999), i + rank};
    return pairs;
  };
  std::vector<Pair> pairs = pairs_of(rank_in());
  MPI_Status status;
  int count = static_cast<int>(pairs.size());
  MPI_Sendrecv_replace(pairs.data(), count, MPI_SHORT_INT, next_rank(), 0, previous_rank(), 0,
                       MPI_COMM_WORLD, &status);
  MPI_Get_count(&status, MPI_SHORT_INT, &count);
  CHECK(pairs == pairs_of(previous_rank()) && count == std::ssize(pairs));
}
