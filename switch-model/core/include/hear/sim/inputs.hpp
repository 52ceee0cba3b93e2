// Each rank's plaintext, produced a range at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "hear/scheme.hpp"
#include "hear/sim/coverage.hpp"

namespace hear::sim {

class Inputs {
 public:
  virtual ~Inputs() = default;
  // Safe from any number of threads.
  virtual void read(std::uint32_t rank, Range elements, std::byte* out) const = 0;
};

// Seeded values in the range that a scheme admits, which keep the operation's result interesting.
std::unique_ptr<Inputs> generated_inputs(const Request& request, const hfp::InputRange& range,
                                         std::uint64_t seed);

// A raw little-endian array of ranks by elements.
std::unique_ptr<Inputs> file_inputs(const Request& request, const std::string& path);

}  // namespace hear::sim
