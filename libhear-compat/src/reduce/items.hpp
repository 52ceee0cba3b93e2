// The values of a sealed reduction, packed without gaps.
#pragma once

#include <cstddef>

#include "base/real.hpp"
#include "hear/schedule.hpp"
#include "reduce/route.hpp"

namespace hear::shim {

class Items {
 public:
  virtual ~Items() = default;
  // The bytes before an item.
  virtual std::size_t offset(std::size_t item) const = 0;
  // higher = lower op higher, for these items. Both pointers are to the first of them.
  virtual void combine(Range items, const std::byte* lower, std::byte* higher) const = 0;
  // Whether `combine` calls a function of the program's.
  virtual bool calls_program() const { return false; }
};

// The elements of an MPI datatype. Types and operations that the host library knows use its
// arithmetic, as the libraries' own gets unsigned minima and narrow sums wrong.
class Elements final : public Items {
 public:
  // `comm` is any communicator, which packing asks for.
  Elements(const Route& route, MPI_Comm comm);

  std::size_t block_elements() const;
  std::size_t offset(std::size_t item) const override { return item * size_; }
  void combine(Range items, const std::byte* lower, std::byte* higher) const override;
  bool calls_program() const override { return route_.has_user_op; }

  // Between the program's layout, from element `first`, and the packed one.
  void pack(const std::byte* buffer, std::size_t first, std::size_t count, std::byte* packed) const;
  void unpack(const std::byte* packed, std::size_t count, std::byte* buffer,
              std::size_t first) const;

 private:
  std::byte* element(const std::byte* buffer, std::size_t index) const;

  const Route& route_;
  MPI_Comm comm_;
  std::size_t size_ = 0;
  MPI_Aint extent_ = 0;
  MPI_Aint true_begin_ = 0;
  MPI_Aint true_extent_ = 0;
  bool already_packed_ = true;
};

}  // namespace hear::shim
