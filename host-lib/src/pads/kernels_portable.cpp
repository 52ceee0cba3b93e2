// Pads from OpenSSL's AES: the reference for the fused kernels, and the path without them.
#include <algorithm>
#include <functional>

#include "hear/hfp/packing.hpp"
#include "hear/secret.hpp"
#include "pads/pad_key.hpp"

namespace hear {
namespace {

constexpr std::size_t kTileBlocks = 128;

void fill(const KeySchedule& key, Counter counter, std::size_t blocks, std::byte* out) {
  for (std::size_t done = 0; done < blocks; done += kTileBlocks) {
    const std::size_t count = std::min(kTileBlocks, blocks - done);
    std::byte* tile = out + done * kBlockBytes;
    for (std::size_t i = 0; i < count; ++i, ++counter[0]) hfp::store(tile, i, counter);
    key.portable->encrypt(tile, count * kBlockBytes);
  }
}

template <typename Lane, typename Apply = std::plus<>, typename Undo = std::minus<>>
void mask(const KeySchedule& key, const Counter* added, const Counter* subtracted,
          const std::byte* in, std::size_t blocks, std::byte* out) {
  std::byte pad[kTileBlocks * kBlockBytes];
  for (std::size_t done = 0; done < blocks; done += kTileBlocks) {
    const std::size_t count = std::min(kTileBlocks, blocks - done);
    const std::byte* source = in + done * kBlockBytes;
    std::byte* target = out + done * kBlockBytes;
    const auto pass = [&](const Counter* counter, auto operation) {
      if (counter == nullptr) return;
      fill(key, *counter + Counter{done, 0}, count, pad);
      for (std::size_t i = 0; i < count * kBlockBytes / sizeof(Lane); ++i) {
        hfp::store(
            target, i,
            static_cast<Lane>(operation(hfp::load<Lane>(source, i), hfp::load<Lane>(pad, i))));
      }
      source = target;
    };
    pass(added, Apply{});
    pass(subtracted, Undo{});
  }
  wipe(pad, std::min(kTileBlocks, blocks) * kBlockBytes);
}

}  // namespace

constinit const PadKernels kPortablePads{
    nullptr,
    fill,
    {mask<std::uint8_t>, mask<std::uint16_t>, mask<std::uint32_t>, mask<std::uint64_t>},
    mask<std::uint64_t, std::bit_xor<>, std::bit_xor<>>};

}  // namespace hear
