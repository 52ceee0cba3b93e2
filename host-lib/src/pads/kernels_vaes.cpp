#include "pads/aes_x86.hpp"

namespace hear {
namespace {

struct VaesStep : TwoBlocks {
  static Block middle(Block block, Block key) { return _mm256_aesenc_epi128(block, key); }
  static Block last(Block block, Block key) { return _mm256_aesenclast_epi128(block, key); }
};

}  // namespace

constinit const PadKernels kVaesPads = FusedPads<X86Aes<VaesStep>, Aesni>::kTable;

}  // namespace hear
