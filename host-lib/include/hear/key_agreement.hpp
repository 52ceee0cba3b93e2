#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>

#include "hear/secret.hpp"

struct evp_pkey_st;

namespace hear {

// One side of an ephemeral X25519 exchange.
class KeyAgreement {
 public:
  using PublicKey = std::array<std::byte, 32>;

  KeyAgreement();

  const PublicKey& public_key() const { return public_key_; }

  // Both sides get the same secret if they saw each other's keys and hold the same `pre_shared`,
  // which may be empty. Throws Failure::authentication for a peer key of low order.
  Secret agree(const PublicKey& peer, std::span<const std::byte> pre_shared) const;

 private:
  std::shared_ptr<evp_pkey_st> key_;
  PublicKey public_key_{};
};

}  // namespace hear
