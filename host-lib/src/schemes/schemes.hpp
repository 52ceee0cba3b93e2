// The schemes' factories, and what they share.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>

#include "hear/error.hpp"
#include "hear/hfp/fpu.hpp"
#include "hear/scheme.hpp"

namespace hear {

using SchemePtr = std::shared_ptr<const Scheme>;

SchemePtr make_native(const Request& request, bool sealed);
SchemePtr make_masked(const Request& request);
SchemePtr make_logical(const Request& request);
SchemePtr make_fixed(const Request& request);
SchemePtr make_exact(const Request& request);
SchemePtr make_aligned(const Request& request);
SchemePtr make_scaled(const Request& request);
SchemePtr make_hfp_sum(const Request& request);
SchemePtr make_hfp_product(const Request& request);
SchemePtr make_hfp_log(const Request& request);
SchemePtr make_complex_sum(const Request& request, SchemePtr (*make_real)(const Request&));
SchemePtr with_verification(const Request& request, SchemePtr inner);

// Schemes that stage pads or lanes do so in tiles that stay in the first-level cache.
inline constexpr std::size_t kTileBytes = 4096;

// Stack space for one tile, wiped on release.
class Tile {
 public:
  explicit Tile(std::size_t needed_bytes) : used_(std::min(needed_bytes, kTileBytes)) {}
  ~Tile() { wipe(bytes_, used_); }
  Tile(const Tile&) = delete;
  Tile& operator=(const Tile&) = delete;
  std::byte* data() { return bytes_; }

 private:
  alignas(64) std::byte bytes_[kTileBytes];
  std::size_t used_;
};

// Calls visit(elements done, elements in this tile).
void for_each_tile(std::size_t count, std::size_t tile_elements, auto visit) {
  for (std::size_t done = 0; done < count; done += tile_elements) {
    visit(done, std::min(tile_elements, count - done));
  }
}

// The relative error of `roundings` roundings to `fraction_bits`.
inline double rounding_error(int fraction_bits, std::size_t roundings) {
  return std::expm1(static_cast<double>(roundings) * std::log1p(std::ldexp(1, -fraction_bits - 1)));
}

std::string to_text(double value);

// Throws for the first value whose bits `admits` rejects. The message never quotes the value.
void admit_reals(hfp::Ieee type, const Slice& slice, const std::byte* values, auto admits,
                 auto reason) {
  for (std::size_t i = 0; i < slice.count; ++i) {
    const std::uint64_t bits = hfp::load_ieee(type, values, i);
    if (admits(bits)) continue;
    throw Error(Failure::value, "element " + std::to_string(slice.offset + i) + " " + reason(bits));
  }
}

}  // namespace hear
