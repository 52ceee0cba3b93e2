#include "hear/sim/check/inputs.hpp"

#include <algorithm>
#include <cmath>

#include "check/file.hpp"
#include "hear/error.hpp"
#include "hear/hfp/fpu.hpp"
#include "hear/sim/config/random.hpp"

namespace hear::sim {
namespace {

// The nearest magnitude that the type holds, on the side of `inside`.
double representable(hfp::Ieee type, double magnitude, double inside) {
  std::uint64_t bits = hfp::from_double(type, magnitude);
  const double nearest = hfp::to_double(type, bits);
  if (inside > magnitude && nearest < magnitude) ++bits;
  if (inside < magnitude && nearest > magnitude) --bits;
  return hfp::to_double(type, bits);
}

class Generated final : public Inputs {
 public:
  Generated(Request request, const Generation& generation)
      : request_(std::move(request)),
        type_(info(request_.dtype)),
        seed_(mix(generation.seed + kGolden)),
        decades_(generation.decades),
        low_(generation.admitted.min_magnitude),
        same_signs_(generation.local_ranks > 1 && low_ > 0) {
    if (!type_.is_float()) return;
    // `limit` is the largest magnitude for one rank at which the scheme still admits its host's
    // total. A rounded sum of n values up to a power of two never exceeds n times that power.
    const double most = generation.admitted.max_magnitude;
    const double local_ranks = generation.local_ranks;
    double limit = most;
    if (local_ranks > 1 && std::isfinite(most)) {
      limit = request_.op == Op::prod ? std::pow(most, 0.9 / local_ranks)
                                      : std::exp2(std::floor(std::log2(most / local_ranks)));
    }
    high_ = std::min(limit, std::max(1.0, 2 * low_));
    factor_offset_ = std::min({0.5, 4.0 / request_.ranks, std::max(limit - 1, 0.0)});
    least_ = representable(type_.ieee, low_, INFINITY);
    most_ = representable(type_.ieee, limit, 0);
    if (least_ > most_) {
      refuse("allreduce.max_magnitude: it leaves no " + name(request_.dtype) +
             " above min_magnitude to generate; raise it, or give allreduce.input");
    }
  }

  void read(std::uint32_t rank, Range elements, std::byte* out) const override {
    const std::uint64_t count = elements.size() * type_.parts();
    const std::uint64_t first = mix(seed_ + rank) + elements.begin * type_.parts() * kGolden;
    const auto fill = [=](auto value_from) {
      for (std::uint64_t i = 0; i < count; ++i) {
        hfp::store(out, i, value_from(mix(first + i * kGolden), i));
      }
    };
    if (!type_.is_float()) {
      return with_unsigned(type_.bytes, [&]<typename T>(T) {
        fill([this](std::uint64_t bits, auto) { return static_cast<T>(integer(bits)); });
      });
    }
    const bool is_uniform = decades_ == 0 && !same_signs_;
    if (type_.ieee == hfp::kFloat32 && request_.op != Op::prod && is_uniform) {
      return fill_floats(mix(seed_ + rank), elements.begin * type_.parts(), count, out);
    }
    const auto fill_reals = [&](auto narrow) {
      fill([&](std::uint64_t bits, auto i) {
        const double value = request_.op == Op::prod ? factor(bits, i)
                             : is_uniform
                                 ? term(centred(bits))
                                 : term(shaped(centred(bits), elements.begin * type_.parts() + i));
        return narrow(std::copysign(std::clamp(std::abs(value), least_, most_), value));
      });
    };
    if (type_.ieee == hfp::kFloat64) return fill_reals([](double value) { return value; });
    if (type_.ieee == hfp::kFloat32) {
      return fill_reals([](double value) { return static_cast<float>(value); });
    }
    fill_reals([&](double value) {
      return static_cast<std::uint16_t>(hfp::from_double(type_.ieee, value));
    });
  }

 private:
  // The usual case, in 32-bit arithmetic that the compiler can vectorise.
  void fill_floats(std::uint64_t stream, std::uint64_t first, std::uint64_t count,
                   std::byte* out) const {
    const auto low = static_cast<float>(least_);
    const auto width = static_cast<float>(high_ - low_);
    const auto high = static_cast<float>(std::min(high_, most_));
    const auto start = static_cast<std::uint32_t>(stream + first);
    const auto key = static_cast<std::uint32_t>(stream >> 32);
    for (std::uint64_t i = 0; i < count; ++i) {
      std::uint32_t bits = start + static_cast<std::uint32_t>(i);
      bits = (bits ^ bits >> 16) * 0x85ebca6b + key;
      bits = (bits ^ bits >> 13) * 0xc2b2ae35;
      const float unit =
          static_cast<float>(static_cast<std::int32_t>(bits ^ bits >> 16)) * 0x1p-31F;
      hfp::store(out, i, std::copysign(std::min(low + width * std::abs(unit), high), unit));
    }
  }

  // Uniform in [-1, 1).
  static double centred(std::uint64_t bits) {
    return static_cast<double>(static_cast<std::int64_t>(bits)) * 0x1p-63;
  }

  double term(double unit) const { return std::copysign(low_, unit) + (high_ - low_) * unit; }

  // An element has the same scale on all ranks, as is nearly true of gradients. It also has the
  // same sign if a host's total could otherwise cancel to below the least admitted magnitude.
  double shaped(double unit, std::uint64_t index) const {
    const double common = centred(mix(~seed_ + index * kGolden));
    return (same_signs_ ? std::copysign(unit, common) : unit) *
           std::pow(10.0, -decades_ * std::abs(common));
  }

  // Close enough to 1 or -1 that no partial product leaves the type's range.
  double factor(std::uint64_t bits, std::uint64_t index) const {
    const double offset = factor_offset_ * centred(bits);
    if (type_.kind == Kind::complex && index % 2 == 1) return offset;
    return bits % 2 == 0 ? 1 + offset : -1 - offset;
  }

  // Where one value can decide the result, only about one rank per element has such a value.
  std::uint64_t integer(std::uint64_t bits) const {
    const auto rare = [&] { return mix(bits) % (request_.ranks + 1) == 0; };
    const std::uint64_t truth = type_.kind == Kind::boolean ? 1 : bits | 2;
    switch (request_.op) {
      case Op::prod: return rare() ? bits << 1 : bits | 1;
      case Op::band: return rare() ? bits : ~std::uint64_t{0};
      case Op::bor: return rare() ? bits : 0;
      case Op::land: return rare() ? 0 : truth;
      case Op::lor: return rare() ? truth : 0;
      case Op::lxor: return bits >> 63 != 0 ? truth : 0;
      default: return bits;
    }
  }

  Request request_;
  const DtypeInfo& type_;
  std::uint64_t seed_;
  double decades_;
  double low_;
  bool same_signs_;
  double high_ = 1;
  double factor_offset_ = 0;
  // The admitted magnitudes that the type holds. Rounding must not take a value beyond them.
  double least_ = 0;
  double most_ = 0;
};

class FromFile final : public Inputs {
 public:
  FromFile(const Request& request, const std::string& path)
      : file_(path, O_RDONLY), count_(request.count), bytes_(info(request.dtype).bytes) {}

  void read(std::uint32_t rank, Range elements, std::byte* out) const override {
    file_.read((rank * count_ + elements.begin) * bytes_, out, elements.size() * bytes_);
  }

 private:
  File file_;
  std::size_t count_;
  std::size_t bytes_;
};

}  // namespace

std::unique_ptr<Inputs> generated_inputs(const Request& request, const Generation& generation) {
  return std::make_unique<Generated>(request, generation);
}

std::unique_ptr<Inputs> file_inputs(const Request& request, const std::string& path) {
  return std::make_unique<FromFile>(request, path);
}

}  // namespace hear::sim
