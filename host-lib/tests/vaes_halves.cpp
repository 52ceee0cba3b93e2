// The VAES kernels with two AES-NI halves in place of each instruction, for CPUs without it.
#include "pads/aes_x86.hpp"

namespace hear {
namespace {

struct HalvesStep : TwoBlocks {
  static Block each(auto step, Block block, Block key) {
    return _mm256_set_m128i(
        step(_mm256_extracti128_si256(block, 1), _mm256_extracti128_si256(key, 1)),
        step(_mm256_castsi256_si128(block), _mm256_castsi256_si128(key)));
  }
  static Block middle(Block block, Block key) { return each(AesniStep::middle, block, key); }
  static Block last(Block block, Block key) { return each(AesniStep::last, block, key); }
};

}  // namespace

extern const PadKernels kVaesInHalves;
constinit const PadKernels kVaesInHalves = FusedPads<X86Aes<HalvesStep>, Aesni>::kTable;

}  // namespace hear
