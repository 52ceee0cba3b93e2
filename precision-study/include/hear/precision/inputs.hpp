// What the ranks contribute to a batch of trials. Each trial is one element of a reduction.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "hear/types.hpp"

namespace hear::precision {

enum class Distribution { exponential, uniform, normal, cancellation };
inline constexpr std::array<std::string_view, 4> kDistributionNames{"exponential", "uniform",
                                                                    "normal", "cancellation"};

// Shared between the threads that work and the one that watches them.
struct Progress {
  std::atomic<std::uint64_t> values = 0;  // read so far, once for each pass over the inputs
  std::atomic<bool> stop = false;         // makes every pass throw at its next rank
};

struct Inputs {
  Dtype dtype = Dtype::float32;  // a real type
  Op op = Op::sum;               // sum or prod
  std::uint32_t ranks = 1;
  std::size_t trials = 0;
  std::uint64_t first_trial = 0;  // a drawn value depends on its trial's number, not on the batch
  std::uint64_t seed = 1;
  Distribution distribution = Distribution::normal;
  const std::byte* given = nullptr;  // ranks x trials values, in place of the distribution
  Progress* progress = nullptr;

  // No drawn magnitude is larger.
  double largest_drawn() const;

  // One pass. Only the current rank's values are in memory.
  void for_each_rank(const std::function<void(std::uint32_t, const std::byte*)>& use) const;
};

}  // namespace hear::precision
