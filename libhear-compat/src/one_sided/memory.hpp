// One rank's memory in a window, and the check that an access stays inside it.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "datatype/layout.hpp"
#include "one_sided/accumulate.hpp"

namespace hear::shim::one_sided {

// A memory barrier, for other threads and for the processes that share a window.
inline void order_loads_and_stores() {
  __sync_synchronize();
}

struct Segment {
  void* base = nullptr;
  MPI_Aint bytes = 0;
  MPI_Aint unit_bytes = 1;  // of a displacement
};

class Memory {
 public:
  // A dynamic window starts with an empty segment, and its displacements are addresses.
  explicit Memory(const Segment& segment);

  void attach(const void* base, MPI_Aint bytes);
  void detach(const void* base);

  // The memory that an access covers. Empty if any byte lies outside the window.
  std::optional<Layout> locate(MPI_Aint displacement, MPI_Aint offset_bytes,
                               std::size_t bytes) const;
  std::optional<Layout> locate(MPI_Aint displacement, std::size_t count,
                               const std::shared_ptr<const Typemap>& typemap) const;

  // `accumulate` and `compare_and_swap` are atomic with respect to each other. `before` gets the
  // earlier contents, and may be null in `accumulate`.
  void accumulate(const Accumulator& accumulator, const Cursor& target, std::size_t position,
                  std::size_t bytes, const std::byte* operand, std::byte* before);
  // `operands` are the new value and then the one to compare with.
  void compare_and_swap(const Layout& target, const std::byte* operands, std::byte* before);

 private:
  std::optional<MPI_Aint> address_of(MPI_Aint displacement) const;
  bool covers(MPI_Aint address, Bounds bounds) const;

  const Segment segment_;
  mutable std::mutex regions_mutex_;
  std::multimap<MPI_Aint, MPI_Aint> regions_;  // from the first address to the one past the last
  std::mutex atomics_mutex_;  // the library is called under it, but only to compute
};

}  // namespace hear::shim::one_sided
