// Who sends what to whom in a host algorithm. The vector is cut into blocks; in each step a rank
// sends at most one run of blocks and receives at most one.
#pragma once

#include <cstdint>
#include <optional>

namespace hear {

enum class HostAlgorithm { ring, recursive_doubling, rabenseifner };

inline constexpr std::uint64_t kShortVectorBytes = 8192;

// Latency limits the speed of small vectors, and bandwidth that of large ones.
constexpr HostAlgorithm algorithm_by_size(std::uint64_t bytes,
                                          std::uint64_t short_bytes = kShortVectorBytes) {
  return bytes <= short_bytes ? HostAlgorithm::recursive_doubling : HostAlgorithm::rabenseifner;
}

struct Range {
  std::uint64_t begin;
  std::uint64_t end;
  std::uint64_t size() const { return end - begin; }
};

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

// Recursive doubling and Rabenseifner take the nearest partner first, which keeps the order of the
// operands, unless told otherwise. Ranks beyond a power of two hand their vector to a neighbour
// before the first step, and get the result after the last.
class Schedule {
 public:
  Schedule(HostAlgorithm algorithm, std::uint32_t ranks, bool farthest_first = false);

  HostAlgorithm algorithm() const { return algorithm_; }
  std::uint32_t blocks() const;
  std::uint32_t steps() const;
  // The most operations that a value passes through.
  std::uint32_t depth() const;
  Step step(std::uint32_t rank, std::uint32_t index) const;

 private:
  Step ring_step(std::uint32_t rank, std::uint32_t index) const;
  Step fold_step(std::uint32_t rank, bool unfolding) const;
  Step core_step(std::uint32_t member, std::uint32_t index) const;

  HostAlgorithm algorithm_;
  bool farthest_first_;
  std::uint32_t ranks_;
  std::uint32_t levels_;
  std::uint32_t extra_;  // ranks beyond 2^levels
};

}  // namespace hear
