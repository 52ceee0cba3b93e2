// Seeded bit patterns that favour the places where rounding and the ring go wrong.
#pragma once

#include <cstdint>
#include <random>

#include "hear/hfp/format.hpp"

namespace hear::testing {

class EdgeCases {
 public:
  explicit EdgeCases(std::uint64_t seed) : random_(seed) {}

  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }

  hfp::Bits field(int bits) {
    const hfp::Bits any = hfp::Bits{random_()} << 64 | random_();
    const hfp::Bits all = hfp::low_bits(bits);
    switch (below(8)) {
      case 0: return below(3) & all;
      case 1: return (all - below(3)) & all;
      case 2: return (hfp::Bits{1} << below(bits) | hfp::Bits{1} << below(bits)) & all;
      case 3: return any << below(bits) & all;
      default: return any & all;
    }
  }

  hfp::Bits lane(hfp::Format format) {
    return (field(1) << format.exponent_bits | field(format.exponent_bits))
               << format.fraction_bits |
           field(format.fraction_bits);
  }

  // Often close to `other`, or about half a ring from it.
  hfp::Bits partner(hfp::Format format, hfp::Bits other) {
    const hfp::Bits sign = below(2) != 0 ? format.sign_bit() : 0;
    const auto moved = [&](std::uint64_t places) {
      const hfp::Bits exponent = (other >> format.fraction_bits) + places;
      return sign |
             format.magnitude(exponent << format.fraction_bits | field(format.fraction_bits));
    };
    switch (below(6)) {
      case 0: return sign | format.magnitude(other + below(5) - 2);
      case 1: return moved(format.ring() / 2 + below(3) - 1);
      case 2: return lane(format);
      case 3: return moved(below(5) - 2);
      default: return moved(below(2 * format.fraction_bits + 9) - format.fraction_bits - 4);
    }
  }

  std::uint64_t ieee(hfp::Ieee type) {
    return static_cast<std::uint64_t>(lane({type.exponent_bits, type.fraction_bits}));
  }

  std::uint64_t finite(hfp::Ieee type) {
    const std::uint64_t bits = ieee(type);
    return type.is_finite(bits) ? bits : finite(type);
  }

 private:
  std::mt19937_64 random_;
};

inline constexpr hfp::Ieee kRealTypes[] = {hfp::kFloat16, hfp::kBfloat16, hfp::kFloat32,
                                           hfp::kFloat64};

}  // namespace hear::testing
