#include "hear/security/observers.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "hear/error.hpp"

namespace hear::security {
namespace {

constexpr double kNoGuess = std::numeric_limits<double>::quiet_NaN();

hfp::Value read(const Capture& capture, hfp::Format format, std::size_t rank, std::size_t index) {
  const hfp::Bits lane = capture.at(rank, index) << std::max(format.width() - capture.lane_bits, 0);
  return hfp::unpack(format, lane & hfp::low_bits(format.width()));
}

long double mantissa(const hfp::Value& value) {
  return static_cast<long double>(static_cast<std::uint64_t>(value.significand >> 64)) * 0x1p-63L;
}

// Every rank's ciphertext over that of `base`, by the shorter way round the ring.
std::vector<long double> ratios(const Capture& capture, hfp::Format format, std::size_t base,
                                std::size_t index) {
  const hfp::Value divisor = read(capture, format, base, index);
  std::vector<long double> all(capture.ranks);
  for (std::size_t rank = 0; rank < capture.ranks; ++rank) {
    const hfp::Value value = hfp::unwrap(format, read(capture, format, rank, index),
                                         divisor.exponent - format.ring() / 2);
    const long double ratio = std::ldexp(mantissa(value) / mantissa(divisor),
                                         static_cast<int>(value.exponent - divisor.exponent));
    all[rank] = value.negative == divisor.negative ? ratio : -ratio;
  }
  return all;
}

double as_guess(long double value) {
  constexpr long double kLargest = std::numeric_limits<double>::max();
  return static_cast<double>(std::clamp(value, -kLargest, kLargest));
}

}  // namespace

std::vector<double> read_from_known_rank(const Capture& capture, const hfp::SumCoding& coding,
                                         std::size_t rank, std::span<const double> input) {
  if (rank >= capture.ranks || input.size() != capture.count) {
    refuse("input: it must be all the values of one of the ranks");
  }
  const long double zero = std::ldexp(1.0L, coding.zero_exponent());
  std::vector<double> guesses(capture.lanes.size());
  for (std::size_t i = 0; i < capture.count; ++i) {
    const long double known = input[i] == 0 ? zero : input[i];
    const std::vector<long double> column = ratios(capture, coding.format(), rank, i);
    for (std::size_t other = 0; other < capture.ranks; ++other) {
      guesses[other * capture.count + i] = as_guess(known * column[other]);
    }
  }
  return guesses;
}

std::vector<double> read_from_zeros(const Capture& capture, const hfp::SumCoding& coding) {
  const long double zero = std::ldexp(1.0L, coding.zero_exponent());
  const long double smallest_normal = std::ldexp(1.0L, coding.plain().min_exponent());
  std::vector<double> guesses(capture.lanes.size(), kNoGuess);
  for (std::size_t i = 0; i < capture.count; ++i) {
    std::vector<long double> column = ratios(capture, coding.format(), 0, i);
    const long double lowest =
        std::ranges::min(column, {}, [](long double ratio) { return std::abs(ratio); });
    // If the lowest is a zero, nothing lies between it and the subnormals, and something is normal.
    bool gap_is_empty = true;
    bool has_normal = false;
    std::size_t zeros = 0;
    bool has_subnormal = false;
    for (long double& value : column) {
      value = value == lowest ? 0 : value / lowest * zero;
      zeros += value == 0;
      gap_is_empty &= value == 0 || std::abs(value) >= std::ldexp(1.0L, coding.flush_exponent());
      has_normal |= std::abs(value) >= smallest_normal;
      has_subnormal |= value != 0 && std::abs(value) < smallest_normal;
    }
    // A lone zero among subnormals looks just like a small value among larger ones.
    if (!gap_is_empty || !has_normal || (has_subnormal && zeros == 1)) continue;
    for (std::size_t rank = 0; rank < capture.ranks; ++rank) {
      guesses[rank * capture.count + i] = as_guess(column[rank]);
    }
  }
  return guesses;
}

std::vector<double> find_equal_columns(const Capture& capture) {
  std::vector<double> guesses(capture.count, 1);
  for (std::size_t rank = 1; rank < capture.ranks; ++rank) {
    for (std::size_t i = 0; i < capture.count; ++i) {
      if (capture.at(rank, i) != capture.at(0, i)) guesses[i] = 0;
    }
  }
  return guesses;
}

std::vector<double> read_trailing_zeros(const Capture& capture, int value_bits) {
  std::vector<double> guesses;
  guesses.reserve(capture.lanes.size());
  for (const hfp::Bits lane : capture.lanes) {
    const auto low = static_cast<std::uint64_t>(lane);
    guesses.push_back(low == 0 ? value_bits : std::min(__builtin_ctzll(low), value_bits));
  }
  return guesses;
}

std::vector<double> tell_apart_in_product(const Capture& capture, hfp::Format format,
                                          std::span<const double> other_inputs, double first,
                                          double second) {
  if (other_inputs.size() + capture.count != capture.lanes.size()) {
    refuse("other_inputs: give those of every rank but the last");
  }
  // x times uniform noise has a mantissa of density 2 / x below x, and 1 / x from there up.
  const double needed = static_cast<double>(capture.ranks) * std::log2(second / first);
  std::vector<double> guesses(capture.count);
  for (std::size_t i = 0; i < capture.count; ++i) {
    double suffix_mantissa = 1;
    double between = 0;
    for (std::size_t rank = capture.ranks; rank-- > 0;) {
      suffix_mantissa *= static_cast<double>(mantissa(read(capture, format, rank, i)));
      if (rank + 1 < capture.ranks)
        suffix_mantissa /= std::abs(other_inputs[rank * capture.count + i]);
      int exponent = 0;
      suffix_mantissa = 2 * std::frexp(suffix_mantissa, &exponent);
      between += suffix_mantissa >= first && suffix_mantissa < second ? 1 : 0;
    }
    guesses[i] = between > needed ? 1 : 0;
  }
  return guesses;
}

}  // namespace hear::security
