#include "schemes/masked_lanes.hpp"

#include <bit>
#include <utility>

namespace hear {

MaskedLanes::MaskedLanes(const Request& request, Plan plan)
    : Scheme(request, std::move(plan)),
      plane_(this->plan().rounds.back().planes[0]),
      value_bytes_(info(request.dtype).bytes),
      tile_elements_(std::bit_floor(kTileBytes / plane_.bytes(1))) {
  const auto& rounds = this->plan().rounds;
  if (rounds.size() > 1) carry_bytes_ = rounds[rounds.size() - 2].result_bytes;
}

void MaskedLanes::encrypt(const Pads& pads, const Slice& slice, const std::byte* values,
                          const std::byte* carry, std::byte* wire) const {
  for_each_tile(slice.count, tile_elements_, [&](std::size_t done, std::size_t count) {
    std::byte* lanes = wire + plane_.bytes(done);
    encode(values + done * value_bytes_, carry + done * carry_bytes_, count, lanes);
    pads.mask(plane_, 0, plane_.bytes(slice.offset + done), lanes, plane_.bytes(count), lanes);
  });
}

void MaskedLanes::decrypt(const Pads& pads, const Slice& slice, Contributors contributors,
                          const std::byte* wire, const std::byte* carry, std::byte* result) const {
  Tile lanes(plane_.bytes(slice.count));
  for_each_tile(slice.count, tile_elements_, [&](std::size_t done, std::size_t count) {
    pads.unmask(plane_, 0, contributors, plane_.bytes(slice.offset + done),
                wire + plane_.bytes(done), plane_.bytes(count), lanes.data());
    decode(lanes.data(), carry + done * carry_bytes_, count, contributors.count(),
           result + done * value_bytes_);
  });
}

}  // namespace hear
