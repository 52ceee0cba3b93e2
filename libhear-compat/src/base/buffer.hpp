#pragma once

#include <cstddef>

namespace hear::shim {

// Scratch memory: inside the object if small, and otherwise whole pages from a pool. Reusing them
// spares page faults, and the registration that RDMA networks need.
class Buffer {
 public:
  explicit Buffer(std::size_t bytes) {
    if (bytes > sizeof(small_)) lease(bytes);
  }
  ~Buffer() {
    if (capacity_ > 0) give_back();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  std::byte* data() const { return data_; }

 private:
  void lease(std::size_t bytes);
  void give_back();

  alignas(64) std::byte small_[512];
  std::byte* data_ = small_;
  std::size_t capacity_ = 0;
};

}  // namespace hear::shim
