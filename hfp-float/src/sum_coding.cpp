#include "hear/hfp/sum_coding.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "non_finite.hpp"

namespace hear::hfp {
namespace {

// The exponents that a sum can take, relative to the noise's.
struct Span {
  int zero;        // the stand-in for zero
  int flush;       // half the spacing of the inputs
  int bottom;      // the stand-in, or the last place of the smallest input after cancellation
  int finite_top;  // the largest sum of finite inputs
  int top;         // the largest sum of stand-ins for non-finite inputs
};

Span span_of(Ieee plain, Format format, int smallest, int largest, int rank_bits) {
  const int quantum = std::max(plain.quantum_exponent(), smallest - plain.fraction_bits);
  const int zero = quantum - 2 - rank_bits;
  // Rounding up at every step can double a sum once for each 2^(fraction + 2) terms.
  const int rounding_growth = 1 + std::max(rank_bits - 1, 0) / (format.fraction_bits + 2);
  const int finite_top = largest + 1 + rank_bits + rounding_growth;
  return {.zero = zero,
          .flush = quantum - 1,
          .bottom = std::min(zero, smallest - format.fraction_bits),
          .finite_top = finite_top,
          .top = finite_top + 1 + rank_bits + rounding_growth};
}

bool fits(Format format, int bottom, int top) {
  return top - bottom < format.ring() / 2;
}

}  // namespace

SumCoding::SumCoding(Ieee plain, int gamma, int delta, std::uint64_t ranks, InputRange range)
    : plain_(plain),
      format_(make_format(plain, gamma, delta)),
      min_bits_(std::max<std::uint64_t>(from_double(plain, range.min_magnitude), 1)),
      max_bits_(from_double(plain, range.max_magnitude)) {
  if (!(range.min_magnitude >= 0 && range.min_magnitude <= range.max_magnitude) ||
      !plain.is_finite(min_bits_) || min_bits_ > max_bits_) {
    throw std::invalid_argument(
        "min_magnitude: the declared range holds no value of the type; it needs "
        "0 <= min_magnitude <= max_magnitude");
  }
  const auto smallest = static_cast<int>(from_ieee(plain, min_bits_).exponent);
  const auto largest =
      static_cast<int>(from_ieee(plain, std::min(max_bits_, plain.infinity() - 1)).exponent);
  const int rank_bits = ceil_log2(ranks);
  const Span span = span_of(plain, format_, smallest, largest, rank_bits);

  if (!fits(format_, span.bottom, span.finite_top)) {
    int enough = delta;
    Format wider;
    for (bool found = false; !found;) {
      ++enough;
      wider = {plain.exponent_bits + enough, std::max(plain.fraction_bits - enough + gamma, 1)};
      const Span needed = span_of(plain, wider, smallest, largest, rank_bits);
      found = fits(wider, needed.bottom, needed.finite_top);
    }
    throw std::invalid_argument(
        "delta: " + std::to_string(delta) + " cannot hold a sum over " + std::to_string(ranks) +
        " ranks; use delta = " + std::to_string(enough) + ", or declare a narrower input range");
  }

  holds_non_finite_ = !plain.is_finite(max_bits_) && fits(format_, span.bottom, span.top);
  const int top = holds_non_finite_ ? span.top : span.finite_top;
  holds_cancelled_zeros_ = fits(format_, span.zero - format_.fraction_bits, top);
  zero_exponent_ = span.zero;
  flush_exponent_ = span.flush;
  nan_exponent_ = span.finite_top;
  lowest_exponent_ = top + 2 - static_cast<int>(format_.ring());
}

bool SumCoding::admits(std::uint64_t bits) const {
  if (!plain_.is_finite(bits)) return holds_non_finite_;
  const std::uint64_t magnitude = plain_.magnitude(bits);
  return magnitude == 0 || (magnitude >= min_bits_ && magnitude <= max_bits_);
}

Bits SumCoding::scale(std::uint64_t bits, const Value& noise) const {
  const Value value = plain_.magnitude(bits) == 0 ? power_of_two(zero_exponent_)
                      : plain_.is_finite(bits)    ? from_ieee(plain_, bits)
                                                  : power_of_two(nan_exponent_ + 1);
  return avoid_reserved(format_, pack(format_, product(value, noise)));
}

std::uint64_t SumCoding::unscale(Bits lane, const Value& noise, int noise_bits) const {
  if (format_.magnitude(lane) == 0) return 0;
  const int operand_bits = std::max(noise_bits, format_.fraction_bits + 1);
  const Value value = unwrap(
      format_, quotient(unpack(format_, lane), noise, operand_bits, plain_.fraction_bits + 1),
      lowest_exponent_);
  if (value.exponent < flush_exponent_) return 0;
  if (holds_non_finite_ && value.exponent >= nan_exponent_) return plain_.nan();
  return to_ieee(plain_, value);
}

int non_finite_exponent(const SumCoding& coding) {
  const Format format = coding.format();
  const Bits stand_in = coding.scale(coding.plain().infinity(), power_of_two(0));
  return static_cast<int>(
      unwrap(format, unpack(format, stand_in), coding.lowest_exponent()).exponent);
}

int last_finite_exponent(const SumCoding& coding) {
  if (coding.admits(coding.plain().infinity())) return non_finite_exponent(coding) - 2;
  return coding.lowest_exponent() + static_cast<int>(coding.format().ring());
}

}  // namespace hear::hfp
