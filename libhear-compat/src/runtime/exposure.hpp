// Calls that move data in the clear, and what HEAR_UNPROTECTED says of them.
#pragma once

#include <array>
#include <string_view>

namespace hear::shim {

enum class Exposure { one_sided, io, partitioned, spawn };
inline constexpr std::array<std::string_view, 4> kExposureNames{"one-sided", "io", "partitioned",
                                                                "spawn"};

enum class Policy { abort, warn, allow };

// Call it before any data moves. It ends the job, warns once for each call, or only counts.
void expose(const char* call, Exposure exposure);

}  // namespace hear::shim
