// MPFR numbers to and from bit patterns, written without the code under test.
#pragma once

#include <cstdint>

#include <mpfr.h>

#include "hear/hfp/format.hpp"

namespace hear::testing {

class Real {
 public:
  explicit Real(mpfr_prec_t precision = 2400) {
    mpfr_init2(value_, precision);
    mpfr_set_zero(value_, 1);
  }
  ~Real() { mpfr_clear(value_); }
  Real(const Real&) = delete;
  Real& operator=(const Real&) = delete;
  mpfr_ptr get() { return value_; }

  // integer * 2^scale; the precision must hold the integer.
  mpfr_ptr set(bool negative, hfp::Bits integer, long scale) {
    mpfr_set_ui_2exp(value_, static_cast<unsigned long>(integer >> 64), 64, MPFR_RNDN);
    mpfr_add_ui(value_, value_, static_cast<unsigned long>(integer), MPFR_RNDN);
    mpfr_mul_2si(value_, value_, scale, MPFR_RNDN);
    mpfr_setsign(value_, value_, negative, MPFR_RNDN);
    return value_;
  }

  // A lane, with `turn` added to its exponent field.
  mpfr_ptr set_lane(hfp::Format format, hfp::Bits lane, long turn = 0) {
    const hfp::Bits hidden = hfp::Bits{1} << format.fraction_bits;
    const auto field = static_cast<long>(lane / hidden % format.ring());
    return set(lane / hidden / format.ring() != 0, hidden + lane % hidden,
               field + turn - format.fraction_bits);
  }

  mpfr_ptr set_ieee(hfp::Ieee type, std::uint64_t bits) {
    const std::uint64_t hidden = 1ULL << type.fraction_bits;
    const long fields = 1L << type.exponent_bits;
    const long field = static_cast<long>(bits / hidden) % fields;
    const bool negative = static_cast<long>(bits / hidden) >= fields;
    if (field == fields - 1) {
      bits % hidden != 0 ? mpfr_set_nan(value_) : mpfr_set_inf(value_, negative ? -1 : 1);
      return value_;
    }
    return set(negative, bits % hidden + (field != 0 ? hidden : 0),
               (field != 0 ? field : 1) - (fields / 2 - 1) - type.fraction_bits);
  }

 private:
  mpfr_t value_;
};

// |value| / 2^scale, rounded to the nearest integer, ties to even.
inline hfp::Bits nearest_integer(mpfr_srcptr value, long scale) {
  Real scaled(mpfr_get_prec(value));
  mpfr_mul_2si(scaled.get(), value, -scale, MPFR_RNDN);
  mpz_t integer;
  mpz_init(integer);
  mpfr_get_z(integer, scaled.get(), MPFR_RNDN);
  const hfp::Bits result = hfp::Bits{mpz_getlimbn(integer, 1)} << 64 | mpz_getlimbn(integer, 0);
  mpz_clear(integer);
  return result;
}

// The lane of a nonzero value that already has the format's precision.
inline hfp::Bits lane_of(hfp::Format format, mpfr_srcptr value) {
  const long exponent = mpfr_get_exp(value) - 1;
  const hfp::Bits hidden = hfp::Bits{1} << format.fraction_bits;
  const long field = (exponent % format.ring() + format.ring()) % format.ring();
  return ((mpfr_sgn(value) < 0 ? format.ring() : 0) + field) * hidden +
         nearest_integer(value, exponent - format.fraction_bits) - hidden;
}

// Any value, rounded to an IEEE type.
inline std::uint64_t ieee_of(hfp::Ieee type, mpfr_srcptr value) {
  const std::uint64_t hidden = 1ULL << type.fraction_bits;
  const long bias = (1L << (type.exponent_bits - 1)) - 1;
  const std::uint64_t infinity = (2 * bias + 1) * hidden;
  if (mpfr_nan_p(value)) return infinity + hidden / 2;
  const std::uint64_t sign = mpfr_signbit(value) ? (2 * bias + 2) * hidden : 0;
  if (mpfr_zero_p(value)) return sign;
  if (mpfr_inf_p(value) || mpfr_get_exp(value) - 1 > bias) return sign + infinity;
  const long exponent = mpfr_get_exp(value) - 1 < 1 - bias ? 1 - bias : mpfr_get_exp(value) - 1;
  return sign + (exponent + bias - 1) * hidden +
         static_cast<std::uint64_t>(nearest_integer(value, exponent - type.fraction_bits));
}

}  // namespace hear::testing
