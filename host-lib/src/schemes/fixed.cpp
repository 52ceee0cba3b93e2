// `fixed` (section 5.2 of the HEAR paper): floats rounded to integers at an agreed scale.
#include <bit>

#include "hear/cpu_path.hpp"
#include "schemes/digits.hpp"
#include "schemes/fixed_vector.hpp"
#include "schemes/masked_lanes.hpp"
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

// The scale, and the values whose integers, of `lane_bytes` bytes, are at most `largest`.
class FixedPoint {
 public:
  // By default the scale leaves `whole_bits` bits before the point.
  FixedPoint(const Request& request, std::size_t lane_bytes, std::uint64_t largest, int whole_bits)
      : type(info(request.dtype).ieee),
        scale_bits(request.scale_bits.value_or(static_cast<int>(std::bit_width(largest + 1)) - 1 -
                                               whole_bits)),
        lane_bytes_(lane_bytes),
        kernels_(float_unit() == hfp::Unit::vector ? &vector_fixed_kernels(type, lane_bytes)
                                                   : nullptr) {
    if (std::abs(scale_bits) > 1100) refuse("scale_bits: it must be between -1100 and 1100");
    max_bits_ = last_where(type.infinity(), [&](std::uint64_t bits) {
      return quantise(type, bits, -scale_bits) <= largest;
    });
  }

  hfp::InputRange range() const { return {0, hfp::to_double(type, max_bits_)}; }
  double half_unit() const { return std::ldexp(0.5, -scale_bits); }

  void admit(const Slice& slice, const std::byte* values) const {
    const std::size_t head = vector_count(slice.count, 0);
    const std::size_t passed = head > 0 && kernels_->within(values, head, max_bits_) ? head : 0;
    admit_reals(
        type, {slice.round, slice.offset + passed, slice.count - passed},
        values + passed * type.bytes(),
        [&](std::uint64_t bits) { return type.magnitude(bits) <= max_bits_; },
        [&](std::uint64_t bits) -> std::string {
          if (!type.is_finite(bits)) return "is not finite; use exact or aligned";
          return "could overflow the result: magnitudes must be at most " +
                 to_text(range().max_magnitude) + "; lower scale_bits";
        });
  }

  void encode(const std::byte* values, std::size_t count, std::byte* lanes) const {
    const std::size_t head = vector_count(count, scale_bits);
    if (head > 0) kernels_->encode(values, head, -scale_bits, lanes);
    for (std::size_t i = head; i < count; ++i) {
      const std::uint64_t bits = hfp::load_ieee(type, values, i);
      const std::uint64_t magnitude = quantise(type, bits, -scale_bits);
      hfp::store_bytes(lanes, i, lane_bytes_,
                       (bits & type.sign_bit()) != 0 ? -magnitude : magnitude);
    }
  }

  // For products of `factors` integers, each of which carries the scale once.
  void decode(const std::byte* lanes, std::size_t count, int factors, std::byte* result) const {
    const int quantum = -scale_bits * factors;
    const std::size_t head = vector_count(count, quantum);
    if (head > 0) kernels_->decode(lanes, head, quantum, result);
    for (std::size_t i = head; i < count; ++i) {
      const std::int64_t integer =
          lane_bytes_ == 4 ? hfp::load<std::int32_t>(lanes, i) : hfp::load<std::int64_t>(lanes, i);
      hfp::store_bytes(result, i, type.bytes(), dequantise(type, integer, quantum));
    }
  }

  hfp::Ieee type;
  int scale_bits;

 private:
  std::size_t vector_count(std::size_t count, int quantum) const {
    const bool served = kernels_ != nullptr && std::abs(quantum) <= kernels_->max_quantum;
    return served ? count - count % kVectorStep : 0;
  }

  std::size_t lane_bytes_;
  const FixedKernels* kernels_;
  std::uint64_t max_bits_;
};

template <typename Signed>
class FixedSum final : public MaskedLanes {
 public:
  explicit FixedSum(const Request& request)
      : FixedSum(request, {request, sizeof(Signed),
                           std::numeric_limits<Signed>::max() / std::uint64_t{request.ranks}, 4}) {}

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
    point_.encode(values, count, lanes);
  }

  void decode(const std::byte* lanes, const std::byte*, std::size_t count, std::uint32_t,
              std::byte* result) const override {
    point_.decode(lanes, count, 1, result);
  }

  FixedPoint point_;
};

class FixedProduct final : public MaskedProduct {
 public:
  FixedProduct(const Request& request, const FixedPoint& point)
      : MaskedProduct(request, "fixed", sizeof(std::int64_t), point.range()), point_(point) {}

  void admit(const Slice& slice, const std::byte* values, const std::byte*) const override {
    point_.admit(slice, values);
  }

  ErrorBound error_bound(std::size_t) const override { return {.per_input = point_.half_unit()}; }

 private:
  void encode(const std::byte* values, std::size_t count, std::byte* factors) const override {
    point_.encode(values, count, factors);
  }

  void decode(const std::byte* products, std::size_t count, std::uint32_t contributors,
              std::byte* result) const override {
    point_.decode(products, count, static_cast<int>(contributors), result);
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
  return std::make_shared<FixedProduct>(request,
                                        FixedPoint(request, sizeof(std::int64_t), largest, 1));
}

}  // namespace

SchemePtr make_fixed(const Request& request) {
  if (request.op == Op::prod) return make_product(request);
  if (request.dtype == Dtype::float64) return std::make_shared<FixedSum<std::int64_t>>(request);
  return std::make_shared<FixedSum<std::int32_t>>(request);
}

}  // namespace hear
