#include <openssl/evp.h>

#include <memory>

#include "library.hpp"

namespace hear::bench {
namespace {

struct OpenSsl final : Aead {
  bool seal(const std::uint8_t* nonce, Text plain, std::uint8_t* sealed) override {
    return run(nonce, plain, sealed, 1) && finish() &&
           EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_GET_TAG, kTagBytes,
                               sealed + plain.size()) == 1;
  }
  bool open(const std::uint8_t* nonce, Text sealed, std::uint8_t* plain) override {
    auto* tag = const_cast<std::uint8_t*>(sealed.last(kTagBytes).data());
    return run(nonce, sealed.first(sealed.size() - kTagBytes), plain, 0) &&
           EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_SET_TAG, kTagBytes, tag) == 1 &&
           finish();
  }

  bool run(const std::uint8_t* nonce, Text in, std::uint8_t* out, int sealing) const {
    int written = 0;
    return EVP_CipherInit_ex(context.get(), nullptr, nullptr, nullptr, nonce, sealing) == 1 &&
           EVP_CipherUpdate(context.get(), out, &written, in.data(), static_cast<int>(in.size())) ==
               1;
  }
  bool finish() const {
    std::uint8_t none[1];
    int written = 0;
    return EVP_CipherFinal_ex(context.get(), none, &written) == 1;
  }

  std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context{EVP_CIPHER_CTX_new(),
                                                                          EVP_CIPHER_CTX_free};
};

}  // namespace

Aead* hear_make_aead(Text key) {
  auto aead = std::make_unique<OpenSsl>();
  const EVP_CIPHER* cipher = key.size() == 16 ? EVP_aes_128_gcm() : EVP_aes_256_gcm();
  const int status =
      EVP_CipherInit_ex(aead->context.get(), cipher, nullptr, key.data(), nullptr, 1);
  return status == 1 ? aead.release() : nullptr;
}

}  // namespace hear::bench
