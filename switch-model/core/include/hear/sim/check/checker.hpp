// Checks decrypted values against a reference that is computed from the plaintexts alone.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "hear/schedule.hpp"
#include "hear/scheme.hpp"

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

// The reduction that a result must equal. A collective that only moves data is described as an
// exclusive or over one rank.
struct Reduction {
  Dtype dtype;
  Op op;
  std::uint32_t ranks;
  std::function<void(std::uint32_t rank, Range elements, std::byte* out)> read;
};

// Integers must be exact, and floats within the scheme's error bound. `elements` lie within
// `vector`, the range that the scheme encrypted. The scheme's blocks are counted from its
// beginning.
void check(const Reduction& reduction, const ErrorBound& bound, Range vector, Range elements,
           const std::byte* result, Verdict& verdict);

}  // namespace hear::sim
