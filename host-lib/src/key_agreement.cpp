#include "hear/key_agreement.hpp"

#include <algorithm>
#include <vector>

#include "openssl_util.hpp"

namespace hear {

KeyAgreement::KeyAgreement() : key_(EVP_PKEY_Q_keygen(nullptr, nullptr, "X25519"), EVP_PKEY_free) {
  std::size_t size = public_key_.size();
  check_openssl(
      key_ && EVP_PKEY_get_raw_public_key(key_.get(), as_uchar(public_key_.data()), &size) == 1,
      "making an X25519 key, which its FIPS mode may forbid");
}

Secret KeyAgreement::agree(const PublicKey& peer, std::span<const std::byte> pre_shared) const {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> theirs(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr, as_uchar(peer.data()), peer.size()),
      EVP_PKEY_free);
  const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> context(
      EVP_PKEY_CTX_new(key_.get(), nullptr), EVP_PKEY_CTX_free);
  check_openssl(theirs && context && EVP_PKEY_derive_init(context.get()) == 1, "X25519");

  std::size_t size = peer.size();
  std::vector<std::byte> material(size + pre_shared.size());
  if (EVP_PKEY_derive_set_peer(context.get(), theirs.get()) != 1 ||
      EVP_PKEY_derive(context.get(), as_uchar(material.data()), &size) != 1) {
    throw Error(Failure::authentication, "the peer's X25519 key is not valid");
  }
  std::ranges::copy(pre_shared, material.data() + size);
  const Secret shared = Secret::from_material(material);
  wipe(material.data(), material.size());
  const auto [lower, higher] = std::minmax(public_key_, peer);
  return shared.derive("key agreement", {Field(lower), Field(higher)});
}

}  // namespace hear
