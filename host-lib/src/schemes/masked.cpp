// `masked` integer sum, xor (equations 1 and 3 of the HEAR paper) and product.
#include "schemes/masked_product.hpp"

namespace hear {
namespace {

class Masked final : public Scheme {
 public:
  Masked(const Request& request, Plane plane)
      : Scheme(request, {"masked", {{{plane}, info(request.dtype).bytes}}}),
        plane_(plane),
        bytes_(info(request.dtype).bytes) {}

  void encrypt(const Pads& pads, const Slice& slice, const std::byte* values, const std::byte*,
               std::byte* wire) const override {
    pads.mask(plane_, 0, slice.offset * bytes_, values, slice.count * bytes_, wire);
  }

  void decrypt(const Pads& pads, const Slice& slice, Contributors contributors,
               const std::byte* wire, const std::byte*, std::byte* result) const override {
    pads.unmask(plane_, 0, contributors, slice.offset * bytes_, wire, slice.count * bytes_, result);
  }

 private:
  Plane plane_;
  std::size_t bytes_;
};

}  // namespace

SchemePtr make_masked(const Request& request) {
  if (is_logical(request.op)) return make_logical(request);
  if (request.op == Op::prod) {
    return std::make_shared<MaskedProduct>(request, "masked", info(request.dtype).bytes);
  }
  return std::make_shared<Masked>(request,
                                  Plane{request.op == Op::sum ? LaneOp::add : LaneOp::bit_xor,
                                        static_cast<int>(8 * info(request.dtype).bytes)});
}

}  // namespace hear
