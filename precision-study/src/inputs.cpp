#include "hear/precision/inputs.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>
#include <vector>

#include "hear/hfp/fpu.hpp"
#include "hear/hfp/packing.hpp"

namespace hear::precision {
namespace {

// The output function of SplitMix64.
std::uint64_t mix(std::uint64_t state) {
  state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
  state = (state ^ state >> 27) * 0x94d049bb133111eb;
  return state ^ state >> 31;
}

// The random numbers of one rank in one trial, which can be drawn again in any order.
class Draws {
 public:
  Draws(std::uint64_t trial_key, std::uint32_t rank) : state_(mix(trial_key + rank * kStep)) {}

  double unit() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  int between(int lowest, int highest) {
    return lowest + static_cast<int>(unit() * (highest - lowest + 1));
  }
  // Any of the type's numbers of magnitude in [1, 2).
  double signed_mantissa(hfp::Ieee type) {
    const std::uint64_t bits = next();
    const std::uint64_t one = std::uint64_t{1} << type.fraction_bits;
    const double mantissa =
        static_cast<double>(one | (bits & (one - 1))) / static_cast<double>(one);
    return bits >> 63 != 0 ? -mantissa : mantissa;
  }
  // Box-Muller, cut off below 7.
  double normal() {
    const double radius = std::sqrt(-2 * std::log(std::max(unit(), 0x1p-32)));
    return radius * std::cos(2 * std::numbers::pi * unit());
  }

 private:
  static constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15;
  std::uint64_t next() { return mix(state_ += kStep); }
  std::uint64_t state_;
};

// A sum of terms of random sign grows with the square root of their number. Three more bits of
// headroom keep every sum finite.
int top_exponent(const Inputs& inputs) {
  return info(inputs.dtype).ieee.max_exponent() - 3 - (hfp::ceil_log2(inputs.ranks) + 1) / 2;
}

// How far from 0 the exponent of a running product is steered.
int product_reach(const Inputs& inputs) {
  const bool wide = inputs.distribution == Distribution::exponential;
  return wide ? info(inputs.dtype).ieee.max_exponent() / 4 : 0;
}

double term(const Inputs& inputs, std::uint64_t trial_key, std::uint32_t rank) {
  const hfp::Ieee type = info(inputs.dtype).ieee;
  Draws draws(trial_key, rank);
  switch (inputs.distribution) {
    case Distribution::exponential: {
      const int exponent = draws.between(type.min_exponent(), top_exponent(inputs));
      return std::ldexp(draws.signed_mantissa(type), exponent);
    }
    case Distribution::uniform: return draws.unit();
    case Distribution::normal: return draws.normal();
    case Distribution::cancellation: break;
  }
  // Each rank of the upper half holds the negative of a lower rank's value plus a small residue, so
  // about half of the fraction bits cancel.
  const std::uint32_t half = inputs.ranks / 2;
  if (rank < half) return draws.normal();
  const double residue = std::ldexp(draws.normal(), -type.fraction_bits / 2);
  return rank < 2 * half ? residue - Draws(trial_key, rank - half).normal() : residue;
}

// A term's sign and mantissa, with an exponent that keeps the product of any run of ranks normal.
double factor(const Inputs& inputs, std::uint64_t trial_key, std::uint32_t rank, double so_far) {
  const double drawn = term(inputs, trial_key, rank);
  const double nonzero = drawn == 0 ? 1 : drawn;
  const int reach = product_reach(inputs);
  const int target = Draws(~trial_key, rank).between(-reach, reach);
  return std::ldexp(nonzero, target - std::ilogb(so_far) - std::ilogb(nonzero));
}

class Sampler {
 public:
  explicit Sampler(const Inputs& inputs)
      : inputs_(inputs),
        type_(info(inputs.dtype).ieee),
        products_(inputs.trials, 1),
        row_(inputs.trials * type_.bytes()) {}

  // Ranks must be taken in order.
  const std::byte* row(std::uint32_t rank) {
    const bool is_sum = inputs_.op == Op::sum;
    const std::uint64_t seed_key = mix(~inputs_.seed);
    for (std::size_t i = 0; i < inputs_.trials; ++i) {
      const std::uint64_t key = mix(seed_key + inputs_.first_trial + i);
      const std::uint64_t bits = hfp::from_double(
          type_, is_sum ? term(inputs_, key, rank) : factor(inputs_, key, rank, products_[i]));
      if (!is_sum) products_[i] *= hfp::to_double(type_, bits);
      hfp::store_bytes(row_.data(), i, type_.bytes(), bits);
    }
    return row_.data();
  }

 private:
  const Inputs& inputs_;
  hfp::Ieee type_;
  std::vector<double> products_;
  std::vector<std::byte> row_;
};

}  // namespace

double Inputs::largest_drawn() const {
  if (op == Op::prod) return std::ldexp(2, 2 * product_reach(*this));
  if (distribution == Distribution::exponential) return std::ldexp(2, top_exponent(*this));
  return distribution == Distribution::uniform ? 1 : 8;
}

void Inputs::for_each_rank(const std::function<void(std::uint32_t, const std::byte*)>& use) const {
  Sampler sampler(*this);
  for (std::uint32_t rank = 0; rank < ranks; ++rank) {
    if (progress != nullptr && progress->stop) throw std::runtime_error("the study was stopped");
    use(rank, given != nullptr ? given + rank * trials * info(dtype).bytes : sampler.row(rank));
    if (progress != nullptr) progress->values += trials;
  }
}

}  // namespace hear::precision
