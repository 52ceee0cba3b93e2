// The library's window behind an MPI_Win handle. It has no memory and no other rank, and keeps the
// name, the hints, the error handler and the program's attributes.
#pragma once

#include "base/real.hpp"
#include "runtime/sessions.hpp"

namespace hear::shim {

// Before the library starts. Lets Open MPI use its shared-memory component for windows, as the
// others may refuse MPI_THREAD_MULTIPLE or the network in use.
void prepare_library_for_windows();

MPI_Win make_empty_window(const Session& session, MPI_Info info);

}  // namespace hear::shim
