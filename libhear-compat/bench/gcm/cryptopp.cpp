#include <cryptopp/aes.h>
#include <cryptopp/gcm.h>

#include "library.hpp"

namespace hear::bench {
namespace {

struct CryptoPp final : Aead {
  explicit CryptoPp(Text key) {
    const std::uint8_t unused[kNonceBytes] = {};
    sealer.SetKeyWithIV(key.data(), key.size(), unused, kNonceBytes);
    opener.SetKeyWithIV(key.data(), key.size(), unused, kNonceBytes);
  }

  bool seal(const std::uint8_t* nonce, Text plain, std::uint8_t* sealed) override {
    sealer.EncryptAndAuthenticate(sealed, sealed + plain.size(), kTagBytes, nonce, kNonceBytes,
                                  nullptr, 0, plain.data(), plain.size());
    return true;
  }
  bool open(const std::uint8_t* nonce, Text sealed, std::uint8_t* plain) override {
    return opener.DecryptAndVerify(plain, sealed.last(kTagBytes).data(), kTagBytes, nonce,
                                   kNonceBytes, nullptr, 0, sealed.data(),
                                   sealed.size() - kTagBytes);
  }

  CryptoPP::GCM<CryptoPP::AES>::Encryption sealer;
  CryptoPP::GCM<CryptoPP::AES>::Decryption opener;
};

}  // namespace

Aead* hear_make_aead(Text key) {
  return new CryptoPp(key);
}

}  // namespace hear::bench
