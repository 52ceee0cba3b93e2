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

constexpr double kLargestNormalDraw = 8;

std::shared_ptr<const Scheme> scheme_of(Request request, std::size_t plain_bytes) {
  request.ranks = std::max(request.ranks, kRanks);
  request.count = plain_bytes / info(request.dtype).bytes;
  return make_scheme(request);
}

}  // namespace

Buffer make_values(const Request& request, std::uint32_t rank, const hfp::InputRange& range,
                   bool negated) {
  const DtypeInfo& type = info(request.dtype);
  const bool has_zeros = !type.is_float() || request.op != Op::prod;
  std::mt19937_64 random(rank);
  std::normal_distribution<double> normal;
  const double scale = (negated ? -1 : 1) * std::min(1.0, range.max_magnitude / kLargestNormalDraw);
  const auto draw = [&]() -> std::uint64_t {
    if (has_zeros && random() % kZeroOneIn == 0) return 0;
    if (type.is_float()) return hfp::from_double(type.ieee, scale * normal(random));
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

Job::Job(const Request& request, std::size_t plain_bytes)
    : scheme(scheme_of(request, plain_bytes)),
      communicator(secret, kRank, scheme->request().ranks),
      first_call(communicator, *scheme) {}

Buffer Job::lanes(std::uint32_t rank, std::size_t index, const Buffer& values,
                  const std::byte* carry) const {
  // The pads of kRanks ranks telescope to the same stream as those of any larger job.
  const auto key = make_pad_key(secret);
  Buffer out(round(index).bytes(request().count));
  scheme->admit(slice(index), values.data(), carry);
  scheme->encrypt({*key, 0, rank, kRanks}, slice(index), values.data(), carry, out.data());
  return out;
}

Reduction::Reduction(const Request& request, std::size_t plain_bytes) : Job(request, plain_bytes) {
  const std::size_t count = scheme->request().count;
  std::vector<Buffer> inputs;
  inputs.reserve(kRanks);
  for (std::uint32_t rank = 0; rank < kRanks; ++rank) inputs.push_back(values_of(rank));
  for (std::size_t index = 0; index < scheme->plan().rounds.size(); ++index) {
    Buffer total = lanes(0, index, inputs[0], carry(index));
    for (std::uint32_t rank = 1; rank < kRanks; ++rank) {
      const Buffer operand = lanes(rank, index, inputs[rank], carry(index));
      round(index).combine(total.data(), operand.data(), count);
    }
    Buffer wire(total.size());
    rounds_.push_back({std::move(wire), std::move(total), Buffer(round(index).result_size(count))});
    decrypt(index);
  }
  values_ = std::move(inputs[kRank]);
}

void Reduction::encrypt(Call& call) {
  for (std::size_t index = 0; index < rounds_.size(); ++index) {
    std::byte* wire = rounds_[index].wire.data();
    if (round(index).sealed) {
      call.contribute(slice(index), values_.data(), carry(index), wire);
    } else {
      call.encrypt(slice(index), values_.data(), carry(index), wire);
    }
  }
}

void Reduction::decrypt() {
  for (std::size_t index = 0; index < rounds_.size(); ++index) decrypt(index);
}

void Reduction::decrypt(std::size_t index) {
  const std::byte* total = rounds_[index].total.data();
  std::byte* result = rounds_[index].result.data();
  if (round(index).sealed) {
    first_call.conclude(slice(index), first_call.everyone(), total, carry(index), result);
  } else {
    first_call.decrypt(slice(index), first_call.everyone(), total, carry(index), result);
  }
}

}  // namespace hear::bench
