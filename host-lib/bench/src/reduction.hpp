// One whole reduction, run once so that its middle rank's steps can be repeated on true operands.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>

#include "buffer.hpp"
#include "hear/call.hpp"

namespace hear::bench {

inline constexpr std::uint32_t kRanks = 4;
inline constexpr std::uint32_t kRank = 1;

// Standard normal floats, or integers of any bit pattern. One in 32 is zero, except in a float
// product, which cannot hold one. `negated` flips the sign of each float.
Buffer make_values(const Request& request, std::uint32_t rank, bool negated = false);

// The ranks of one job, each in its first call. Every job has the same key.
struct Job {
  Job(Request request, std::size_t plain_bytes);

  const Request& request() const { return scheme->request(); }
  Slice slice(std::size_t round) const { return {round, 0, request().count}; }
  Call next_call() { return {communicators[kRank], *scheme}; }

  // The rank's ciphertext, or its lanes if the round is sealed.
  Buffer lanes(std::uint32_t rank, std::size_t round, const Buffer& values, const Buffer& carry);

  std::shared_ptr<const Scheme> scheme;
  std::deque<Communicator> communicators;
  std::deque<Call> calls;
};

// A job that has reduced every round, with the buffers of the last.
struct Reduction : Job {
  Reduction(const Request& request, std::size_t plain_bytes);

  void encrypt(Call& call) { call.encrypt(last, values.data(), carry.data(), wire.data()); }
  // Only the first call's pads fit `total`. Under any other it would decrypt to noise, which takes
  // other branches than real sums do and fails verification.
  void decrypt() {
    calls[kRank].decrypt(last, {0, kRanks - 1}, total.data(), carry.data(), result.data());
  }

  Slice last;
  Buffer values;
  Buffer carry;
  Buffer wire;
  Buffer total;
  Buffer result;
};

}  // namespace hear::bench
