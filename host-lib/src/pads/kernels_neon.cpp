#include <arm_neon.h>

#include "pads/fused.hpp"

namespace hear {
namespace {

struct ArmAes {
  using Block = VectorOf<long long, 16>;

  // Arm's round adds the key first, so the last key is added on its own.
  template <std::size_t kCount>
  [[gnu::always_inline]] static void encrypt(Block (&blocks)[kCount], const KeySchedule& key) {
    const auto round_key = [&](int round) {
      return vld1q_u8(reinterpret_cast<const std::uint8_t*>(key.round_keys[round]));
    };
#pragma GCC unroll 10
    for (int round = 0; round < 10; ++round) {
#pragma GCC unroll 16
      for (Block& block : blocks) {
        const uint8x16_t state = vaeseq_u8(reinterpret_cast<uint8x16_t>(block), round_key(round));
        block = reinterpret_cast<Block>(round < 9 ? vaesmcq_u8(state) : state ^ round_key(10));
      }
    }
  }

  // With four equal columns, the row shift moves nothing.
  static std::uint32_t substitute(std::uint32_t word) {
    const uint8x16_t state = vaeseq_u8(vreinterpretq_u8_u32(vdupq_n_u32(word)), vdupq_n_u8(0));
    return vgetq_lane_u32(vreinterpretq_u32_u8(state), 0);
  }
};

}  // namespace

constinit const PadKernels kNeonPads = FusedPads<ArmAes, ArmAes>::kTable;

}  // namespace hear
