// Calls that move data in the clear, and what HEAR_UNPROTECTED says of them.
#pragma once

#include <atomic>

#include "base/options.hpp"

namespace hear::shim {

// Applies HEAR_UNPROTECTED to a call that reaches another job: ends the job, warns once for each
// function, or only counts the call. Call it before any data moves.
void expose(const char* call);

// Whether this process was spawned, or has been allowed a call that reaches another job. Until then
// every valid communicator has keys.
inline std::atomic<bool> may_reach_other_jobs = false;

}  // namespace hear::shim
