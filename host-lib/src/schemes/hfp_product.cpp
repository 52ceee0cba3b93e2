// The `hfp` product (equation 6 of the HEAR paper), and `hfp-log`, which sums by multiplying
// exponentials (section 5.3.4). Rank r multiplies by its noise over rank r+1's.
#include <numbers>
#include <utility>

#include "schemes/hfp_noise.hpp"

namespace hear {
namespace {

hfp::Format format_of(const Request& request) {
  return hfp::make_format(info(request.dtype).ieee, request.gamma, request.delta.value_or(0));
}

Noise noise_of(const Request& request) {
  return request.noise.value_or(Noise::log_uniform);
}

Plan plan_of(const Request& request, const char* scheme_name) {
  const hfp::Format format = format_of(request);
  const Plane plane{.lane_op = LaneOp::hfp_multiply, .lane_bits = format.width(), .format = format};
  return {.scheme = scheme_name,
          .rounds = {{{plane}, info(request.dtype).bytes}},
          .leak = noise_of(request) == Noise::uniform ? "mantissa bits, more with every rank"
                                                      : "a slight bias of the mantissa"};
}

class HfpMultiplication : public Scheme {
 public:
  HfpMultiplication(const Request& request, Plan plan, hfp::Factor factor)
      : Scheme(request, std::move(plan)),
        type_(info(request.dtype).ieee),
        format_(format_of(request)),
        coding_(type_, format_, factor, noise_of(request) == Noise::uniform) {}

  void encrypt(const Pads& pads, const Slice& slice, const std::byte* values, const std::byte*,
               std::byte* wire) const override {
    with_noise(pads, slice, pads.rank(), pads.rank() + 1,
               [&](std::size_t done, std::size_t count, hfp::PadRatio noise) {
                 hfp::scale_lanes(unit_, coding_, values + done * type_.bytes(), noise,
                                  wire + hfp::packed_bytes(format_.width(), done), count);
               });
  }

  void decrypt(const Pads& pads, const Slice& slice, Contributors contributors,
               const std::byte* wire, const std::byte*, std::byte* result) const override {
    with_noise(pads, slice, contributors.last + 1, contributors.first,
               [&](std::size_t done, std::size_t count, hfp::PadRatio noise) {
                 hfp::unscale_lanes(unit_, coding_, wire + hfp::packed_bytes(format_.width(), done),
                                    noise, result + done * type_.bytes(), count);
               });
  }

 protected:
  hfp::Ieee type_;
  hfp::Format format_;
  hfp::Unit unit_ = float_unit();

 private:
  // Calls use(elements done, count, noise) for each tile, with the noise of stream `above` over
  // that of stream `below`. Stream `ranks` does not exist, and counts as noise of 1.
  void with_noise(const Pads& pads, const Slice& slice, std::uint32_t above, std::uint32_t below,
                  auto use) const {
    const hfp::NoiseCoding& noise = coding_.noise();
    Tile upper(noise.pad_bytes(slice.count));
    Tile lower(noise.pad_bytes(slice.count));
    for_each_tile(slice.count, noise_tile_elements(noise),
                  [&](std::size_t done, std::size_t count) {
                    const auto pad_of = [&](std::uint32_t stream, Tile& tile) {
                      return stream < pads.ranks()
                                 ? fill_noise(noise, pads, stream, slice.offset + done, count, tile)
                                 : nullptr;
                    };
                    use(done, count, hfp::PadRatio{pad_of(above, upper), pad_of(below, lower)});
                  });
  }

  hfp::ProductCoding coding_;
};

class HfpProduct final : public HfpMultiplication {
 public:
  explicit HfpProduct(const Request& request)
      : HfpMultiplication(request, noted(plan_of(request, "hfp")), hfp::Factor::value) {}

  void admit(const Slice& slice, const std::byte* values, const std::byte*) const override {
    const bool holds_subnormals = format_.exponent_bits > type_.exponent_bits;
    admit_magnitudes(
        unit_, type_, slice, values,
        [&](std::uint64_t bits) {
          return type_.is_normal(bits) ||
                 (holds_subnormals && type_.is_finite(bits) && type_.magnitude(bits) != 0);
        },
        [](std::uint64_t) {
          return "is zero, subnormal or not finite, which an HFP product cannot hold; use sealed";
        });
  }

  ErrorBound error_bound(std::size_t) const override {
    return {.relative = rounding_error(format_.fraction_bits, std::size_t{2} * request().ranks)};
  }

 private:
  static Plan noted(Plan plan) {
    plan.notes.emplace_back("An HFP product beyond the exponent's ring wraps round it unseen.");
    return plan;
  }
};

class HfpLog final : public HfpMultiplication {
 public:
  explicit HfpLog(const Request& request)
      : HfpMultiplication(request, ranged(request), hfp::Factor::exponential) {}

  void admit(const Slice& slice, const std::byte* values, const std::byte*) const override {
    const double limit = plan().input_range.max_magnitude;
    const std::uint64_t limit_bits = hfp::from_double(type_, limit);
    admit_magnitudes(
        unit_, type_, slice, values,
        [&](std::uint64_t bits) { return type_.magnitude(bits) <= limit_bits; },
        [&](std::uint64_t) {
          return "could take the sum out of hfp-log's range: magnitudes must be at most " +
                 to_text(limit) + "; raise delta, or use aligned";
        });
  }

  // The second term is the logarithm's own error, in long double.
  ErrorBound error_bound(std::size_t) const override {
    return {.relative = 0x1p-52, .absolute = drift(request()) + 0x1p-60};
  }

 private:
  // How far rounding can move the logarithm of the product.
  static double drift(const Request& request) {
    return 2.1 * request.ranks * std::ldexp(1, -format_of(request).fraction_bits - 1);
  }

  static Plan ranged(const Request& request) {
    const hfp::Ieee type = info(request.dtype).ieee;
    const double reach =
        (static_cast<double>(format_of(request).ring()) / 2 - 2) * std::numbers::ln2;
    if (drift(request) >= reach / 2) {
      refuse("gamma: hfp-log's rounding over " + std::to_string(request.ranks) +
             " ranks could leave its range; raise gamma");
    }
    // One unit down, in case the conversion rounded up.
    const std::uint64_t bits = hfp::from_double(type, (reach - drift(request)) / request.ranks);
    Plan plan = plan_of(request, "hfp-log");
    plan.input_range.max_magnitude = hfp::to_double(type, bits > 0 ? bits - 1 : 0);
    return plan;
  }
};

}  // namespace

SchemePtr make_hfp_product(const Request& request) {
  return std::make_shared<HfpProduct>(request);
}

SchemePtr make_hfp_log(const Request& request) {
  return std::make_shared<HfpLog>(request);
}

}  // namespace hear
