// Checks on buffers that come from a caller.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "hear/error.hpp"

namespace hear::api {

using In = std::span<const std::byte>;
using Out = std::span<std::byte>;

inline void require_bytes(const char* what, std::size_t given, std::size_t needed) {
  if (given != needed) {
    refuse(std::string(what) + ": it has " + std::to_string(given) + " bytes, but must have " +
           std::to_string(needed));
  }
}

// The part of `out` that will be written.
inline Out room_for(std::size_t needed, Out out) {
  if (out.size() < needed) {
    refuse("out: it has room for " + std::to_string(out.size()) + " bytes, but needs " +
           std::to_string(needed));
  }
  return out.first(needed);
}

inline void require_apart(In in, In out) {
  const auto left = reinterpret_cast<std::uintptr_t>(in.data());
  const auto right = reinterpret_cast<std::uintptr_t>(out.data());
  if (!in.empty() && !out.empty() && left < right + out.size() && right < left + in.size()) {
    refuse("buffer: the output overlaps an input; use a separate one");
  }
}

}  // namespace hear::api
