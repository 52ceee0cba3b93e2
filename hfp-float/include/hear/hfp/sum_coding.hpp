// How IEEE values are mapped to HFP exponents, so that a sum over a given number of ranks stays
// unambiguous. HFP has no zero, infinity or NaN, so a power of two (a "stand-in") represents them.
#pragma once

#include <cstdint>
#include <limits>

#include "hear/hfp/format.hpp"
#include "hear/hfp/fpu.hpp"

namespace hear::hfp {

// The magnitudes that a caller promises for its nonzero inputs.
struct InputRange {
  double min_magnitude = 0;
  double max_magnitude = std::numeric_limits<double>::infinity();
};

class SumCoding {
 public:
  // Throws std::invalid_argument, starting with the parameter's name, if half a ring cannot hold
  // the sum's exponents. The message names the delta that can.
  SumCoding(Ieee plain, int gamma, int delta, std::uint64_t ranks, InputRange range = {});

  Ieee plain() const { return plain_; }
  Format format() const { return format_; }

  // False for a value outside the declared range, and for a non-finite value if the ring has no
  // room for its stand-in.
  bool admits(std::uint64_t bits) const;
  bool admits_everything() const { return holds_non_finite_ && min_bits_ == 1; }
  // False if one rare case can lose a partial sum: a stand-in for zero cancels against the rounding
  // residue of the smallest inputs, and what is left lies more than half a ring below a partial sum
  // that is itself beyond the type's range.
  bool holds_cancelled_zeros() const { return holds_cancelled_zeros_; }

  // An admitted value, or its stand-in, times `noise`.
  Bits scale(std::uint64_t bits, const Value& noise) const;
  // A sum of scaled values divided by `noise`, which has at most `noise_bits` significant bits.
  std::uint64_t unscale(Bits lane, const Value& noise, int noise_bits) const;

  // Zero travels as 2^zero_exponent.
  int zero_exponent() const { return zero_exponent_; }
  // Results below 2^flush_exponent are sums of stand-ins, and decrypt to zero.
  int flush_exponent() const { return flush_exponent_; }
  // Decrypted exponents lie in [lowest_exponent, lowest_exponent + ring).
  int lowest_exponent() const { return lowest_exponent_; }

 private:
  Ieee plain_;
  Format format_;
  std::uint64_t min_bits_;
  std::uint64_t max_bits_;
  int zero_exponent_;
  int flush_exponent_;
  int lowest_exponent_;
  int nan_exponent_;  // Results from here up hold a non-finite input, whose stand-in is twice this.
  bool holds_non_finite_;
  bool holds_cancelled_zeros_;
};

}  // namespace hear::hfp
