// The two ways in which a protected call can fail.
#pragma once

#include <stdexcept>
#include <string>

#include "base/real.hpp"

namespace hear::shim {

// Follows from arguments that all ranks share, so it goes to the error handler on each.
struct Refusal : std::runtime_error {
  // Without a message, the error class says all.
  explicit Refusal(int mpi_class, const std::string& message = "")
      : std::runtime_error(message), error_class(mpi_class) {}

  int error_class;
};

// For what only this rank can know, and would leave the others waiting.
[[noreturn]] void abort_job(const char* call, const std::string& message);

[[noreturn]] void abort_job(const char* call, const std::exception& failure);

// For what goes wrong before the MPI library can be called.
[[noreturn]] void end_process(const std::string& message);

// These two print a line to stderr. `say` is for errors and warnings, and names this host.
void announce(const std::string& text);
void say(const std::string& message);

// Between MPI_Init and MPI_Finalize. A program of sessions may never be.
bool world_is_open();

[[noreturn]] void throw_library_failure(int status);

// For the shim's own calls into the library.
inline void check(int status) {
  if (status != MPI_SUCCESS) throw_library_failure(status);
}

inline int first_error(int earlier, int later) {
  return earlier != MPI_SUCCESS ? earlier : later;
}

int hand_to_error_handler(const char* call, MPI_Comm comm, const Refusal& refusal);

// Runs the body of a wrapper. No exception leaves it.
template <typename Body>
int guarded(const char* call, MPI_Comm comm, const Body& body) {
  try {
    body();
    return MPI_SUCCESS;
  } catch (const Refusal& refusal) {
    return hand_to_error_handler(call, comm, refusal);
  } catch (const std::exception& failure) {
    abort_job(call, failure);
  }
}

}  // namespace hear::shim
