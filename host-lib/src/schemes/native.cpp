// `plain` and `sealed`: the lanes are the values, in their own arithmetic.
#include <cstring>

#include "schemes/schemes.hpp"

namespace hear {
namespace {

Plane native_plane(const Request& request) {
  const DtypeInfo& type = info(request.dtype);
  const Op op = request.op;
  const LaneOp lane_op = type.is_float()  ? LaneOp::native
                         : op == Op::sum  ? LaneOp::add
                         : op == Op::prod ? LaneOp::multiply
                         : op == Op::bxor ? LaneOp::bit_xor
                                          : LaneOp::native;
  return {.lane_op = lane_op,
          .lane_bits = static_cast<int>(8 * type.bytes),
          .dtype = request.dtype,
          .op = op};
}

class Native final : public Scheme {
 public:
  Native(const Request& request, bool sealed)
      : Scheme(request, {.scheme = sealed ? "sealed" : "plain",
                         .rounds = {{{native_plane(request)}, info(request.dtype).bytes, sealed}},
                         .leak = sealed ? "nothing" : "everything",
                         .encrypted = sealed}),
        type_(info(request.dtype)) {}

  void encrypt(const Pads&, const Slice& slice, const std::byte* values, const std::byte*,
               std::byte* wire) const override {
    std::memmove(wire, values, slice.count * type_.bytes);
  }

  void decrypt(const Pads&, const Slice& slice, Contributors, const std::byte* wire,
               const std::byte*, std::byte* result) const override {
    std::memmove(result, wire, slice.count * type_.bytes);
    if (!is_logical(request().op)) return;
    // With a single contributor, no logical operation has turned the value into 0 or 1 yet.
    for (std::size_t i = 0; i < slice.count; ++i) {
      hfp::store_bytes(result, i, type_.bytes, hfp::load_bytes(result, i, type_.bytes) != 0);
    }
  }

  ErrorBound error_bound(std::size_t depth) const override {
    const Op op = request().op;
    if (!type_.is_float() || (op != Op::sum && op != Op::prod)) return {};
    // A complex product is within sqrt(5) roundings.
    const std::size_t per_product = type_.kind == Kind::complex ? 3 : 1;
    return {.relative = rounding_error(type_.ieee.fraction_bits,
                                       op == Op::sum ? depth : per_product * request().ranks),
            .partial_results_bounded = true};
  }

 private:
  const DtypeInfo& type_;
};

}  // namespace

SchemePtr make_native(const Request& request, bool sealed) {
  return std::make_shared<Native>(request, sealed);
}

}  // namespace hear
