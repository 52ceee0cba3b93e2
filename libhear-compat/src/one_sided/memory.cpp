#include "one_sided/memory.hpp"

#include <algorithm>
#include <cstring>
#include <iterator>

namespace hear::shim::one_sided {

Memory::Memory(const Segment& segment) : segment_(segment) {
  if (segment.bytes > 0) attach(segment.base, segment.bytes);
}

void Memory::attach(const void* base, MPI_Aint bytes) {
  const auto first = reinterpret_cast<MPI_Aint>(base);
  const std::lock_guard lock(regions_mutex_);
  regions_.emplace(first, reinterpret_cast<MPI_Aint>(moved(base, bytes)));
}

void Memory::detach(const void* base) {
  const std::lock_guard lock(regions_mutex_);
  const auto [first, last] = regions_.equal_range(reinterpret_cast<MPI_Aint>(base));
  if (first != last) regions_.erase(std::prev(last));
}

std::optional<MPI_Aint> Memory::address_of(MPI_Aint displacement) const {
  MPI_Aint address = 0;
  if (__builtin_mul_overflow(displacement, segment_.unit_bytes, &address) ||
      __builtin_add_overflow(address, reinterpret_cast<MPI_Aint>(segment_.base), &address)) {
    return std::nullopt;
  }
  return address;
}

// Regions may touch, and MPICH lets them overlap.
bool Memory::covers(MPI_Aint address, Bounds bounds) const {
  MPI_Aint next = 0;
  MPI_Aint end = 0;
  if (__builtin_add_overflow(address, bounds.lower, &next) ||
      __builtin_add_overflow(address, bounds.upper, &end)) {
    return false;
  }
  const std::lock_guard lock(regions_mutex_);
  while (next < end) {
    const auto holder =
        std::find_if(std::reverse_iterator(regions_.upper_bound(next)), regions_.rend(),
                     [&](const auto& region) { return region.second > next; });
    if (holder == regions_.rend()) return false;
    next = holder->second;
  }
  return true;
}

std::optional<Layout> Memory::locate(MPI_Aint displacement, MPI_Aint offset_bytes,
                                     std::size_t bytes) const {
  const std::optional<MPI_Aint> address = address_of(displacement);
  Bounds bounds{offset_bytes, 0};
  if (!address || __builtin_add_overflow(offset_bytes, bytes, &bounds.upper) ||
      !covers(*address, bounds)) {
    return std::nullopt;
  }
  return Layout({moved(nullptr, *address + offset_bytes), bytes});
}

std::optional<Layout> Memory::locate(MPI_Aint displacement, std::size_t count,
                                     const std::shared_ptr<const Typemap>& typemap) const {
  const std::optional<MPI_Aint> address = address_of(displacement);
  const std::optional<Bounds> bounds = typemap->true_bounds(count);
  if (!address || !bounds) return std::nullopt;
  bool is_inside = covers(*address, *bounds);
  if (!is_inside && segment_.bytes == 0) {
    // The gaps of a datatype may lie between the regions of a dynamic window.
    is_inside = true;
    typemap->for_each_run(0, count * typemap->size(), [&](const Runs& runs) {
      for (std::size_t run = 0; run < runs.count && is_inside; ++run) {
        const MPI_Aint first = runs.offset + static_cast<MPI_Aint>(run) * runs.stride;
        is_inside = covers(*address, {first, first + static_cast<MPI_Aint>(runs.bytes)});
      }
    });
  }
  if (!is_inside) return std::nullopt;
  return Layout(moved(nullptr, *address), static_cast<MPI_Count>(count), typemap);
}

void Memory::accumulate(const Accumulator& accumulator, const Cursor& target, std::size_t position,
                        std::size_t bytes, const std::byte* operand, std::byte* before) {
  const std::lock_guard lock(atomics_mutex_);
  if (before != nullptr) target.copy_out(position, {before, bytes});
  accumulator.apply(target, position, bytes, operand);
}

void Memory::compare_and_swap(const Layout& target, const std::byte* operands, std::byte* before) {
  const std::size_t bytes = target.bytes();
  const std::lock_guard lock(atomics_mutex_);
  std::memcpy(before, target.contiguous(), bytes);
  if (std::memcmp(before, operands + bytes, bytes) == 0)
    std::memcpy(target.contiguous(), operands, bytes);
}

}  // namespace hear::shim::one_sided
