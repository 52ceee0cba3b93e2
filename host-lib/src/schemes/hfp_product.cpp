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
  HfpMultiplication(const Request& request, Plan plan, int factor_bits)
      : Scheme(request, std::move(plan)),
        type_(info(request.dtype).ieee),
        format_(format_of(request)),
        noise_(format_, noise_of(request)),
        factor_bits_(factor_bits) {}

  void encrypt(const Pads& pads, const Slice& slice, const std::byte* values, const std::byte*,
               std::byte* wire) const override {
    const int precision = format_.fraction_bits + 1;
    with_noise(pads, slice, pads.rank(), pads.rank() + 1, factor_bits_, precision,
               [&](std::size_t done, std::size_t count, auto apply) {
                 hfp::store_lanes(format_.width(), wire + hfp::packed_bytes(format_.width(), done),
                                  count, [&](std::size_t i) {
                                    const auto bits = hfp::load_ieee(type_, values, done + i);
                                    return hfp::pack(format_, apply(factor(bits), i));
                                  });
               });
  }

  void decrypt(const Pads& pads, const Slice& slice, Contributors contributors,
               const std::byte* wire, const std::byte*, std::byte* result) const override {
    with_noise(pads, slice, contributors.last + 1, contributors.first, format_.fraction_bits + 1,
               factor_bits_, [&](std::size_t done, std::size_t count, auto apply) {
                 for (std::size_t i = 0; i < count; ++i) {
                   const hfp::Bits lane = hfp::load_lane(format_.width(), wire, done + i);
                   const hfp::Value total = hfp::unwrap(
                       format_, apply(hfp::unpack(format_, lane), i), 1 - format_.ring() / 2);
                   hfp::store_bytes(result, done + i, type_.bytes(), finish(total));
                 }
               });
  }

 protected:
  // From a value to a factor of at most `factor_bits`, and from a product to the result.
  virtual hfp::Value factor(std::uint64_t bits) const = 0;
  virtual std::uint64_t finish(const hfp::Value& total) const = 0;

  hfp::Ieee type_;
  hfp::Format format_;

 private:
  // Calls use(elements done, count, apply) for each tile. apply(value, index) is the value times
  // the noise of stream `above` over that of stream `below`, unrounded. Stream `ranks` is ones.
  void with_noise(const Pads& pads, const Slice& slice, std::uint32_t above, std::uint32_t below,
                  int value_bits, int result_bits, auto use) const {
    const bool multiplies = above < pads.ranks();
    const bool divides = below < pads.ranks();
    const int operand_bits = multiplies ? value_bits + noise_.precision_bits()
                                        : std::max(value_bits, noise_.precision_bits());
    Tile upper(noise_.pad_bytes(slice.count));
    Tile lower(noise_.pad_bytes(slice.count));
    for_each_tile(slice.count, noise_.tile_elements(), [&](std::size_t done, std::size_t count) {
      if (multiplies) noise_.fill(pads, above, slice.offset + done, count, upper);
      if (divides) noise_.fill(pads, below, slice.offset + done, count, lower);
      use(done, count, [&](hfp::Value value, std::size_t i) {
        if (multiplies) value = hfp::product(value, noise_.at(upper, i));
        return divides ? hfp::quotient(value, noise_.at(lower, i), operand_bits, result_bits)
                       : value;
      });
    });
  }

  NoiseSource noise_;
  int factor_bits_;
};

class HfpProduct final : public HfpMultiplication {
 public:
  explicit HfpProduct(const Request& request)
      : HfpMultiplication(request, noted(plan_of(request, "hfp")),
                          info(request.dtype).ieee.fraction_bits + 1) {}

  void admit(const Slice& slice, const std::byte* values, const std::byte*) const override {
    const bool holds_subnormals = format_.exponent_bits > type_.exponent_bits;
    admit_reals(
        type_, slice, values,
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

  hfp::Value factor(std::uint64_t bits) const override { return hfp::from_ieee(type_, bits); }
  std::uint64_t finish(const hfp::Value& total) const override {
    return hfp::to_ieee(type_, total);
  }
};

class HfpLog final : public HfpMultiplication {
 public:
  explicit HfpLog(const Request& request)
      : HfpMultiplication(request, ranged(request),
                          hfp::log_noise_format(format_of(request)).fraction_bits + 1),
        exponential_(hfp::log_noise_format(format_)) {}

  void admit(const Slice& slice, const std::byte* values, const std::byte*) const override {
    const double limit = plan().input_range.max_magnitude;
    const std::uint64_t limit_bits = hfp::from_double(type_, limit);
    admit_reals(
        type_, slice, values,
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

  hfp::Value factor(std::uint64_t bits) const override {
    if (type_.magnitude(bits) == 0) return hfp::power_of_two(0);
    return hfp::unpack(exponential_.format(), exponential_.natural(hfp::from_ieee(type_, bits)));
  }

  std::uint64_t finish(const hfp::Value& total) const override {
    return hfp::from_double(type_, static_cast<double>(hfp::natural_logarithm(total)));
  }

  hfp::Exponential exponential_;
};

}  // namespace

SchemePtr make_hfp_product(const Request& request) {
  return std::make_shared<HfpProduct>(request);
}

SchemePtr make_hfp_log(const Request& request) {
  return std::make_shared<HfpLog>(request);
}

}  // namespace hear
