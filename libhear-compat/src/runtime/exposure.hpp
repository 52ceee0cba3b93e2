// Calls that move data in the clear, and what HEAR_UNPROTECTED says of them.
#pragma once

#include <array>
#include <atomic>
#include <string_view>

namespace hear::shim {

// Only `spawn` is still unprotected. HEAR_UNPROTECTED accepts the others, to no effect.
enum class Exposure { one_sided, io, partitioned, spawn };
inline constexpr std::array<std::string_view, 4> kExposureNames{"one-sided", "io", "partitioned",
                                                                "spawn"};

enum class Policy { abort, warn, allow };

// Call it before any data moves. It ends the job, warns once for each call, or only counts.
void expose(const char* call, Exposure exposure = Exposure::spawn);

// Whether this process was spawned, or has been allowed a call that reaches another job. Until then
// every valid communicator has keys.
inline std::atomic<bool> may_reach_other_jobs = false;

}  // namespace hear::shim
