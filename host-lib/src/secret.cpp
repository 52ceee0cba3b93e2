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

// `context_key` says whether `context` is HKDF's salt or its info.
void hkdf(std::span<const std::byte> material, const char* context_key,
          std::span<const std::byte> context, std::span<std::byte> out) {
  static EVP_KDF* const kHkdf = EVP_KDF_fetch(nullptr, "HKDF", nullptr);
  check_openssl(kHkdf != nullptr, "finding HKDF");
  const std::unique_ptr<EVP_KDF_CTX, decltype(&EVP_KDF_CTX_free)> state(EVP_KDF_CTX_new(kHkdf),
                                                                        EVP_KDF_CTX_free);
  char digest[] = "SHA256";
  const OSSL_PARAM parameters[] = {
      OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, digest, 0),
      octets(OSSL_KDF_PARAM_KEY, material),
      context.empty() ? OSSL_PARAM_construct_end() : octets(context_key, context),
      OSSL_PARAM_construct_end()};
  check_openssl(
      state && EVP_KDF_derive(state.get(), as_uchar(out.data()), out.size(), parameters) == 1,
      "HKDF");
}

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
  hkdf(material, OSSL_KDF_PARAM_SALT, nonces, secret.bytes_);
  return secret;
}

Secret Secret::from_seed(std::uint64_t seed) {
  return Secret().derive("seed", seed);
}

Secret Secret::derive(Label label, std::initializer_list<Field> fields) const {
  std::string context = "hearsim 1 " + std::string(label.text());
  for (const Field& field : fields) context.append(" ").append(field.text());
  Secret child;
  hkdf(bytes_, OSSL_KDF_PARAM_INFO, std::as_bytes(std::span(context)), child.bytes_);
  return child;
}

}  // namespace hear
