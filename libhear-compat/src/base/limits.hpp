// Bounds that both the settings and the format of messages keep to.
#pragma once

#include <cstddef>

namespace hear::shim {

inline constexpr std::size_t kMostChunkBytes = std::size_t{4} << 20;
inline constexpr std::size_t kMostSegments = 64;

}  // namespace hear::shim
