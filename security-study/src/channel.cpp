#include "hear/security/channel.hpp"

#include <algorithm>
#include <cmath>

#include "hear/error.hpp"
#include "hear/hfp/logarithm.hpp"

namespace hear::security {
namespace {

using hfp::Bits;

// Finds by bisection where the generator steps from each noise value to the next. It is within 0.6
// units of the true power, so each step lies within a quarter of a unit of the ideal one.
std::vector<double> log_uniform_cumulative(hfp::Format noise) {
  constexpr int kBisections = 20;
  const hfp::Exponential exponential(noise);
  const std::size_t values = std::size_t{1} << noise.fraction_bits;
  const auto logarithm = [&](double units) {
    return std::log2(1 + std::ldexp(units, -noise.fraction_bits));
  };
  std::vector<double> cumulative(values + 2);
  for (std::size_t i = 1; i <= values; ++i) {
    double low = logarithm(static_cast<double>(i) - 0.75);
    double high = logarithm(static_cast<double>(i) - 0.25);
    for (int step = 0; step < kBisections; ++step) {
      const double middle = (low + high) / 2;
      const Bits random = Bits{static_cast<std::uint64_t>(middle * 0x1p64)} << 64;
      (exponential.log_uniform(random) >= i ? high : low) = middle;
    }
    cumulative[i] = (low + high) / 2;
  }
  cumulative.back() = 1;  // The rest rounds up to 2.
  return cumulative;
}

std::uint64_t divide_up(Bits dividend, std::uint64_t divisor) {
  dividend += divisor - 1;
  return dividend >> 64 == 0 ? static_cast<std::uint64_t>(dividend) / divisor
                             : static_cast<std::uint64_t>(dividend / divisor);
}

}  // namespace

Channel::Channel(hfp::Ieee plain, hfp::Format format, Noise noise)
    : plain_bits_(plain.fraction_bits),
      cipher_bits_(format.fraction_bits),
      noise_bits_((noise == Noise::uniform ? format : hfp::log_noise_format(format)).fraction_bits),
      uniform_step_(std::ldexp(1, -noise_bits_)) {
  if (cipher_bits_ > (noise == Noise::uniform ? kMaxUniformBits : kMaxLogUniformBits)) {
    refuse("gamma: the ciphertext's fraction is too wide to count; lower gamma");
  }
  if (noise == Noise::log_uniform) {
    cumulative_ = log_uniform_cumulative(hfp::log_noise_format(format));
  }
}

std::uint64_t Channel::below(std::uint64_t significand, std::uint64_t cell) const {
  // The midpoint under the cell, in half units of [1, 2). A tie goes to the even cell.
  const std::uint64_t edge = cell <= ciphertexts() ? 2 * (ciphertexts() + cell) - 1 : 4 * cell - 2;
  const Bits least_product =
      (Bits{edge} << (plain_bits_ + noise_bits_ - cipher_bits_ - 1)) + cell % 2;
  const std::uint64_t one = std::uint64_t{1} << noise_bits_;
  const std::uint64_t largest = cumulative_.empty() ? 2 * one - 1 : 2 * one;
  return std::clamp(divide_up(least_product, significand), one, largest + 1) - one;
}

double Channel::likelihood(std::uint64_t plain, std::uint64_t cipher) const {
  const std::uint64_t significand = plaintexts() + plain;
  double total = 0;
  for (std::uint64_t cell = cipher; cell <= 2 * ciphertexts(); cell += ciphertexts()) {
    const std::uint64_t first = below(significand, cell);
    const std::uint64_t end = below(significand, cell + 1);
    total += cumulative_.empty() ? static_cast<double>(end - first) * uniform_step_
                                 : cumulative_[end] - cumulative_[first];
  }
  return total;
}

double Channel::best_likelihood(std::uint64_t cipher) const {
  if (!cumulative_.empty()) {
    double best = 0;
    for (std::uint64_t plain = 0; plain < plaintexts(); ++plain) {
      best = std::max(best, likelihood(plain, cipher));
    }
    return best;
  }
  // The plaintext 1 reaches every ciphertext with one noise value, and none does with three (see
  // docs/leakage.md). Two need a product of 2 or more, and so a plaintext from the cell up.
  const Bits under_cell = cipher == 0 ? 0 : Bits{cipher - 1} << plain_bits_ >> cipher_bits_;
  for (auto plain = static_cast<std::uint64_t>(under_cell); plain < plaintexts(); ++plain) {
    if (const double found = likelihood(plain, cipher); found > uniform_step_) return found;
  }
  return uniform_step_;
}

double Channel::best_joint(std::uint64_t cipher, std::span<const std::uint64_t> plains,
                           std::span<const double> priors) const {
  const double ceiling = cumulative_.empty() ? 2 * uniform_step_ : 1;
  double best = 0;
  for (std::size_t i = 0; i < plains.size() && priors[i] * ceiling > best; ++i) {
    best = std::max(best, priors[i] * likelihood(plains[i], cipher));
  }
  return best;
}

}  // namespace hear::security
