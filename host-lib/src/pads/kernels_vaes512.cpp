// The VAES path on a CPU with AVX-512: four blocks in each instruction.
#include "pads/aes_x86.hpp"

namespace hear {
namespace {

struct FourBlocks {
  using Block = VectorOf<long long, 64>;
  // GCC 12 warns of an uninitialised value in the broadcast without a mask.
  static Block spread(__m128i key) { return _mm512_maskz_broadcast_i32x4(0xffff, key); }
  static Block middle(Block block, Block key) { return _mm512_aesenc_epi128(block, key); }
  static Block last(Block block, Block key) { return _mm512_aesenclast_epi128(block, key); }
};

}  // namespace

constinit const PadKernels kVaes512Pads = FusedPads<X86Aes<FourBlocks>, Aesni>::kTable;

}  // namespace hear
