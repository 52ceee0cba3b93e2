// Judges decrypted values by a reference that is computed from the plaintexts alone.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hear/sim/run/model.hpp"

namespace hear::sim {

struct Verdict {
  std::uint64_t elements = 0;
  std::uint64_t wrong = 0;
  double max_error = 0;  // relative to the sum of magnitudes, or to the product

  void add(const Verdict& other) {
    elements += other.elements;
    wrong += other.wrong;
    max_error = std::max(max_error, other.max_error);
  }
};

// Integers must be exact, and floats within the scheme's error bound.
void check(const Reduction& reduction, const ErrorBound& bound, Range elements,
           const std::byte* result, Verdict& verdict);

}  // namespace hear::sim
