// `fixed` (section 5.2 of the HEAR paper): floats rounded to integers at an agreed scale.
#include <bit>

#include "schemes/digits.hpp"
#include "schemes/masked_product.hpp"

namespace hear {
namespace {

// The largest x below `end` that `holds`, which is true from 0 up to some point.
std::uint64_t last_where(std::uint64_t end, auto holds) {
  std::uint64_t low = 0;
  while (end - low > 1) {
    const std::uint64_t middle = low + (end - low) / 2;
    (holds(middle) ? low : end) = middle;
  }
  return low;
}

// The scale, and the values whose integers are at most `largest`.
class FixedPoint {
 public:
  // By default the scale leaves `whole_bits` bits before the point.
  FixedPoint(const Request& request, std::uint64_t largest, int whole_bits)
      : type(info(request.dtype).ieee),
        scale_bits(request.scale_bits.value_or(static_cast<int>(std::bit_width(largest + 1)) - 1 -
                                               whole_bits)) {
    if (std::abs(scale_bits) > 1100) refuse("scale_bits: it must be between -1100 and 1100");
    max_bits_ = last_where(type.infinity(), [&](std::uint64_t bits) {
      return quantise(type, bits, -scale_bits) <= largest;
    });
  }

  hfp::InputRange range() const { return {0, hfp::to_double(type, max_bits_)}; }
  double half_unit() const { return std::ldexp(0.5, -scale_bits); }

  void admit(const Slice& slice, const std::byte* values) const {
    admit_reals(
        type, slice, values, [&](std::uint64_t bits) { return type.magnitude(bits) <= max_bits_; },
        [&](std::uint64_t bits) -> std::string {
          if (!type.is_finite(bits)) return "is not finite; use exact or aligned";
          return "could overflow the result: magnitudes must be at most " +
                 to_text(range().max_magnitude) + "; lower scale_bits";
        });
  }

  std::uint64_t to_integer(const std::byte* values, std::size_t index) const {
    const std::uint64_t bits = hfp::load_ieee(type, values, index);
    const std::uint64_t magnitude = quantise(type, bits, -scale_bits);
    return (bits & type.sign_bit()) != 0 ? -magnitude : magnitude;
  }

  hfp::Ieee type;
  int scale_bits;

 private:
  std::uint64_t max_bits_;
};

template <typename Signed>
class FixedSum final : public MaskedLanes {
 public:
  explicit FixedSum(const Request& request)
      : FixedSum(request,
                 {request, std::numeric_limits<Signed>::max() / std::uint64_t{request.ranks}, 4}) {}

  void admit(const Slice& slice, const std::byte* values, const std::byte*) const override {
    point_.admit(slice, values);
  }

  ErrorBound error_bound(std::size_t) const override { return {.per_input = point_.half_unit()}; }

 private:
  FixedSum(const Request& request, const FixedPoint& point)
      : MaskedLanes(request,
                    {.scheme = "fixed",
                     .rounds = {{{{LaneOp::add, 8 * sizeof(Signed)}}, info(request.dtype).bytes}},
                     .input_range = point.range()}),
        point_(point) {}

  void encode(const std::byte* values, const std::byte*, std::size_t count,
              std::byte* lanes) const override {
    for (std::size_t i = 0; i < count; ++i) {
      hfp::store(lanes, i, static_cast<Signed>(point_.to_integer(values, i)));
    }
  }

  void decode(const std::byte* lanes, const std::byte*, std::size_t count, std::uint32_t,
              std::byte* result) const override {
    for (std::size_t i = 0; i < count; ++i) {
      hfp::store_bytes(result, i, point_.type.bytes(),
                       dequantise(point_.type, hfp::load<Signed>(lanes, i), -point_.scale_bits));
    }
  }

  FixedPoint point_;
};

class FixedProduct final : public MaskedProduct<std::uint64_t> {
 public:
  FixedProduct(const Request& request, const FixedPoint& point)
      : MaskedProduct(request, "fixed", point.range()), point_(point) {}

  void admit(const Slice& slice, const std::byte* values, const std::byte*) const override {
    point_.admit(slice, values);
  }

  ErrorBound error_bound(std::size_t) const override { return {.per_input = point_.half_unit()}; }

 private:
  std::uint64_t factor(const std::byte* value) const override {
    return point_.to_integer(value, 0);
  }

  // Every contributor's factor carries the scale once.
  void finish(std::uint64_t product, std::uint32_t contributors, std::byte* result) const override {
    hfp::store_bytes(result, 0, point_.type.bytes(),
                     dequantise(point_.type, static_cast<std::int64_t>(product),
                                -std::int64_t{point_.scale_bits} * contributors));
  }

  FixedPoint point_;
};

SchemePtr make_product(const Request& request) {
  constexpr std::uint32_t kMaxFactors = 31;  // two bits each
  if (request.ranks > kMaxFactors) {
    refuse("scheme: a fixed product shares 63 bits among the ranks, and so takes at most " +
           std::to_string(kMaxFactors) + "; use hfp or sealed");
  }
  const std::uint64_t largest = last_where(std::uint64_t{1} << 63, [&](std::uint64_t base) {
    hfp::Bits power = 1;
    for (std::uint32_t i = 0; i < request.ranks && power >> 63 == 0; ++i) power *= base;
    return power >> 63 == 0;
  });
  return std::make_shared<FixedProduct>(request, FixedPoint(request, largest, 1));
}

}  // namespace

SchemePtr make_fixed(const Request& request) {
  if (request.op == Op::prod) return make_product(request);
  if (request.dtype == Dtype::float64) return std::make_shared<FixedSum<std::int64_t>>(request);
  return std::make_shared<FixedSum<std::int32_t>>(request);
}

}  // namespace hear
