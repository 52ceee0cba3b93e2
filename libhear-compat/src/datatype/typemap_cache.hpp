// The typemaps of named datatypes, found without a lock, as every short message needs one.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>

#include "datatype/typemap.hpp"

namespace hear::shim {

class NamedTypemaps {
 public:
  // Null until `typemap_of` has seen the datatype, and for one that is not named.
  const Typemap* find(MPI_Datatype type) const {
    for (std::size_t slot = first_slot(type);; slot = (slot + 1) % kSlots) {
      const Item* const item = slots_[slot].load(std::memory_order_acquire);
      if (item == nullptr) return nullptr;
      if (item->type == type) return &item->typemap;
    }
  }
  // The result lasts as long as the process.
  const Typemap* add(MPI_Datatype type, Typemap typemap);

 private:
  // A library names about a hundred datatypes, so most slots stay empty.
  static constexpr int kSlotBits = 10;
  static constexpr std::size_t kSlots = std::size_t{1} << kSlotBits;

  struct Item {
    MPI_Datatype type;
    Typemap typemap;
  };

  static std::size_t first_slot(MPI_Datatype type) {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return std::hash<MPI_Datatype>{}(type)*kGoldenRatio >> (64 - kSlotBits);
  }

  std::array<std::atomic<const Item*>, kSlots> slots_{};
};

inline constinit NamedTypemaps named_typemaps;

}  // namespace hear::shim
