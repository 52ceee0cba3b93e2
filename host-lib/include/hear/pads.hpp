// Pads: AES-128 in counter mode, addressed by purpose, rank stream, call and byte offset.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "hear/plane.hpp"
#include "hear/secret.hpp"

namespace hear {

// The counter block, little-endian from its first byte:
// block index (40 bits), stream (24), call number (56), purpose (8).
inline constexpr std::uint64_t kMaxPadBytes = std::uint64_t{16} << 40;
inline constexpr std::uint32_t kMaxRanks = 1U << 24;
inline constexpr std::uint64_t kMaxCalls = std::uint64_t{1} << 56;

// Tells apart the pads of one call. A scheme gives each of its planes its own, below 0x80.
using Purpose = std::uint8_t;

// Ranks `first` to `last`, both included.
struct Contributors {
  std::uint32_t first;
  std::uint32_t last;
  std::uint32_t count() const { return last - first + 1; }
};

class PadKey;
std::shared_ptr<const PadKey> make_pad_key(const Secret& secret);

// The pads of one call, as one rank uses them. Offsets count bytes of the pad. `out` may equal
// `in`.
class Pads {
 public:
  Pads(const PadKey& key, std::uint64_t call, std::uint32_t rank, std::uint32_t ranks)
      : key_(&key), call_(call), rank_(rank), ranks_(ranks), agreed_{0, ranks - 1} {}

  std::uint64_t call() const { return call_; }
  std::uint32_t rank() const { return rank_; }
  std::uint32_t ranks() const { return ranks_; }

  // The ranks that contributed to the first round's result on this rank. The verification tags of
  // the second round are bound to these ranks.
  Contributors agreed() const { return agreed_; }
  void agree_on(Contributors ranks) { agreed_ = ranks; }

  void fill(Purpose purpose, std::uint32_t stream, std::size_t offset, std::size_t bytes,
            std::byte* out) const;

  // For planes of 8, 16, 32 or 64 bits that are added or xored. Rank r adds its pad and subtracts
  // rank r+1's, so the sum telescopes and unmasking costs one pad at any rank count.
  void mask(const Plane& plane, Purpose purpose, std::size_t offset, const std::byte* in,
            std::size_t bytes, std::byte* out) const {
    apply(plane, purpose, rank_, rank_ + 1, offset, in, bytes, out);
  }
  void unmask(const Plane& plane, Purpose purpose, Contributors contributors, std::size_t offset,
              const std::byte* in, std::size_t bytes, std::byte* out) const {
    apply(plane, purpose, contributors.last + 1, contributors.first, offset, in, bytes, out);
  }

 private:
  // Stream `ranks` does not exist, and counts as zeros.
  void apply(const Plane& plane, Purpose purpose, std::uint32_t added, std::uint32_t subtracted,
             std::size_t offset, const std::byte* in, std::size_t bytes, std::byte* out) const;

  const PadKey* key_;
  std::uint64_t call_;
  std::uint32_t rank_;
  std::uint32_t ranks_;
  Contributors agreed_;
};

}  // namespace hear
