#pragma once

#include <cstddef>
#include <memory>

#include "hear/api/buffers.hpp"
#include "hear/secret.hpp"

namespace hear::api {

// Room for plaintext, wiped on release. A small one lives on the stack.
class Scratch {
 public:
  explicit Scratch(std::size_t bytes)
      : large_(bytes > kSmallBytes ? std::make_unique_for_overwrite<std::byte[]>(bytes) : nullptr),
        bytes_(large_ ? large_.get() : small_, bytes) {}
  ~Scratch() { wipe(bytes_.data(), bytes_.size()); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  Out bytes() const { return bytes_; }
  std::byte* data() const { return bytes_.data(); }

 private:
  static constexpr std::size_t kSmallBytes = 4096;
  std::byte small_[kSmallBytes];
  std::unique_ptr<std::byte[]> large_;
  Out bytes_;
};

}  // namespace hear::api
