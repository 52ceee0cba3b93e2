#include "reduce/items.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/buffer.hpp"
#include "base/failure.hpp"
#include "base/options.hpp"
#include "datatype/layout.hpp"
#include "hear/error.hpp"
#include "runtime/reduce_locally.hpp"

namespace hear::shim {

Elements::Elements(const Route& route, MPI_Comm comm) : route_(route), comm_(comm) {
  if (route.scheme) {
    size_ = info(route.scheme->request().dtype).bytes;
    extent_ = true_extent_ = static_cast<MPI_Aint>(size_);
    return;
  }
  MPI_Count size = 0;
  MPI_Aint begin = 0;
  check(PMPI_Type_size_x(route.key.type, &size));
  check(PMPI_Type_get_extent(route.key.type, &begin, &extent_));
  check(PMPI_Type_get_true_extent(route.key.type, &true_begin_, &true_extent_));
  if (size > 1 << 30) refuse("one element of the datatype is over 1 GiB; use a smaller datatype");
  size_ = size;
  already_packed_ = true_begin_ == 0 && extent_ == size && true_extent_ == size;
}

std::size_t Elements::block_elements() const {
  return options().block_elements_for(1, std::max<std::size_t>(size_, std::abs(extent_)));
}

std::byte* Elements::element(const std::byte* buffer, std::size_t index) const {
  return moved(buffer, static_cast<MPI_Aint>(index) * extent_);
}

void Elements::pack(const std::byte* buffer, std::size_t first, std::size_t count,
                    std::byte* packed) const {
  if (already_packed_)
    return static_cast<void>(std::memcpy(packed, element(buffer, first), offset(count)));
  shim::pack(element(buffer, first), count, route_.key.type, {packed, offset(count)}, comm_);
}

void Elements::unpack(const std::byte* packed, std::size_t count, std::byte* buffer,
                      std::size_t first) const {
  if (already_packed_)
    return static_cast<void>(std::memcpy(element(buffer, first), packed, offset(count)));
  shim::unpack({packed, offset(count)}, element(buffer, first), count, route_.key.type, comm_);
}

void Elements::combine(Range items, const std::byte* lower, std::byte* higher) const {
  const std::size_t count = items.size();
  if (route_.scheme) return route_.scheme->plan().rounds[0].combine(higher, lower, count);
  const auto reduce = [&](const std::byte* in, std::byte* in_out) {
    reduce_locally(in, in_out, static_cast<int>(count), route_.key.type, route_.key.op);
  };
  if (already_packed_) return reduce(lower, higher);

  // Room for whole elements, as an operation may copy their padding, and aligned as they would be.
  constexpr MPI_Aint kAlignment = 64;
  const MPI_Aint reach = static_cast<MPI_Aint>(count) * extent_;
  const MPI_Aint begin = (true_begin_ + std::min<MPI_Aint>(reach, 0) - kAlignment) & -kAlignment;
  const std::size_t bytes = true_extent_ + std::abs(reach) + 2 * kAlignment;
  const Buffer first(bytes);
  const Buffer second(bytes);
  unpack(lower, count, moved(first.data(), -begin), 0);
  unpack(higher, count, moved(second.data(), -begin), 0);
  reduce(moved(first.data(), -begin), moved(second.data(), -begin));
  pack(moved(second.data(), -begin), 0, count, higher);
}

}  // namespace hear::shim
