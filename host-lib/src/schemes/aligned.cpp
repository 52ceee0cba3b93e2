// `aligned`: a sealed round agrees on each element's largest exponent and on infinities. The second
// round sums masked integers scaled to that exponent.
#include <algorithm>
#include <bit>

#include "hear/cpu_path.hpp"
#include "schemes/aligned_vector.hpp"
#include "schemes/digits.hpp"
#include "schemes/masked_lanes.hpp"

namespace hear {
namespace {

constexpr std::size_t kFlagsPerByte = 4;

Digits digits_of(const Request& request) {
  const hfp::Ieee type = info(request.dtype).ieee;
  const int needed = type.fraction_bits + 2 + hfp::ceil_log2(request.ranks);
  return {std::max(type.width(), lane_bits_for(needed)), type.fraction_bits + 1, request.ranks};
}

Plan plan_of(const Request& request, const Digits& digits) {
  const bool wide = request.dtype == Dtype::float64;
  const Plane exponents{.lane_op = LaneOp::native,
                        .lane_bits = wide ? 16 : 8,
                        .group_elements = request.exponent_block,
                        .dtype = wide ? Dtype::uint16 : Dtype::uint8,
                        .op = Op::max};
  const Plane flags{
      .lane_op = LaneOp::native, .lane_bits = 8, .group_elements = kFlagsPerByte, .op = Op::bor};
  const Plane sums{LaneOp::add, static_cast<int>(8 * digits.lane_bytes), digits.lanes};
  Plan plan{"aligned",
            {{{exponents, flags}, sizeof(Agreement), true}, {{sums}, info(request.dtype).bytes}}};
  plan.rounds[1].granule = request.exponent_block;
  return plan;
}

// `Bits` holds a value, and `Field` its exponent field.
template <typename Bits, typename Field, hfp::Ieee kType>
class Aligned final : public MaskedLanes {
 public:
  Aligned(const Request& request, const Digits& digits, const AlignedKernels* kernels)
      : MaskedLanes(request, plan_of(request, digits)),
        digits_(digits),
        block_(request.exponent_block),
        kernels_(float_unit() == hfp::Unit::vector && plane().bytes(1) == sizeof(Bits) ? kernels
                                                                                       : nullptr) {}

  void admit(const Slice& slice, const std::byte* values, const std::byte* carry) const override {
    if (slice.round == 0) return;
    const std::size_t head = vector_count(slice.count);
    for (std::size_t i = head > 0 && kernels_->within(values, carry, head) ? head : 0;
         i < slice.count; ++i) {
      if (field_of(hfp::load<Bits>(values, i)) >
          (hfp::load<Agreement>(carry, i) & kAgreementField)) {
        throw Error(Failure::value, "element " + std::to_string(slice.offset + i) +
                                        " is larger than in the first round; give both the same");
      }
    }
  }

  void encrypt(const Pads& pads, const Slice& slice, const std::byte* values,
               const std::byte* carry, std::byte* wire) const override {
    if (slice.round == 0) return propose(values, slice.count, wire);
    MaskedLanes::encrypt(pads, slice, values, carry, wire);
  }

  void decrypt(const Pads& pads, const Slice& slice, Contributors contributors,
               const std::byte* wire, const std::byte* carry, std::byte* result) const override {
    if (slice.round == 0) return agree(wire, slice.count, result);
    MaskedLanes::decrypt(pads, slice, contributors, wire, carry, result);
  }

  // Every input but the block's largest is off by at most half a quantum.
  ErrorBound error_bound(std::size_t) const override {
    return {
        .relative = std::ldexp(request().ranks - (block_ == 1 ? 1 : 0), -digits_.precision_bits()),
        .shared_scale = block_};
  }

 private:
  static constexpr Bits kTopField = (Bits{1} << kType.exponent_bits) - 1;

  static Field raw_field(Bits bits) { return bits >> kType.fraction_bits & kTopField; }
  // Subnormals share the smallest normal's scale, and non-finite values ask for none.
  static Field field_of(Bits bits) {
    const Field field = raw_field(bits);
    return field == 0 || field == kTopField ? 1 : field;
  }

  std::size_t vector_count(std::size_t count) const {
    return kernels_ != nullptr ? count - count % AlignedKernels::kStep : 0;
  }

  int quantum(Agreement agreed) const {
    return (agreed & kAgreementField) - kType.max_exponent() + 1 - digits_.precision_bits();
  }

  void propose(const std::byte* __restrict values, std::size_t count,
               std::byte* __restrict lanes) const {
    Field any_infinite = 0;
    if (block_ == 1) {
      for (std::size_t i = 0; i < count; ++i) {
        hfp::store(lanes, i, field_of(hfp::load<Bits>(values, i)));
        any_infinite |= raw_field(hfp::load<Bits>(values, i)) == kTopField;
      }
    } else {
      for_each_tile(count, block_, [&](std::size_t first, std::size_t size) {
        Field largest = 0;
        for (std::size_t i = first; i < first + size; ++i) {
          largest = std::max(largest, field_of(hfp::load<Bits>(values, i)));
          any_infinite |= raw_field(hfp::load<Bits>(values, i)) == kTopField;
        }
        hfp::store(lanes, first / block_, largest);
      });
    }
    std::byte* flags = lanes + ceil_div(count, block_) * sizeof(Field);
    std::fill_n(flags, ceil_div(count, kFlagsPerByte), std::byte{});
    for (std::size_t i = 0; any_infinite != 0 && i < count; ++i) {
      flags[i / kFlagsPerByte] |= static_cast<std::byte>(
          infinity_flags(kType, hfp::load<Bits>(values, i)) << 2 * (i % kFlagsPerByte));
    }
  }

  void agree(const std::byte* __restrict lanes, std::size_t count,
             std::byte* __restrict agreed) const {
    if (block_ == 1) {
      for (std::size_t i = 0; i < count; ++i)
        hfp::store<Agreement>(agreed, i, hfp::load<Field>(lanes, i));
    } else {
      for_each_tile(count, block_, [&](std::size_t first, std::size_t size) {
        const Agreement field = hfp::load<Field>(lanes, first / block_);
        for (std::size_t i = first; i < first + size; ++i) hfp::store(agreed, i, field);
      });
    }
    const std::byte* flags = lanes + ceil_div(count, block_) * sizeof(Field);
    std::byte any{};
    for (std::size_t i = 0; i < ceil_div(count, kFlagsPerByte); ++i) any |= flags[i];
    for (std::size_t i = 0; any != std::byte{} && i < count; ++i) {
      const unsigned pair =
          std::to_integer<unsigned>(flags[i / kFlagsPerByte]) >> 2 * (i % kFlagsPerByte);
      hfp::store<Agreement>(agreed, i,
                            hfp::load<Agreement>(agreed, i) | (pair & 3) << kAgreementFlagShift);
    }
  }

  void encode(const std::byte* values, const std::byte* carry, std::size_t count,
              std::byte* lanes) const override {
    const std::size_t head = vector_count(count);
    if (head > 0) kernels_->encode(values, carry, head, digits_.precision_bits(), lanes);
    for (std::size_t i = head; i < count; ++i) {
      const Bits bits = hfp::load<Bits>(values, i);
      digits_.spread(kType, kType.is_finite(bits) ? bits : 0,
                     quantum(hfp::load<Agreement>(carry, i)), lanes + plane().bytes(i));
    }
  }

  void decode(const std::byte* lanes, const std::byte* carry, std::size_t count, std::uint32_t,
              std::byte* result) const override {
    const std::size_t head = vector_count(count);
    if (head > 0) kernels_->decode(lanes, carry, head, digits_.precision_bits(), result);
    for (std::size_t i = head; i < count; ++i) {
      const auto agreed = hfp::load<Agreement>(carry, i);
      const unsigned flags = agreed >> kAgreementFlagShift;
      hfp::store<Bits>(result, i,
                       flags != 0
                           ? flagged_result(kType, flags)
                           : digits_.gather(kType, lanes + plane().bytes(i), quantum(agreed)));
    }
  }

  Digits digits_;
  std::size_t block_;
  const AlignedKernels* kernels_;
};

template <typename Bits, typename Field, hfp::Ieee kType>
SchemePtr make(const Request& request, const AlignedKernels* kernels = nullptr) {
  return std::make_shared<Aligned<Bits, Field, kType>>(request, digits_of(request), kernels);
}

}  // namespace

SchemePtr make_aligned(const Request& request) {
  if (request.exponent_block < 1 || request.exponent_block > 4096 ||
      !std::has_single_bit(request.exponent_block)) {
    refuse("exponent_block: it must be a power of two from 1 to 4096");
  }
  switch (request.dtype) {
    case Dtype::float16: return make<std::uint16_t, std::uint8_t, hfp::kFloat16>(request);
    case Dtype::bfloat16: return make<std::uint16_t, std::uint8_t, hfp::kBfloat16>(request);
    case Dtype::float32:
      return make<std::uint32_t, std::uint8_t, hfp::kFloat32>(request, &kAlignedFloat32);
    default: return make<std::uint64_t, std::uint16_t, hfp::kFloat64>(request, &kAlignedFloat64);
  }
}

}  // namespace hear
