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

const ExponentKernels& exponent_kernels(hfp::Ieee type) {
  if (float_unit() == hfp::Unit::vector) return vector_exponent_kernels(type);
  return *with_ieee(type, []<hfp::Ieee kType> { return &ExponentLoops<kType>::kTable; });
}

class Aligned final : public MaskedLanes {
 public:
  Aligned(const Request& request, const Digits& digits)
      : MaskedLanes(request, plan_of(request, digits)),
        type_(info(request.dtype).ieee),
        digits_(digits),
        block_(request.exponent_block),
        exponents_(exponent_kernels(type_)),
        kernels_(float_unit() == hfp::Unit::vector ? &vector_aligned_kernels(type_, digits)
                                                   : nullptr) {}

  void admit(const Slice& slice, const std::byte* values, const std::byte* carry) const override {
    if (slice.round == 0 || exponents_.within(values, carry, slice.count)) return;
    for (std::size_t i = 0; i < slice.count; ++i) {
      if (!exponents_.within(values + i * type_.bytes(), carry + i * sizeof(Agreement), 1)) {
        throw Error(Failure::value, "element " + std::to_string(slice.offset + i) +
                                        " is larger than in the first round; give both the same");
      }
    }
  }

  void encrypt(const Pads& pads, const Slice& slice, const std::byte* values,
               const std::byte* carry, std::byte* wire) const override {
    if (slice.round == 0) return exponents_.propose(values, slice.count, block_, wire);
    MaskedLanes::encrypt(pads, slice, values, carry, wire);
  }

  void decrypt(const Pads& pads, const Slice& slice, Contributors contributors,
               const std::byte* wire, const std::byte* carry, std::byte* result) const override {
    if (slice.round == 0) return exponents_.agree(wire, slice.count, block_, result);
    MaskedLanes::decrypt(pads, slice, contributors, wire, carry, result);
  }

  // Every input but the block's largest is off by at most half a quantum.
  ErrorBound error_bound(std::size_t) const override {
    return {
        .relative = std::ldexp(request().ranks - (block_ == 1 ? 1 : 0), -digits_.precision_bits()),
        .shared_scale = block_};
  }

 private:
  std::size_t vector_count(std::size_t count) const {
    return kernels_ != nullptr ? count - count % kVectorStep : 0;
  }

  int quantum(Agreement agreed) const {
    return (agreed & kAgreementField) - type_.max_exponent() + 1 - digits_.precision_bits();
  }

  void encode(const std::byte* values, const std::byte* carry, std::size_t count,
              std::byte* lanes) const override {
    const std::size_t head = vector_count(count);
    if (head > 0) kernels_->encode(values, carry, head, digits_.precision_bits(), lanes);
    for (std::size_t i = head; i < count; ++i) {
      const std::uint64_t bits = hfp::load_ieee(type_, values, i);
      digits_.spread(type_, type_.is_finite(bits) ? bits : 0,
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
      hfp::store_bytes(result, i, type_.bytes(),
                       flags != 0
                           ? flagged_result(type_, flags)
                           : digits_.gather(type_, lanes + plane().bytes(i), quantum(agreed)));
    }
  }

  hfp::Ieee type_;
  Digits digits_;
  std::size_t block_;
  const ExponentKernels& exponents_;
  const AlignedKernels* kernels_;
};

}  // namespace

SchemePtr make_aligned(const Request& request) {
  if (request.exponent_block < 1 || request.exponent_block > kMaxExponentBlock ||
      !std::has_single_bit(request.exponent_block)) {
    refuse("exponent_block: it must be a power of two from 1 to 4096");
  }
  return std::make_shared<Aligned>(request, digits_of(request));
}

}  // namespace hear
