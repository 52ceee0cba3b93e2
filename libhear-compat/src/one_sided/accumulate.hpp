// The operations of accumulates, on data in its packed form.
#pragma once

#include <cstddef>

#include "datatype/layout.hpp"

namespace hear::shim::one_sided {

// These refuse what the standard does not allow, with MPI_ERR_OP or MPI_ERR_TYPE.
void check_accumulate(MPI_Op op, MPI_Datatype basic_type);
void check_compare_and_swap(const Typemap& typemap, MPI_Comm comm);

// A predefined operation on a predefined type.
class Accumulator {
 public:
  // MPI_REPLACE and MPI_NO_OP also take MPI_DATATYPE_NULL, for a mixture of types. `comm` is any
  // communicator that returns its errors.
  Accumulator(MPI_Op op, MPI_Datatype basic_type, MPI_Comm comm);

  bool has_operand() const { return op_ != MPI_NO_OP; }
  // A long accumulate goes in pieces of this length, which hold whole elements.
  std::size_t piece_bytes() const;
  // Combines `operand` into the `bytes` bytes of `target` from `position` on.
  void apply(const Cursor& target, std::size_t position, std::size_t bytes,
             const std::byte* operand) const;

 private:
  void combine(const std::byte* operand, std::byte* values, std::size_t bytes) const;

  MPI_Op op_;
  MPI_Datatype type_;
  MPI_Comm comm_;
  std::size_t element_bytes_ = 1;
};

}  // namespace hear::shim::one_sided
