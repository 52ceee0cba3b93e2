// AES-GCM (NIST SP 800-38D) on 256-bit VAES and VPCLMULQDQ. Branches and addresses depend on
// lengths alone. The interface is plain data, so that no inline function is shared between this
// kernel's instruction set and the portable code.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hear::vaes_gcm {

// GHASH reduces once for this many blocks.
inline constexpr std::size_t kPowers = 32;

// Key material throughout: its owner wipes it.
struct Key {
  // H^kPowers down to H, so that a vector loads the powers for two successive blocks. The last
  // entry is zero, and is loaded beside H.
  alignas(32) std::byte powers[kPowers + 1][16];
  // The XOR of the two halves of each power, for Karatsuba's middle product.
  alignas(32) std::byte folded_powers[kPowers + 1][16];
  alignas(16) std::byte round_keys[15][16];
  int rounds;
};

// `out` may equal `in` but must not otherwise overlap it. No byte outside a buffer is touched.
struct Message {
  std::uint64_t nonce_low;  // the first 8 bytes of the nonce, as they lie in memory
  std::uint32_t nonce_high;
  const std::byte* context;
  std::size_t context_bytes;
  const std::byte* in;
  std::size_t bytes;
  std::byte* out;
};

// `key_bits` is 128 or 256.
void expand(const std::byte* key_bytes, int key_bits, Key& key);
void seal(const Key& key, const Message& message, std::byte* tag);
// Whether the tag matches. `out` is written either way.
bool open(const Key& key, const Message& message, const std::byte* tag);

}  // namespace hear::vaes_gcm
