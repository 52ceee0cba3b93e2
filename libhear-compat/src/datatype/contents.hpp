// What the library says about how a datatype was made.
#pragma once

#include <cstdint>
#include <vector>

#include "base/real.hpp"

namespace hear::shim {

// The constructor that made the datatype, or MPI_COMBINER_NAMED.
int combiner_of(MPI_Datatype type);
// Whether datatypes of this combiner are the library's own, which nobody frees.
bool is_predefined(int combiner);

// Refuses a datatype that is not committed, or not a valid handle. `comm` is any communicator that
// returns its errors.
void require_committed(MPI_Datatype type, MPI_Comm comm);

// The arguments of a datatype's constructor, read in their order, whichever form of it was called.
class Contents {
 public:
  explicit Contents(MPI_Datatype type);
  ~Contents();
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;

  // The next argument. `next_integer` reads an int, `next_count` an int or MPI_Count, and
  // `next_address` an MPI_Aint or MPI_Count.
  int next_integer() { return integers_.at(integers_read_++); }
  MPI_Aint next_count() { return large_.empty() ? next_integer() : large_.at(others_read_++); }
  MPI_Aint next_address() {
    return large_.empty() ? addresses_.at(others_read_++) : large_.at(others_read_++);
  }
  std::vector<int> next_integers(std::size_t count);
  std::vector<MPI_Aint> next_counts(std::size_t count);

  int combiner = MPI_COMBINER_NAMED;
  std::vector<MPI_Datatype> types;

 private:
  std::vector<int> integers_;
  std::vector<MPI_Aint> addresses_;
  std::vector<MPI_Count> large_;
  std::size_t integers_read_ = 0;
  std::size_t others_read_ = 0;
};

// A predefined type, or MPI_DATATYPE_NULL, in a form that means the same on all ranks. Handles may
// differ between ranks.
struct PortableType {
  std::int32_t combiner;
  std::int32_t arguments[3];
};

PortableType portable_form(MPI_Datatype predefined);
// Refuses what names no predefined type with MPI_ERR_TYPE, as far as the library checks handles. It
// is for authenticated input: a made-up handle or precision can end the process.
MPI_Datatype predefined_from(const PortableType& portable, MPI_Comm comm);

}  // namespace hear::shim
