// The implementations behind Gcm. All give the same bytes.
#pragma once

#include <memory>

#include "hear/gcm.hpp"

namespace hear {

// The contracts are those of Gcm, but `open` leaves it to the caller to zero `out`.
class GcmEngine {
 public:
  GcmEngine() = default;
  GcmEngine(const GcmEngine&) = delete;
  GcmEngine& operator=(const GcmEngine&) = delete;
  virtual ~GcmEngine() = default;

  virtual void seal(Gcm::Nonce nonce, Gcm::Bytes context, Gcm::Bytes in, std::byte* out,
                    std::byte* tag) = 0;
  virtual bool open(Gcm::Nonce nonce, Gcm::Bytes context, Gcm::Bytes in, std::byte* out,
                    const std::byte* tag) = 0;
  virtual void prepare(bool /*sealing*/, Gcm::Nonce /*nonce*/) {}
};

// `key_bits` is 128 or 256.
using GcmFactory = std::unique_ptr<GcmEngine> (*)(const std::byte* key, int key_bits);

std::unique_ptr<GcmEngine> make_openssl_gcm(const std::byte* key, int key_bits);

// The VAES kernel on the path `vaes` if the CPU also has VPCLMULQDQ, and otherwise OpenSSL. Throws
// Failure::system if the kernel disagrees with OpenSSL.
GcmFactory chosen_gcm();

// A self-test against OpenSSL. A faulty kernel may still open what it seals, so a round trip would
// not reveal the fault.
bool agrees_with_openssl(GcmFactory make);

}  // namespace hear
