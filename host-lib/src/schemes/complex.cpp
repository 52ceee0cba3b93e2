// A complex sum is a real sum of twice as many elements.
#include <utility>

#include "schemes/schemes.hpp"

namespace hear {
namespace {

Plan paired(Plan plan) {
  for (Round& round : plan.rounds) {
    for (Plane& plane : round.planes) {
      if (plane.group_elements % 2 == 0) {
        plane.group_elements /= 2;
      } else {
        plane.group_lanes *= 2;
      }
    }
    if (round.result_elements % 2 == 0) {
      round.result_elements /= 2;
    } else {
      round.result_bytes *= 2;
    }
    if (round.granule % 2 == 0) round.granule /= 2;
  }
  plan.scale_block /= 2;
  return plan;
}

class ComplexSum final : public Scheme {
 public:
  ComplexSum(const Request& request, SchemePtr parts)
      : Scheme(request, paired(parts->plan())), parts_(std::move(parts)) {}

  void admit(const Slice& slice, const std::byte* values, const std::byte* carry) const override {
    try {
      parts_->admit(doubled(slice), values, carry);
    } catch (const Error& error) {
      throw Error(error.failure(),
                  std::string("counting real and imaginary parts, ") + error.what());
    }
  }

  void encrypt(const Pads& pads, const Slice& slice, const std::byte* values,
               const std::byte* carry, std::byte* wire) const override {
    parts_->encrypt(pads, doubled(slice), values, carry, wire);
  }

  void decrypt(const Pads& pads, const Slice& slice, Contributors contributors,
               const std::byte* wire, const std::byte* carry, std::byte* result) const override {
    parts_->decrypt(pads, doubled(slice), contributors, wire, carry, result);
  }

  std::vector<std::uint64_t> bounds(const Slice& slice, const std::byte* values) const override {
    return parts_->bounds(doubled(slice), values);
  }

  ErrorBound error_bound(std::size_t depth) const override { return parts_->error_bound(depth); }

 private:
  static Slice doubled(const Slice& slice) {
    return {slice.round, 2 * slice.offset, 2 * slice.count};
  }

  SchemePtr parts_;
};

}  // namespace

SchemePtr make_complex_sum(const Request& request, SchemePtr (*make_real)(const Request&)) {
  Request parts = request;
  parts.dtype = request.dtype == Dtype::complex64 ? Dtype::float32 : Dtype::float64;
  parts.count *= 2;
  if (parts.scale_block) *parts.scale_block *= 2;
  return std::make_shared<ComplexSum>(request, make_real(parts));
}

}  // namespace hear
