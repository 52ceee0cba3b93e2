// What the HFP schemes share: their noise, drawn from the pad a tile at a time, and their input
// check.
#pragma once

#include "hear/cpu_path.hpp"
#include "hear/hfp/batch.hpp"
#include "schemes/schemes.hpp"

namespace hear {

// 128 lanes of any width are whole AES blocks.
inline std::size_t noise_tile_elements(const hfp::NoiseCoding& noise) {
  return kTileBytes / noise.pad_bytes(128) * 128;
}

// Returns the tile's bytes.
inline const std::byte* fill_noise(const hfp::NoiseCoding& noise, const Pads& pads,
                                   std::uint32_t stream, std::size_t offset, std::size_t count,
                                   Tile& tile) {
  pads.fill(0, stream, noise.pad_bytes(offset), noise.pad_bytes(count), tile.data());
  return tile.data();
}

// A quicker admit_reals, for a test that passes one interval of magnitudes and perhaps zero.
void admit_magnitudes(hfp::Unit unit, hfp::Ieee type, const Slice& slice, const std::byte* values,
                      auto admits, auto reason) {
  if (slice.count == 0) return;
  const hfp::Extremes found = hfp::extreme_magnitudes(unit, type, values, slice.count);
  if (admits(found.least) && admits(found.least_nonzero) && admits(found.most)) return;
  admit_reals(type, slice, values, admits, reason);
}

}  // namespace hear
