// What a module offers of one library's AES-GCM. Each library is loaded by itself, because
// BoringSSL and OpenSSL define the same names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace hear::bench {

using Text = std::span<const std::uint8_t>;

inline constexpr std::size_t kNonceBytes = 12;
inline constexpr std::size_t kTagBytes = 16;

// The key is set once. A sealed message is the ciphertext and then the tag.
class Aead {
 public:
  Aead() = default;
  Aead(const Aead&) = delete;
  Aead& operator=(const Aead&) = delete;
  virtual ~Aead() = default;
  virtual bool seal(const std::uint8_t* nonce, Text plain, std::uint8_t* sealed) = 0;
  virtual bool open(const std::uint8_t* nonce, Text sealed, std::uint8_t* plain) = 0;
};

// Null if the library cannot use a key of this length here. The caller deletes it.
extern "C" [[gnu::visibility("default")]] Aead* hear_make_aead(Text key);

}  // namespace hear::bench
