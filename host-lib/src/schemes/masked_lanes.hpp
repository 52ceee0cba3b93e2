#pragma once

#include "schemes/schemes.hpp"

namespace hear {

// A scheme whose last round is one plane of masked integers that stand for the values.
class MaskedLanes : public Scheme {
 public:
  MaskedLanes(const Request& request, Plan plan);

  void encrypt(const Pads& pads, const Slice& slice, const std::byte* values,
               const std::byte* carry, std::byte* wire) const override;
  void decrypt(const Pads& pads, const Slice& slice, Contributors contributors,
               const std::byte* wire, const std::byte* carry, std::byte* result) const override;

 protected:
  // `lanes` may be `values`, if they are equally wide.
  virtual void encode(const std::byte* values, const std::byte* carry, std::size_t count,
                      std::byte* lanes) const = 0;
  virtual void decode(const std::byte* lanes, const std::byte* carry, std::size_t count,
                      std::uint32_t contributors, std::byte* result) const = 0;

  const Plane& plane() const { return plane_; }

 private:
  Plane plane_;
  std::size_t value_bytes_;
  std::size_t carry_bytes_ = 0;
  std::size_t tile_elements_;
};

// The narrowest lane of 8, 16, 32 or 64 bits that has `bits` bits.
inline int lane_bits_for(int bits) {
  return bits <= 8 ? 8 : bits <= 16 ? 16 : bits <= 32 ? 32 : 64;
}

}  // namespace hear
