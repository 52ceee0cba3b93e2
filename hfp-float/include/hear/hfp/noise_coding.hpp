// How pad bytes become noise. Uniform noise is the pad read as packed lanes. Log-uniform noise
// takes 128 bits per element.
#pragma once

#include <cstddef>

#include "hear/hfp/logarithm.hpp"
#include "hear/hfp/packing.hpp"

namespace hear::hfp {

class NoiseCoding {
 public:
  NoiseCoding(Format ciphertext, bool uniform)
      : uniform_(uniform),
        format_(uniform ? ciphertext : log_noise_format(ciphertext)),
        exponential_(format_),
        pad_bits_(uniform ? format_.width() : 128) {}

  bool is_uniform() const { return uniform_; }
  Format format() const { return format_; }
  const Exponential& exponential() const { return exponential_; }
  int precision_bits() const { return format_.fraction_bits + 1; }
  std::size_t pad_bytes(std::size_t count) const { return packed_bytes(pad_bits_, count); }

  Value at(const std::byte* pad, std::size_t index) const {
    return unpack(format_, uniform_ ? load_lane(pad_bits_, pad, index)
                                    : exponential_.log_uniform(load<Bits>(pad, index)));
  }

 private:
  bool uniform_;
  Format format_;
  Exponential exponential_;
  int pad_bits_;
};

}  // namespace hear::hfp
