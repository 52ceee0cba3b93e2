// Nonblocking and persistent reductions. Their requests are the MPI library's own.
#pragma once

#include <memory>

#include "context.hpp"
#include "reduction.hpp"

namespace hear::shim {

MPI_Request start_nonblocking(const char* call, const std::shared_ptr<Context>& context,
                              const Reduction& reduction);

// Collective, and blocks.
MPI_Request make_persistent(const char* call, MPI_Comm comm, Context& context,
                            const Reduction& reduction);

}  // namespace hear::shim
