// The `hfp` sum (equation 7 of the HEAR paper): every rank multiplies by the same noise.
#include "schemes/hfp_noise.hpp"

namespace hear {
namespace {

Plan plan_of(const Request& request, const hfp::SumCoding& coding) {
  const Plane plane{
      .lane_op = LaneOp::hfp_add, .lane_bits = coding.format().width(), .format = coding.format()};
  Plan plan{.scheme = "hfp",
            .rounds = {{{plane}, static_cast<std::size_t>(coding.plain().bytes())}},
            .leak = request.noise == Noise::log_uniform
                        ? "ratios between ranks, zeros"
                        : "ratios between ranks, zeros, mantissa bits",
            .input_range = request.range};
  if (!coding.holds_cancelled_zeros()) {
    plan.notes.emplace_back(
        "At this delta, a partial sum beyond the type's range can be lost where zeros meet the "
        "smallest inputs cancelling; a larger delta rules that out.");
  }
  return plan;
}

class HfpSum final : public Scheme {
 public:
  HfpSum(const Request& request, const hfp::SumCoding& coding)
      : Scheme(request, plan_of(request, coding)),
        coding_(coding),
        noise_(coding.format(), request.noise.value_or(Noise::uniform) == Noise::uniform),
        tile_elements_(noise_tile_elements(noise_)),
        plane_(plan().rounds[0].planes[0]),
        value_bytes_(coding.plain().bytes()) {}

  void admit(const Slice& slice, const std::byte* values, const std::byte*) const override {
    if (coding_.admits_everything()) return;
    admit_magnitudes(
        unit_, coding_.plain(), slice, values,
        [&](std::uint64_t bits) { return coding_.admits(bits); },
        [&](std::uint64_t bits) {
          return coding_.plain().is_finite(bits) || std::isfinite(request().range.max_magnitude)
                     ? "is outside the declared range; widen min_magnitude or max_magnitude"
                     : "is not finite, and the format has no room for that; raise delta";
        });
  }

  [[gnu::flatten]] void encrypt(const Pads& pads, const Slice& slice, const std::byte* values,
                                const std::byte*, std::byte* wire) const override {
    with_noise(pads, slice, [&](std::size_t done, std::size_t count, const std::byte* pad) {
      hfp::scale_lanes(unit_, coding_, noise_, values + done * value_bytes_, pad,
                       wire + plane_.bytes(done), count);
    });
  }

  [[gnu::flatten]] void decrypt(const Pads& pads, const Slice& slice, Contributors,
                                const std::byte* wire, const std::byte*,
                                std::byte* result) const override {
    with_noise(pads, slice, [&](std::size_t done, std::size_t count, const std::byte* pad) {
      hfp::unscale_lanes(unit_, coding_, noise_, wire + plane_.bytes(done), pad,
                         result + done * value_bytes_, count);
    });
  }

  ErrorBound error_bound(std::size_t depth) const override {
    // One more rounding for encryption, and two for a step off the reserved magnitude.
    return {.relative = rounding_error(coding_.format().fraction_bits, depth + 3),
            .absolute = std::ldexp(2, coding_.flush_exponent()),
            .non_finite_is_nan = true};
  }

 private:
  // Every rank takes stream 0.
  void with_noise(const Pads& pads, const Slice& slice, auto use) const {
    Tile tile(noise_.pad_bytes(slice.count));
    for_each_tile(slice.count, tile_elements_, [&](std::size_t done, std::size_t count) {
      use(done, count, fill_noise(noise_, pads, 0, slice.offset + done, count, tile));
    });
  }

  hfp::SumCoding coding_;
  hfp::NoiseCoding noise_;
  std::size_t tile_elements_;
  Plane plane_;
  std::size_t value_bytes_;
  hfp::Unit unit_ = float_unit();
};

}  // namespace

SchemePtr make_hfp_sum(const Request& request) {
  return std::make_shared<HfpSum>(
      request, hfp::SumCoding(info(request.dtype).ieee, request.gamma, request.delta.value_or(2),
                              request.ranks, request.range));
}

}  // namespace hear
