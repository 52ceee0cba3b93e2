#include "schemes/masked_product.hpp"

#include <bit>

#include "hear/cpu_path.hpp"
#include "schemes/masked_lanes.hpp"
#include "schemes/masked_product_loops.hpp"

namespace hear {
namespace {

std::vector<Plane> planes_of(std::uint32_t ranks, std::size_t lane_bytes) {
  const std::size_t bits = 8 * lane_bytes;
  return {{LaneOp::multiply, static_cast<int>(bits)},
          {LaneOp::add, lane_bits_for(static_cast<int>(std::bit_width(ranks * bits)))}};
}

// Copies unsigned integers to another width. One that does not fit becomes the largest that does.
template <typename From, typename To>
void resize(const std::byte* __restrict in, std::size_t count, std::byte* __restrict out) {
  for (std::size_t i = 0; i < count; ++i) {
    const auto value = hfp::load<From>(in, i);
    hfp::store(out, i, static_cast<To>(value | (value == static_cast<To>(value) ? 0 : ~From{})));
  }
}

}  // namespace

MaskedProduct::MaskedProduct(const Request& request, const char* scheme_name,
                             std::size_t lane_bytes, hfp::InputRange range)
    : Scheme(request,
             {.scheme = scheme_name,
              .rounds = {{planes_of(request.ranks, lane_bytes), info(request.dtype).bytes}},
              .input_range = range}),
      odd_(plan().rounds[0].planes[0]),
      twos_(plan().rounds[0].planes[1]),
      value_bytes_(info(request.dtype).bytes),
      tile_elements_(kTileBytes / std::max(lane_bytes, twos_.bytes(1))),
      kernels_((float_unit() == hfp::Unit::vector ? kVectorProducts
                                                  : kProducts)[std::countr_zero(lane_bytes)]) {}

void MaskedProduct::encrypt(const Pads& pads, const Slice& slice, const std::byte* values,
                            const std::byte*, std::byte* wire) const {
  Tile factors(odd_.bytes(slice.count));
  Tile above(odd_.bytes(slice.count));
  Tile below(odd_.bytes(slice.count));
  Tile zeros(slice.count);
  for_each_tile(slice.count, tile_elements_, [&](std::size_t done, std::size_t count) {
    encode(values + done * value_bytes_, count, factors.data());
    fill(pads, pads.rank(), slice.offset + done, count, above.data());
    fill(pads, pads.rank() + 1, slice.offset + done, count, below.data());
    kernels_.split(factors.data(), above.data(), below.data(), count, wire + odd_.bytes(done),
                   zeros.data());
    std::byte* twos = wire + odd_.bytes(slice.count) + twos_.bytes(done);
    with_unsigned(twos_.bytes(1), [&]<typename Twos>(Twos) {
      resize<std::uint8_t, Twos>(zeros.data(), count, twos);
    });
    pads.mask(twos_, 1, twos_.bytes(slice.offset + done), twos, twos_.bytes(count), twos);
  });
}

void MaskedProduct::decrypt(const Pads& pads, const Slice& slice, Contributors contributors,
                            const std::byte* wire, const std::byte*, std::byte* result) const {
  Tile twos(twos_.bytes(slice.count));
  Tile zeros(slice.count);
  Tile above(odd_.bytes(slice.count));
  Tile below(odd_.bytes(slice.count));
  Tile products(odd_.bytes(slice.count));
  for_each_tile(slice.count, tile_elements_, [&](std::size_t done, std::size_t count) {
    pads.unmask(twos_, 1, contributors, twos_.bytes(slice.offset + done),
                wire + odd_.bytes(slice.count) + twos_.bytes(done), twos_.bytes(count),
                twos.data());
    with_unsigned(twos_.bytes(1), [&]<typename Twos>(Twos) {
      resize<Twos, std::uint8_t>(twos.data(), count, zeros.data());
    });
    fill(pads, contributors.last + 1, slice.offset + done, count, above.data());
    fill(pads, contributors.first, slice.offset + done, count, below.data());
    kernels_.join(wire + odd_.bytes(done), zeros.data(), above.data(), below.data(), count,
                  products.data());
    decode(products.data(), count, contributors.count(), result + done * value_bytes_);
  });
}

void MaskedProduct::encode(const std::byte* values, std::size_t count, std::byte* factors) const {
  std::copy_n(values, odd_.bytes(count), factors);
}

void MaskedProduct::decode(const std::byte* products, std::size_t count, std::uint32_t,
                           std::byte* result) const {
  std::copy_n(products, odd_.bytes(count), result);
}

void MaskedProduct::fill(const Pads& pads, std::uint32_t stream, std::size_t first,
                         std::size_t count, std::byte* out) const {
  if (stream == pads.ranks()) {
    std::fill_n(out, odd_.bytes(count), std::byte{});
  } else {
    pads.fill(0, stream, odd_.bytes(first), odd_.bytes(count), out);
  }
}

}  // namespace hear
