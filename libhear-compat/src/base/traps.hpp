// Stand-ins for MPI functions that must not run.
#pragma once

#include <cstdint>
#include <string>

namespace hear::shim {

// The address of a function that ends the job with this call's name and reason, whatever arguments
// it is given. One thread at a time may ask for one.
std::uintptr_t trap_for(const std::string& call, const std::string& reason);

}  // namespace hear::shim
