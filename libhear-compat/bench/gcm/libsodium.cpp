#include <sodium.h>

#include "library.hpp"

namespace hear::bench {
namespace {

struct Sodium final : Aead {
  explicit Sodium(Text key) { crypto_aead_aes256gcm_beforenm(&state, key.data()); }

  bool seal(const std::uint8_t* nonce, Text plain, std::uint8_t* sealed) override {
    return crypto_aead_aes256gcm_encrypt_afternm(sealed, nullptr, plain.data(), plain.size(),
                                                 nullptr, 0, nullptr, nonce, &state) == 0;
  }
  bool open(const std::uint8_t* nonce, Text sealed, std::uint8_t* plain) override {
    return crypto_aead_aes256gcm_decrypt_afternm(plain, nullptr, nullptr, sealed.data(),
                                                 sealed.size(), nullptr, 0, nonce, &state) == 0;
  }

  crypto_aead_aes256gcm_state state{};
};

}  // namespace

Aead* hear_make_aead(Text key) {
  const bool usable = key.size() == crypto_aead_aes256gcm_KEYBYTES && sodium_init() >= 0 &&
                      crypto_aead_aes256gcm_is_available() == 1;
  return usable ? new Sodium(key) : nullptr;
}

}  // namespace hear::bench
