#include "reduction.hpp"

#include <algorithm>
#include <cstring>
#include <random>
#include <utility>

#include "hear/hfp/fpu.hpp"

namespace hear::bench {
namespace {

// Longer vectors repeat, with a period that no branch predictor can learn.
constexpr std::size_t kDistinctBytes = std::size_t{256} * 1024;
constexpr std::uint64_t kZeroOneIn = 32;

Buffer combined(Job& job, std::size_t round, const std::vector<Buffer>& values,
                const Buffer& carry) {
  Buffer total = job.lanes(0, round, values[0], carry);
  for (std::uint32_t rank = 1; rank < kRanks; ++rank) {
    const Buffer operand = job.lanes(rank, round, values[rank], carry);
    job.scheme->plan().rounds[round].combine(total.data(), operand.data(), job.request().count);
  }
  return total;
}

}  // namespace

Buffer make_values(const Request& request, std::uint32_t rank, bool negated) {
  const DtypeInfo& type = info(request.dtype);
  const bool has_zeros = !type.is_float() || request.op != Op::prod;
  std::mt19937_64 random(rank);
  std::normal_distribution<double> normal;
  const auto draw = [&]() -> std::uint64_t {
    if (has_zeros && random() % kZeroOneIn == 0) return 0;
    if (type.is_float()) return hfp::from_double(type.ieee, (negated ? -1 : 1) * normal(random));
    return type.kind == Kind::boolean ? random() % 2 : random();
  };

  Buffer values(request.count * type.bytes);
  const std::size_t distinct = std::min(values.size(), kDistinctBytes);
  for (std::size_t i = 0; i < distinct / type.bytes; ++i) {
    hfp::store_bytes(values.data(), i, type.bytes, draw());
  }
  for (std::size_t done = distinct; done < values.size(); done += distinct) {
    std::memcpy(values.data() + done, values.data(), std::min(distinct, values.size() - done));
  }
  return values;
}

Job::Job(Request request, std::size_t plain_bytes) {
  request.ranks = kRanks;
  request.count = plain_bytes / info(request.dtype).bytes;
  scheme = make_scheme(request);
  const Secret secret = Secret::from_seed(1);
  for (std::uint32_t rank = 0; rank < kRanks; ++rank) {
    calls.emplace_back(communicators.emplace_back(secret, rank, kRanks), *scheme);
  }
}

Buffer Job::lanes(std::uint32_t rank, std::size_t round, const Buffer& values,
                  const Buffer& carry) {
  const Round& planned = scheme->plan().rounds[round];
  Buffer out(planned.bytes(request().count));
  if (planned.sealed) {
    calls[rank].contribute(slice(round), values.data(), carry.data(), out.data());
  } else {
    calls[rank].encrypt(slice(round), values.data(), carry.data(), out.data());
  }
  return out;
}

Reduction::Reduction(const Request& request, std::size_t plain_bytes)
    : Job(request, plain_bytes), last(slice(scheme->plan().rounds.size() - 1)) {
  std::vector<Buffer> inputs;
  inputs.reserve(kRanks);
  for (std::uint32_t rank = 0; rank < kRanks; ++rank) {
    inputs.push_back(make_values(scheme->request(), rank));
  }
  // Every round but the last is a sealed one.
  for (std::size_t round = 0; round < last.round; ++round) {
    const Buffer lanes = combined(*this, round, inputs, carry);
    Buffer agreed(last.count * scheme->plan().rounds[round].result_bytes);
    calls[kRank].conclude(slice(round), {0, kRanks - 1}, lanes.data(), carry.data(), agreed.data());
    carry = std::move(agreed);
  }
  total = combined(*this, last.round, inputs, carry);
  values = std::move(inputs[kRank]);
  wire = Buffer(total.size());
  result = Buffer(plain_bytes);
}

}  // namespace hear::bench
