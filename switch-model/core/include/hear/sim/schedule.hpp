// Who sends what to whom in a host algorithm. The vector is cut into blocks; in each step a rank
// sends at most one run of blocks and receives at most one.
#pragma once

#include <cstdint>
#include <optional>

#include "hear/sim/config.hpp"
#include "hear/sim/coverage.hpp"

namespace hear::sim {

struct Leg {
  std::uint32_t peer;
  Range blocks;
};

struct Step {
  std::optional<Leg> send;
  std::optional<Leg> receive;
  bool reduces = false;    // what is received is combined with the rank's own, not copied over it
  bool completes = false;  // the received blocks are then final
};

// Recursive doubling and Rabenseifner take the nearest partner first. Ranks beyond a power of two
// hand their vector to a neighbour before the first step, and get the result after the last.
class Schedule {
 public:
  Schedule(Algorithm algorithm, std::uint32_t ranks);

  Algorithm algorithm() const { return algorithm_; }
  std::uint32_t blocks() const;
  std::uint32_t steps() const;
  // The most operations that a value passes through.
  std::uint32_t depth() const;
  Step step(std::uint32_t rank, std::uint32_t index) const;

 private:
  Step ring_step(std::uint32_t rank, std::uint32_t index) const;
  Step fold_step(std::uint32_t rank, bool unfolding) const;
  Step core_step(std::uint32_t member, std::uint32_t index) const;

  Algorithm algorithm_;
  std::uint32_t ranks_;
  std::uint32_t levels_;
  std::uint32_t extra_;  // ranks beyond 2^levels
};

}  // namespace hear::sim
