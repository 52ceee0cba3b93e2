#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "hear/types.hpp"

namespace hear::bench {

// Zeroed bytes that start on a cache line, so that no timing depends on the alignment that the
// allocator happens to give.
class Buffer {
 public:
  explicit Buffer(std::size_t bytes = 0) : lines_(ceil_div(bytes, sizeof(Line))), bytes_(bytes) {}

  std::byte* data() { return reinterpret_cast<std::byte*>(lines_.data()); }
  const std::byte* data() const { return reinterpret_cast<const std::byte*>(lines_.data()); }
  std::size_t size() const { return bytes_; }
  std::span<const std::byte> bytes() const { return {data(), bytes_}; }

 private:
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  std::vector<Line> lines_;
  std::size_t bytes_;
};

}  // namespace hear::bench
