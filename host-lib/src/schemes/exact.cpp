// `exact`: a fixed-point accumulator over the type's whole range, and one lane that counts the
// positive infinities in its low half and the negative ones in its high half.
#include "hear/cpu_path.hpp"
#include "schemes/exact_vector.hpp"
#include "schemes/masked_lanes.hpp"

namespace hear {
namespace {

class Exact final : public MaskedLanes {
 public:
  Exact(const Request& request, Digits digits)
      : MaskedLanes(
            request,
            {"exact", {{{{LaneOp::add, 64, digits.lanes + 1}}, info(request.dtype).bytes}}}),
        type_(info(request.dtype).ieee),
        digits_(digits),
        kernels_(float_unit() == hfp::Unit::vector ? &vector_exact_kernels(type_) : nullptr) {}

 private:
  std::size_t vector_count(std::size_t count) const {
    return kernels_ != nullptr ? count - count % kVectorStep : 0;
  }

  void encode(const std::byte* values, const std::byte*, std::size_t count,
              std::byte* lanes) const override {
    const std::size_t head = vector_count(count);
    if (head > 0) kernels_->encode(digits_, values, head, lanes);
    lanes += plane().bytes(head);
    for (std::size_t i = head; i < count; ++i, lanes += plane().bytes(1)) {
      const std::uint64_t bits = hfp::load_ieee(type_, values, i);
      const std::uint64_t flags = infinity_flags(type_, bits);
      digits_.spread(type_, flags == 0 ? bits : 0, type_.quantum_exponent(), lanes);
      hfp::store(lanes, digits_.lanes, (flags & kPlusInfinity) | (flags / kMinusInfinity) << 32);
    }
  }

  void decode(const std::byte* lanes, const std::byte*, std::size_t count, std::uint32_t,
              std::byte* result) const override {
    const std::size_t head = vector_count(count);
    if (head > 0) kernels_->decode(digits_, lanes, head, result);
    lanes += plane().bytes(head);
    for (std::size_t i = head; i < count; ++i, lanes += plane().bytes(1)) {
      const auto counts = hfp::load<std::uint64_t>(lanes, digits_.lanes);
      const unsigned flags =
          (counts << 32 != 0 ? kPlusInfinity : 0) | (counts >> 32 != 0 ? kMinusInfinity : 0);
      hfp::store_bytes(result, i, type_.bytes(),
                       flags != 0 ? flagged_result(type_, flags)
                                  : digits_.gather(type_, lanes, type_.quantum_exponent()));
    }
  }

  hfp::Ieee type_;
  Digits digits_;
  const ExactKernels* kernels_;
};

}  // namespace

SchemePtr make_exact(const Request& request) {
  const hfp::Ieee type = info(request.dtype).ieee;
  return std::make_shared<Exact>(
      request, Digits(64, type.max_exponent() + 1 - type.quantum_exponent(), request.ranks));
}

}  // namespace hear
