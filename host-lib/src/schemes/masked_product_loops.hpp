// The arithmetic of the masked product, in loops without branches that the compiler vectorises.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace hear {

// A mask is a pad with its lowest bit set. No array may overlap an output.
struct ProductKernels {
  // Writes each factor 2^v * u as u * mask `above` / mask `below`, and v as one byte.
  void (*split)(const std::byte* factors, const std::byte* above, const std::byte* below,
                std::size_t count, std::byte* odd, std::byte* twos);
  // Writes odd * mask `above` / mask `below` * 2^twos. Each of `twos` is one byte.
  void (*join)(const std::byte* odd, const std::byte* twos, const std::byte* above,
               const std::byte* below, std::size_t count, std::byte* products);
};

// Indexed by the logarithm of a lane's bytes.
using ProductKernelsByWidth = std::array<ProductKernels, 4>;
extern const ProductKernelsByWidth kVectorProducts;

// The namespace is anonymous because each including file is built for a different instruction set,
// and the linker must not merge their copies.
namespace {

template <typename Lane>
struct ProductLoops {
  using Wide = std::common_type_t<Lane, unsigned>;
  static constexpr unsigned kBits = 8 * sizeof(Lane);
  static constexpr Wide kTopBit = Wide{1} << (kBits - 1);

  static Lane at(const std::byte* lanes, std::size_t index) {
    Lane lane;
    std::memcpy(&lane, lanes + index * sizeof(Lane), sizeof(Lane));
    return lane;
  }

  static Lane times(Wide left, Wide right) { return static_cast<Lane>(left * right); }

  // (3 * odd) ^ 2 is the inverse to 5 bits, and each step of Newton's iteration doubles them.
  static Lane inverse(Lane odd) {
    auto guess = static_cast<Lane>(times(odd, 3) ^ 2U);
#pragma GCC unroll 4
    for (unsigned bits = 5; bits < kBits; bits *= 2) guess = times(guess, 2U - times(guess, odd));
    return guess;
  }

  // Vector units cannot count zeros, but the lowest set bit as a float has them as its exponent.
  static Wide trailing_zeros(Wide nonzero) {
    const Wide lowest = nonzero & -nonzero;
    const auto half = static_cast<std::int32_t>(kBits > 32 ? lowest | lowest >> kBits / 2 : lowest);
    const auto bits = __builtin_bit_cast(std::uint32_t, static_cast<float>(half));
    return (bits >> 23 & 0xff) - 127 + (lowest > UINT32_MAX ? 32 : 0);
  }

  static Lane mask(const std::byte* above, const std::byte* below, std::size_t index) {
    return times(at(above, index) | 1U, inverse(at(below, index) | 1U));
  }

  static void split(const std::byte* __restrict factors, const std::byte* __restrict above,
                    const std::byte* __restrict below, std::size_t count, std::byte* __restrict odd,
                    std::byte* __restrict twos) {
    for (std::size_t i = 0; i < count; ++i) {
      const Lane factor = at(factors, i);
      const Wide zeros = trailing_zeros(factor | kTopBit);
      const Lane masked = times(factor >> zeros | 1U, mask(above, below, i));
      std::memcpy(odd + i * sizeof(Lane), &masked, sizeof(Lane));
      twos[i] = static_cast<std::byte>(zeros + (factor == 0 ? 1 : 0));
    }
  }

  static void join(const std::byte* __restrict odd, const std::byte* __restrict twos,
                   const std::byte* __restrict above, const std::byte* __restrict below,
                   std::size_t count, std::byte* __restrict products) {
    for (std::size_t i = 0; i < count; ++i) {
      const auto zeros = static_cast<Wide>(twos[i]);
      const auto power = static_cast<Lane>(Wide{zeros < kBits} << zeros % kBits);
      const Lane product = times(times(at(odd, i), mask(above, below, i)), power);
      std::memcpy(products + i * sizeof(Lane), &product, sizeof(Lane));
    }
  }

  static constexpr ProductKernels kTable{split, join};
};

constexpr ProductKernelsByWidth kProducts{
    ProductLoops<std::uint8_t>::kTable, ProductLoops<std::uint16_t>::kTable,
    ProductLoops<std::uint32_t>::kTable, ProductLoops<std::uint64_t>::kTable};

}  // namespace
}  // namespace hear
