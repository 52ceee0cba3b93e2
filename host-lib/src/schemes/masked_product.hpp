// The masked integer product. An odd mask alone would show a value's trailing zeros, so a value
// 2^v * u travels as u times an odd mask, and as v in a second, additively masked plane.
// Zero is v = width, u = 1.
#pragma once

#include <bit>
#include <type_traits>

#include "schemes/masked_lanes.hpp"

namespace hear {

template <typename Lane>
class MaskedProduct : public Scheme {
 public:
  MaskedProduct(const Request& request, const char* scheme_name, hfp::InputRange range = {})
      : Scheme(request, {.scheme = scheme_name,
                         .rounds = {{{kOdd, twos_plane(request)}, info(request.dtype).bytes}},
                         .input_range = range}),
        twos_(twos_plane(request)),
        value_bytes_(info(request.dtype).bytes) {}

  void encrypt(const Pads& pads, const Slice& slice, const std::byte* values, const std::byte*,
               std::byte* wire) const override {
    std::byte* twos = wire + kOdd.bytes(slice.count);
    const std::size_t twos_bytes = twos_.bytes(1);
    with_masks(pads, slice, pads.rank(), pads.rank() + 1, [&](std::size_t i, Lane mask) {
      const Lane value = factor(values + i * value_bytes_);
      const unsigned is_zero = value == 0;
      const auto zeros = static_cast<unsigned>(__builtin_ctzll(value | kTopBit));
      hfp::store(wire, i, times(static_cast<Lane>(value >> zeros | is_zero), mask));
      hfp::store_bytes(twos, i, twos_bytes, zeros + is_zero);
    });
    pads.mask(twos_, 1, twos_.bytes(slice.offset), twos, twos_.bytes(slice.count), twos);
  }

  void decrypt(const Pads& pads, const Slice& slice, Contributors contributors,
               const std::byte* wire, const std::byte*, std::byte* result) const override {
    const std::byte* masked_twos = wire + kOdd.bytes(slice.count);
    Tile twos(twos_.bytes(slice.count));
    for_each_tile(slice.count, kTileElements, [&](std::size_t done, std::size_t count) {
      pads.unmask(twos_, 1, contributors, twos_.bytes(slice.offset + done),
                  masked_twos + twos_.bytes(done), twos_.bytes(count), twos.data());
      with_masks(pads, {0, slice.offset + done, count}, contributors.last + 1, contributors.first,
                 [&](std::size_t i, Lane mask) {
                   const auto zeros =
                       static_cast<std::uint32_t>(hfp::load_bytes(twos.data(), i, twos_.bytes(1)));
                   const auto power = static_cast<Lane>(Wide{zeros < kBits} << zeros % kBits);
                   finish(times(times(hfp::load<Lane>(wire, done + i), mask), power),
                          contributors.count(), result + (done + i) * value_bytes_);
                 });
    });
  }

 protected:
  // From one value to an integer, and from a product of `contributors` integers to one result.
  virtual Lane factor(const std::byte* value) const = 0;
  virtual void finish(Lane product, std::uint32_t contributors, std::byte* result) const = 0;

 private:
  using Wide = std::common_type_t<Lane, unsigned>;
  static constexpr unsigned kBits = 8 * sizeof(Lane);
  static constexpr Lane kTopBit = Lane{1} << (kBits - 1);
  static constexpr Plane kOdd{LaneOp::multiply, kBits};
  static constexpr std::size_t kTileElements = kTileBytes / 8;

  static Plane twos_plane(const Request& request) {
    return {LaneOp::add, lane_bits_for(static_cast<int>(std::bit_width(request.ranks * kBits)))};
  }

  static Lane times(Wide left, Wide right) { return static_cast<Lane>(left * right); }

  // Newton's iteration: an odd number is its own inverse to 3 bits, and each step doubles them.
  static Lane inverse(Lane odd) {
    Lane guess = odd;
    for (unsigned bits = 3; bits < kBits; bits *= 2) guess = times(guess, 2U - times(guess, odd));
    return guess;
  }

  // Calls use(index, mask of stream `above` over mask of stream `below`). Stream `ranks` is ones.
  static void with_masks(const Pads& pads, const Slice& slice, std::uint32_t above,
                         std::uint32_t below, auto use) {
    Tile upper(kOdd.bytes(slice.count));
    Tile lower(kOdd.bytes(slice.count));
    for_each_tile(slice.count, kTileElements, [&](std::size_t done, std::size_t count) {
      for (const auto& [stream, tile] : {std::pair{above, upper.data()}, {below, lower.data()}}) {
        if (stream == pads.ranks()) {
          std::fill_n(tile, kOdd.bytes(count), std::byte{});
        } else {
          pads.fill(0, stream, kOdd.bytes(slice.offset + done), kOdd.bytes(count), tile);
        }
      }
      for (std::size_t i = 0; i < count; ++i) {
        use(done + i, times(hfp::load<Lane>(upper.data(), i) | 1U,
                            inverse(hfp::load<Lane>(lower.data(), i) | 1U)));
      }
    });
  }

  Plane twos_;
  std::size_t value_bytes_;
};

}  // namespace hear
