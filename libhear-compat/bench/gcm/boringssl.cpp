#include <openssl/aead.h>

#include <memory>

#include "library.hpp"

namespace hear::bench {
namespace {

struct BoringSsl final : Aead {
  bool seal(const std::uint8_t* nonce, Text plain, std::uint8_t* sealed) override {
    std::size_t written = 0;
    return EVP_AEAD_CTX_seal(context.get(), sealed, &written, plain.size() + kTagBytes, nonce,
                             kNonceBytes, plain.data(), plain.size(), nullptr, 0) == 1;
  }
  bool open(const std::uint8_t* nonce, Text sealed, std::uint8_t* plain) override {
    std::size_t written = 0;
    return EVP_AEAD_CTX_open(context.get(), plain, &written, sealed.size() - kTagBytes, nonce,
                             kNonceBytes, sealed.data(), sealed.size(), nullptr, 0) == 1;
  }

  bssl::UniquePtr<EVP_AEAD_CTX> context;
};

}  // namespace

Aead* hear_make_aead(Text key) {
  auto aead = std::make_unique<BoringSsl>();
  const EVP_AEAD* cipher = key.size() == 16 ? EVP_aead_aes_128_gcm() : EVP_aead_aes_256_gcm();
  aead->context.reset(EVP_AEAD_CTX_new(cipher, key.data(), key.size(), kTagBytes));
  return aead->context ? aead.release() : nullptr;
}

}  // namespace hear::bench
