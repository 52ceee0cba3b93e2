#pragma once

#include <openssl/evp.h>

#include <cstddef>
#include <memory>
#include <string>

#include "hear/error.hpp"

namespace hear {

inline void check_openssl(bool succeeded, const char* what) {
  if (!succeeded) throw Error(Failure::system, std::string("OpenSSL failed at ") + what);
}

inline const unsigned char* as_uchar(const std::byte* bytes) {
  return reinterpret_cast<const unsigned char*>(bytes);
}

inline unsigned char* as_uchar(std::byte* bytes) {
  return reinterpret_cast<unsigned char*>(bytes);
}

// An OpenSSL cipher under one key, which it wipes on release.
class Cipher {
 public:
  Cipher(const EVP_CIPHER* cipher, const std::byte* key) : context_(EVP_CIPHER_CTX_new()) {
    check_openssl(
        context_ && EVP_EncryptInit_ex(get(), cipher, nullptr, as_uchar(key), nullptr) == 1,
        "setting a key");
  }

  EVP_CIPHER_CTX* get() const { return context_.get(); }

  // `bytes` is below 2^31. `out` may equal `in`.
  void update(const std::byte* in, std::size_t bytes, std::byte* out) const {
    int written = 0;
    check_openssl(EVP_CipherUpdate(get(), as_uchar(out), &written, as_uchar(in),
                                   static_cast<int>(bytes)) == 1,
                  "AES");
  }

 private:
  struct Free {
    void operator()(EVP_CIPHER_CTX* context) const { EVP_CIPHER_CTX_free(context); }
  };
  std::unique_ptr<EVP_CIPHER_CTX, Free> context_;
};

}  // namespace hear
