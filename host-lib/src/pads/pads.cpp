#include "hear/pads.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "pads/pad_key.hpp"

namespace hear {
namespace {

static_assert(std::endian::native == std::endian::little, "the wire format is little-endian");

Counter counter_of(Purpose purpose, std::uint32_t stream, std::uint64_t call, std::size_t block) {
  return Counter{block | std::uint64_t{stream} << 40, call | std::uint64_t{purpose} << 56};
}

// Runs kernel(first block, in, blocks, out) over a byte range that may start and end inside blocks.
// `in` may be null.
template <typename Kernel>
[[gnu::noinline]] void over_parts(std::size_t offset, const std::byte* in, std::size_t bytes,
                                  std::byte* out, Kernel kernel) {
  for (std::size_t done = 0; done < bytes;) {
    const std::size_t block = (offset + done) / kBlockBytes;
    const std::size_t skipped = (offset + done) % kBlockBytes;
    const std::size_t whole = skipped == 0 ? (bytes - done) / kBlockBytes : 0;
    if (whole > 0) {
      kernel(block, in != nullptr ? in + done : nullptr, whole, out + done);
      done += whole * kBlockBytes;
      continue;
    }
    const std::size_t part = std::min(kBlockBytes - skipped, bytes - done);
    std::byte staging[kBlockBytes] = {};
    if (in != nullptr) std::memcpy(staging + skipped, in + done, part);
    kernel(block, staging, 1, staging);
    std::memcpy(out + done, staging + skipped, part);
    wipe(staging, sizeof(staging));
    done += part;
  }
}

// A fast path for whole blocks. Most short calls have only those, and the general loop of
// `over_parts` would slow them down.
template <typename Kernel>
void over_blocks(std::size_t offset, const std::byte* in, std::size_t bytes, std::byte* out,
                 Kernel kernel) {
  if (bytes == 0 || (offset | bytes) % kBlockBytes != 0)
    return over_parts(offset, in, bytes, out, kernel);
  kernel(offset / kBlockBytes, in, bytes / kBlockBytes, out);
}

}  // namespace

void Pads::fill(Purpose purpose, std::uint32_t stream, std::size_t offset, std::size_t bytes,
                std::byte* out) const {
  over_blocks(
      offset, nullptr, bytes, out,
      [=, this](std::size_t block, const std::byte*, std::size_t blocks, std::byte* target) {
        key_->kernels.fill(key_->schedule, counter_of(purpose, stream, call_, block), blocks,
                           target);
      });
}

void Pads::apply(const Plane& plane, Purpose purpose, std::uint32_t added, std::uint32_t subtracted,
                 std::size_t offset, const std::byte* in, std::size_t bytes, std::byte* out) const {
  const MaskKernel kernel =
      plane.lane_op == LaneOp::bit_xor
          ? key_->kernels.bit_xor
          : key_->kernels.add[std::countr_zero(static_cast<unsigned>(plane.lane_bits / 8))];
  over_blocks(
      offset, in, bytes, out,
      [=, this](std::size_t block, const std::byte* source, std::size_t blocks, std::byte* target) {
        const Counter plus = counter_of(purpose, added, call_, block);
        const Counter minus = counter_of(purpose, subtracted, call_, block);
        kernel(key_->schedule, added < ranks_ ? &plus : nullptr,
               subtracted < ranks_ ? &minus : nullptr, source, blocks, target);
      });
}

}  // namespace hear
