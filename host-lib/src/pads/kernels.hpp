// The table of pad kernels that each CPU path fills in.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hear {

inline constexpr std::size_t kBlockBytes = 16;

// The low word of a counter block, then the high one. A struct would reach the vector unit through
// two stores and a load, which stalls.
using Counter [[gnu::vector_size(kBlockBytes)]] = std::uint64_t;

class PortableAes;

// A path uses either the round keys or OpenSSL.
struct KeySchedule {
  alignas(16) std::byte round_keys[11][kBlockBytes];
  PortableAes* portable;
};

// out = in + pad(added) - pad(subtracted) on whole blocks. One of the counters may be null.
using MaskKernel = void (*)(const KeySchedule& key, const Counter* added, const Counter* subtracted,
                            const std::byte* in, std::size_t blocks, std::byte* out);

struct PadKernels {
  void (*expand)(const std::byte* key, KeySchedule& schedule);
  void (*fill)(const KeySchedule& key, Counter counter, std::size_t blocks, std::byte* out);
  MaskKernel add[4];  // for lanes of 8, 16, 32 and 64 bits
  MaskKernel bit_xor;
};

extern const PadKernels kPortablePads;
extern const PadKernels kAesniPads;
extern const PadKernels kVaesPads;
extern const PadKernels kVaes512Pads;
extern const PadKernels kNeonPads;

}  // namespace hear
