// The masked integer product. An odd mask alone would show a value's trailing zeros, so a value
// 2^v * u travels as u times an odd mask, and as v in a second, additively masked plane.
// Zero is v = width, u = 1.
#pragma once

#include "schemes/schemes.hpp"

namespace hear {

struct ProductKernels;

// The product of integers of `lane_bytes` bytes. A subclass can override `encode` and `decode` to
// multiply other values.
class MaskedProduct : public Scheme {
 public:
  MaskedProduct(const Request& request, const char* scheme_name, std::size_t lane_bytes,
                hfp::InputRange range = {});

  void encrypt(const Pads& pads, const Slice& slice, const std::byte* values,
               const std::byte* carry, std::byte* wire) const override;
  void decrypt(const Pads& pads, const Slice& slice, Contributors contributors,
               const std::byte* wire, const std::byte* carry, std::byte* result) const override;

 protected:
  // From values to integers, and from products of `contributors` integers to results.
  virtual void encode(const std::byte* values, std::size_t count, std::byte* factors) const;
  virtual void decode(const std::byte* products, std::size_t count, std::uint32_t contributors,
                      std::byte* result) const;

 private:
  // Stream `ranks` does not exist, and gives masks of 1.
  void fill(const Pads& pads, std::uint32_t stream, std::size_t first, std::size_t count,
            std::byte* out) const;

  Plane odd_;
  Plane twos_;
  std::size_t value_bytes_;
  std::size_t tile_elements_;
  const ProductKernels& kernels_;
};

}  // namespace hear
