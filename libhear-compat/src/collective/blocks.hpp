// How the program describes one side of a collective.
#pragma once

#include <concepts>

#include "base/real.hpp"
#include "datatype/layout.hpp"

namespace hear::shim {

// An array of counts or displacements: of int, or of the wider types of a large-count call.
class Numbers {
 public:
  Numbers() = default;
  template <std::signed_integral Number>
  Numbers(const Number* values)  // NOLINT(*-explicit-*): the wrappers pass the program's pointer
      : values_(values), at_([](const void* all, int index) -> MPI_Count {
          return static_cast<const Number*>(all)[index];
        }) {}

  bool is_null() const { return values_ == nullptr; }
  bool is_same_array(const Numbers& other) const { return values_ == other.values_; }
  MPI_Count operator[](int index) const { return at_(values_, index); }

 private:
  const void* values_ = nullptr;
  MPI_Count (*at_)(const void*, int) = nullptr;
};

struct Block {
  const void* address;
  MPI_Count count;
  MPI_Datatype type;

  bool operator==(const Block&) const = default;
};

// A buffer, and the block in it for each rank or neighbour. A block is described only if it is
// used, as the standard lets the other arguments be anything.
struct Blocks {
  enum class Kind {
    single,   // the same block for all
    regular,  // one after another, all of one size
    varied,   // with counts, and offsets in extents
    typed,    // with counts, offsets in bytes, and datatypes
  };

  bool in_place() const { return buffer == MPI_IN_PLACE; }
  bool is_regular() const { return kind == Kind::regular; }
  Block block(int index) const;
  // `any` is a communicator that returns its errors.
  Layout layout(int index, MPI_Comm any) const;

  Kind kind;
  const void* buffer;
  MPI_Count count = 0;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  Numbers counts;
  Numbers offsets;
  const MPI_Datatype* types = nullptr;
};

inline Blocks single(const void* buffer, MPI_Count count, MPI_Datatype type) {
  return {Blocks::Kind::single, buffer, count, type};
}

inline Blocks regular(const void* buffer, MPI_Count count, MPI_Datatype type) {
  return {Blocks::Kind::regular, buffer, count, type};
}

inline Blocks varied(const void* buffer, Numbers counts, Numbers offsets, MPI_Datatype type) {
  return {Blocks::Kind::varied, buffer, 0, type, counts, offsets};
}

inline Blocks typed(const void* buffer, Numbers counts, Numbers offsets,
                    const MPI_Datatype* types) {
  return {Blocks::Kind::typed, buffer, 0, MPI_DATATYPE_NULL, counts, offsets, types};
}

// False if the user has turned off the library's check that input and output are two buffers.
bool library_checks_aliases();

// The error class for MPI_IN_PLACE where the standard does not allow it.
inline constexpr int kMisplacedInPlace = kIsOpenMpi ? MPI_ERR_ARG : MPI_ERR_BUFFER;

}  // namespace hear::shim
