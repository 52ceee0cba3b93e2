// Each rank's plaintext, produced a range at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "hear/schedule.hpp"
#include "hear/scheme.hpp"

namespace hear::sim {

class Inputs {
 public:
  virtual ~Inputs() = default;
  // Safe from any number of threads.
  virtual void read(std::uint32_t rank, Range elements, std::byte* out) const = 0;
};

struct Generation {
  hfp::InputRange admitted;       // the magnitudes that the scheme admits
  std::uint32_t local_ranks = 1;  // the most ranks that a host combines before it encrypts
  double decades = 0;             // over which the elements' magnitudes spread
  std::uint64_t seed = 0;
};

// Whether `decades` has an effect on the values of such a reduction.
inline bool spreads_magnitudes(Dtype dtype, Op op) {
  return info(dtype).is_float() && op != Op::prod;
}

// Seeded values that the scheme admits. They avoid trivial results, such as a product that is
// always 0.
std::unique_ptr<Inputs> generated_inputs(const Request& request, const Generation& generation);

// A raw little-endian array of ranks by elements.
std::unique_ptr<Inputs> file_inputs(const Request& request, const std::string& path);

}  // namespace hear::sim
