#include "hear/secret.hpp"

#include <openssl/core_names.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <cstring>
#include <memory>
#include <string>

#include "openssl_util.hpp"

namespace hear {
namespace {

OSSL_PARAM octets(const char* key, std::span<const std::byte> value) {
  return OSSL_PARAM_construct_octet_string(key, const_cast<std::byte*>(value.data()), value.size());
}

void hkdf_with_salt(std::span<const std::byte> material, std::span<const std::byte> salt,
                    std::span<std::byte> out) {
  static EVP_KDF* const kHkdf = EVP_KDF_fetch(nullptr, "HKDF", nullptr);
  check_openssl(kHkdf != nullptr, "finding HKDF");
  const std::unique_ptr<EVP_KDF_CTX, decltype(&EVP_KDF_CTX_free)> state(EVP_KDF_CTX_new(kHkdf),
                                                                        EVP_KDF_CTX_free);
  char digest[] = "SHA256";
  const OSSL_PARAM parameters[] = {
      OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, digest, 0),
      octets(OSSL_KDF_PARAM_KEY, material),
      salt.empty() ? OSSL_PARAM_construct_end() : octets(OSSL_KDF_PARAM_SALT, salt),
      OSSL_PARAM_construct_end()};
  check_openssl(
      state && EVP_KDF_derive(state.get(), as_uchar(out.data()), out.size(), parameters) == 1,
      "HKDF");
}

// HMAC-SHA-256 (RFC 2104) over OpenSSL's digest. Every long message derives a key, and OpenSSL's
// own HKDF spends most of its time looking up algorithms by name.
class Hmac {
 public:
  // `out` may be the key.
  void compute(std::span<const std::byte, Secret::kBytes> key, std::span<const std::byte> text,
               std::span<std::byte, Secret::kBytes> out) {
    digest(key, std::byte{0x36}, text, inner_.data());
    digest(key, std::byte{0x5c}, inner_, out.data());
  }

  ~Hmac() {
    wipe(padded_key_.data(), padded_key_.size());
    wipe(inner_.data(), inner_.size());
  }

 private:
  void digest(std::span<const std::byte, Secret::kBytes> key, std::byte pad,
              std::span<const std::byte> text, std::byte* out) {
    static EVP_MD* const kSha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
    padded_key_.fill(pad);
    for (std::size_t i = 0; i < key.size(); ++i) padded_key_[i] ^= key[i];
    EVP_MD_CTX* context = context_.get();
    check_openssl(kSha256 != nullptr && context != nullptr &&
                      EVP_DigestInit_ex2(context, kSha256, nullptr) == 1 &&
                      EVP_DigestUpdate(context, padded_key_.data(), padded_key_.size()) == 1 &&
                      EVP_DigestUpdate(context, text.data(), text.size()) == 1 &&
                      EVP_DigestFinal_ex(context, as_uchar(out), nullptr) == 1,
                  "SHA-256");
  }

  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free};
  std::array<std::byte, SHA256_CBLOCK> padded_key_{};
  std::array<std::byte, SHA256_DIGEST_LENGTH> inner_{};
};

}  // namespace

void wipe(void* memory, std::size_t bytes) {
  explicit_bzero(memory, bytes);
}

void random_bytes(std::span<std::byte> out) {
  check_openssl(RAND_priv_bytes(as_uchar(out.data()), static_cast<int>(out.size())) == 1,
                "drawing random bytes");
}

Field::Field(std::span<const std::byte> bytes) : text_(std::to_string(bytes.size()) + ":") {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  check_openssl(SHA256(as_uchar(bytes.data()), bytes.size(), digest) != nullptr, "SHA-256");
  text_.append(std::begin(digest), std::end(digest));
}

Secret Secret::random() {
  Secret drawn;
  random_bytes(drawn.bytes_);
  return drawn.derive("random");
}

Secret Secret::from_material(std::span<const std::byte> material) {
  return from_nonces(material, {});
}

Secret Secret::from_nonces(std::span<const std::byte> material, std::span<const std::byte> nonces) {
  Secret secret;
  hkdf_with_salt(material, nonces, secret.bytes_);
  return secret;
}

Secret Secret::from_seed(std::uint64_t seed) {
  return Secret().derive("seed", seed);
}

Secret Secret::derive(Label label, std::initializer_list<Field> fields) const {
  std::string context = "hearsim 1 " + std::string(label.text());
  for (const Field& field : fields) context.append(" ").append(field.text());
  // RFC 5869: extract under a salt of zeros, and then expand block number 1.
  context.push_back('\1');
  Secret child;
  Hmac hmac;
  hmac.compute(Secret().bytes_, bytes_, child.bytes_);
  hmac.compute(child.bytes_, std::as_bytes(std::span(context)), child.bytes_);
  return child;
}

}  // namespace hear
