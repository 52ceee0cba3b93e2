// How a handler finds the window behind the program's handle.
#pragma once

#include "base/invocation.hpp"
#include "one_sided/window.hpp"

namespace hear::shim::one_sided {

// Runs `body(window)`, and hands what it refuses to the window's error handler. A window that
// reaches another job is left to `elsewhere()`. The library never sees a handle that the shim does
// not know, unless it is the null one.
template <typename Body, typename Elsewhere>
int with_window(const Invocation& call, MPI_Win handle, const Body& body,
                const Elsewhere& elsewhere) {
  if (handle == MPI_WIN_NULL) return call.forward();
  const std::optional<std::shared_ptr<Window>> window = find_window(handle);
  if (!window) return hand_to_error_handler(call.name, MPI_COMM_NULL, Refusal(MPI_ERR_WIN));
  if (*window == nullptr) return elsewhere();
  const ErrorTarget& errors = **window;
  return guarded(call.name, errors, [&] { body(*window); });
}

template <typename Body>
int with_window(const Invocation& call, MPI_Win handle, const Body& body) {
  return with_window(call, handle, body, [&] { return call.forward(); });
}

}  // namespace hear::shim::one_sided
