// One whole reduction, run once so that the steps of rank `kRank` can be timed repeatedly on real
// operands.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "buffer.hpp"
#include "hear/call.hpp"

namespace hear::bench {

// The ranks that hold values. A request for more adds ranks of zeros, whose pads cancel.
inline constexpr std::uint32_t kRanks = 4;
inline constexpr std::uint32_t kRank = 1;

// Standard normal floats, narrowed if `range` is too small for them, or integers of any bit
// pattern. One in 32 is zero, except in a float product, which cannot hold one. `negated` flips the
// sign of each float.
Buffer make_values(const Request& request, std::uint32_t rank, const hfp::InputRange& range = {},
                   bool negated = false);

// Rank `kRank` of a job, in its first call. Every job has the same key.
struct Job {
  Job(const Request& request, std::size_t plain_bytes);

  const Request& request() const { return scheme->request(); }
  const Round& round(std::size_t index) const { return scheme->plan().rounds[index]; }
  Slice slice(std::size_t round) const { return {round, 0, request().count}; }
  Call next_call() { return {communicator, *scheme}; }

  Buffer values_of(std::uint32_t rank, bool negated = false) const {
    return make_values(request(), rank, scheme->plan().input_range, negated);
  }
  // A rank's ciphertext in the first call, or its lanes if the round is sealed.
  Buffer lanes(std::uint32_t rank, std::size_t index, const Buffer& values,
               const std::byte* carry) const;

  Secret secret = Secret::from_seed(1);
  std::shared_ptr<const Scheme> scheme;
  Communicator communicator;
  Call first_call;
};

// A job that has reduced every round, with the buffers of each.
class Reduction : public Job {
 public:
  Reduction(const Request& request, std::size_t plain_bytes);

  void encrypt(Call& call);
  // Only the first call's pads fit the totals. Under any other they would decrypt to noise, which
  // takes other branches than real sums do and fails verification.
  void decrypt();

 private:
  struct RoundBuffers {
    Buffer wire;
    Buffer total;
    Buffer result;
  };

  const std::byte* carry(std::size_t index) const {
    return index == 0 ? nullptr : rounds_[index - 1].result.data();
  }
  void decrypt(std::size_t index);

  Buffer values_;
  std::vector<RoundBuffers> rounds_;
};

}  // namespace hear::bench
