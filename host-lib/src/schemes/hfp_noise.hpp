// HFP noise from the pad. Uniform noise is the pad read as packed lanes. Log-uniform noise takes
// one AES block per element.
#pragma once

#include "hear/hfp/logarithm.hpp"
#include "schemes/schemes.hpp"

namespace hear {

class NoiseSource {
 public:
  NoiseSource(hfp::Format ciphertext, Noise kind)
      : uniform_(kind == Noise::uniform),
        format_(uniform_ ? ciphertext : hfp::log_noise_format(ciphertext)),
        exponential_(format_),
        pad_bits_(uniform_ ? format_.width() : 128),
        // 128 lanes of any width are whole AES blocks.
        tile_elements_(kTileBytes / pad_bytes(128) * 128) {}

  bool is_uniform() const { return uniform_; }
  std::size_t tile_elements() const { return tile_elements_; }
  int precision_bits() const { return format_.fraction_bits + 1; }
  std::size_t pad_bytes(std::size_t count) const { return hfp::packed_bytes(pad_bits_, count); }

  void fill(const Pads& pads, std::uint32_t stream, std::size_t offset, std::size_t count,
            Tile& tile) const {
    pads.fill(0, stream, pad_bytes(offset), pad_bytes(count), tile.data());
  }

  hfp::Value at(Tile& tile, std::size_t index) const {
    return hfp::unpack(
        format_, uniform_ ? hfp::load_lane(pad_bits_, tile.data(), index)
                          : exponential_.log_uniform(hfp::load<hfp::Bits>(tile.data(), index)));
  }

 private:
  bool uniform_;
  hfp::Format format_;
  hfp::Exponential exponential_;
  int pad_bits_;
  std::size_t tile_elements_;
};

}  // namespace hear
