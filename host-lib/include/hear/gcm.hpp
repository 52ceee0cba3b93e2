// AES-GCM under one key, for one thread at a time. The caller must never seal twice with one nonce.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "hear/secret.hpp"

namespace hear {

class GcmEngine;

class Gcm {
 public:
  static constexpr std::size_t kTagBytes = 16;

  struct Nonce {
    std::uint64_t counter;
    std::uint32_t part;
    bool operator==(const Nonce&) const = default;
  };
  using Bytes = std::span<const std::byte>;

  // Takes the first `key_bits` of the secret, which are 128 or 256.
  Gcm(const Secret& key, int key_bits);
  Gcm(Gcm&&) noexcept;
  ~Gcm();

  // `in` is below 2 GiB, and `out` may equal it. `context` is authenticated, but not encrypted.
  void seal(Nonce nonce, Bytes context, Bytes in, std::byte* out, std::byte* tag);
  // False, with `out` zeroed, if the tag does not match.
  [[nodiscard]] bool open(Nonce nonce, Bytes context, Bytes in, std::byte* out,
                          const std::byte* tag);

  // Optional. In OpenSSL, setting a nonce is much of a short message's cost, and can be done before
  // the message comes. The VAES kernel has nothing to prepare.
  void prepare(bool sealing, Nonce nonce);

 private:
  std::unique_ptr<GcmEngine> engine_;
};

}  // namespace hear
