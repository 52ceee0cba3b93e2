#pragma once

#include <memory>
#include <mutex>

#include "hear/cpu_path.hpp"
#include "openssl_util.hpp"
#include "pads/kernels.hpp"

namespace hear {

// OpenSSL's AES-128 on single blocks, for any number of threads.
class PortableAes {
 public:
  explicit PortableAes(const std::byte* key) : cipher_(EVP_aes_128_ecb(), key) {}

  void encrypt(std::byte* blocks, std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    cipher_.update(blocks, bytes, blocks);
  }

 private:
  Cipher cipher_;
  std::mutex mutex_;
};

// An AES key, prepared for one table of kernels.
class PadKey {
 public:
  PadKey(const PadKernels& table, const std::byte* key);
  ~PadKey();
  PadKey(const PadKey&) = delete;
  PadKey& operator=(const PadKey&) = delete;

  const PadKernels& kernels;
  KeySchedule schedule{};

 private:
  std::unique_ptr<PortableAes> portable_;
};

// The kernels of a supported path.
const PadKernels& pad_kernels(CpuPath path);

// A self-test against OpenSSL. A wrong pad still decrypts correctly, so a round trip would not
// reveal a faulty AES.
bool agrees_with_openssl(const PadKernels& kernels);

}  // namespace hear
