// Judges decrypted values by a reference that is computed from the plaintexts alone.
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

// Data that is only moved is the exclusive or of one rank's bytes.
struct Reduction {
  Dtype dtype;
  Op op;
  std::uint32_t ranks;
  std::function<void(std::uint32_t rank, Range elements, std::byte* out)> read;
};

// Integers must be exact, and floats within the scheme's error bound. The elements lie in `vector`,
// which is what the scheme encrypted, and whose beginning its blocks are counted from.
void check(const Reduction& reduction, const ErrorBound& bound, Range vector, Range elements,
           const std::byte* result, Verdict& verdict);

}  // namespace hear::sim
