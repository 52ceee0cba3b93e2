// How a plane of ciphertext lanes is handed to the MPI library's own reduction.
#pragma once

#include <cstddef>

#include "base/real.hpp"
#include "hear/plane.hpp"

namespace hear::shim {

struct WireType {
  explicit WireType(const Plane& plane);
  bool operator==(const WireType&) const = default;

  MPI_Datatype type;
  MPI_Op op;
  std::size_t bytes;  // of one `type`
  // Some libraries' 8- and 16-bit sums saturate. Such lanes travel in the low bits of 32.
  bool widened = false;
};

// Frees the datatypes and the operation that were made for HFP.
void free_wire_types();

}  // namespace hear::shim
