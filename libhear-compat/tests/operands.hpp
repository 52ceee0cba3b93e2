// Datatypes with operations, and the arithmetic that gives their expected results without MPI.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace harness {

// The functions take one element, aligned, and touch only the bytes that the datatype covers.
struct Operand {
  std::string name;
  MPI_Datatype type;
  MPI_Op op;
  std::size_t extent;
  std::function<void(std::uint64_t random, void* element)> fill;
  std::function<void(const void* lower, void* higher)> fold;
  std::function<bool(const void* got, const void* expected)> same;
  bool has_padding = false;  // bytes whose content is unspecified
};

// Every pair that the standard allows. Float inputs give exact results in any order, and those of
// sums and products may be off by the parameter TOLERANCE, relative to the larger of 1 and the
// result.
const std::vector<Operand>& predefined_operands();
// By a name such as "MPI_INT MPI_SUM".
const Operand& operand(const std::string& name);

// A sum of doubles that must round, so that the order of additions shows in the result.
Operand rounding_sum();

// Composes affine maps, which does not commute, on a struct with gaps that must stay as they are.
// The caller frees the datatype and the operation.
Operand make_composition();

}  // namespace harness
