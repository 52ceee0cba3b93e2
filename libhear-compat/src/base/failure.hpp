// The two ways in which a protected call can fail: an error for the program's error handler, or the
// end of the job.
#pragma once

#include <stdexcept>
#include <string>

#include "base/real.hpp"

namespace hear::shim {

// What goes to the program's error handler: its own mistake, a failure of the library, or a message
// that failed authentication.
struct Refusal : std::runtime_error {
  // The message may be empty if the error class describes the failure.
  explicit Refusal(int mpi_class, const std::string& message = "")
      : std::runtime_error(message), error_class(mpi_class) {}

  int error_class;
  int cause = error_class;  // for MPI_ERR_IN_STATUS, the first failed request's class
  bool was_raised = false;  // the library has already called the error handler
};

// A communicator, window or file, as the owner of an error handler.
class ErrorTarget {
 public:
  virtual ~ErrorTarget() = default;
  // Calls the handler, and returns the error class.
  virtual int raise(const char* call, const Refusal& refusal) const = 0;
};

// Ends the job. For failures that only this rank can detect, where returning an error would leave
// the other ranks waiting.
[[noreturn]] void abort_job(const char* call, const std::string& message);

[[noreturn]] void abort_job(const char* call, const std::exception& failure);

// Ends this process. For failures that occur before the MPI library can be called.
[[noreturn]] void end_process(const std::string& message);

// `announce` and `say` print a line to stderr. `say` is for errors and warnings, and names this
// host.
void announce(const std::string& text);
void say(const std::string& message);

// True between MPI_Init and MPI_Finalize. Never true in a program that uses only sessions.
bool world_is_open();

[[noreturn]] void throw_library_failure(int status, bool was_raised);

// Checks the result of one of the shim's own calls into the library. Throws a Refusal of the
// error's class.
inline void check(int status) {
  if (status != MPI_SUCCESS) throw_library_failure(status, false);
}

// Like `check`, for a call on one of the program's handles, whose error handler the library has
// already called.
inline void check_raised(int status) {
  if (status != MPI_SUCCESS) throw_library_failure(status, true);
}

// Dereferences an output argument. Refuses a null pointer with MPI_ERR_ARG.
template <typename Value>
Value& output(Value* pointer) {
  if (pointer == nullptr) throw Refusal{MPI_ERR_ARG};
  return *pointer;
}

inline int first_error(int earlier, int later) {
  return earlier != MPI_SUCCESS ? earlier : later;
}

// Whether the handler is one of MPI's that end the job.
bool is_fatal(MPI_Errhandler handler);
// Prints the refusal's message, and frees `handler`. If `handler` is fatal, this ends the job
// itself, because the library's message would name MPI_Comm_call_errhandler and not the program's
// call.
void report_refusal(const char* call, MPI_Errhandler handler, const Refusal& refusal);

// Calls the program's error handler, and returns the error class. MPI_COMM_NULL stands for a call
// that has no communicator.
int hand_to_error_handler(const char* call, MPI_Comm comm, const Refusal& refusal);
inline int hand_to_error_handler(const char* call, const ErrorTarget& target,
                                 const Refusal& refusal) {
  return target.raise(call, refusal);
}

// Runs the body of a handler. No exception leaves it. `target` is an MPI_Comm or an ErrorTarget.
template <typename Target, typename Body>
int guarded(const char* call, const Target& target, const Body& body) {
  try {
    body();
    return MPI_SUCCESS;
  } catch (const Refusal& refusal) {
    return refusal.was_raised ? refusal.error_class : hand_to_error_handler(call, target, refusal);
  } catch (const std::exception& failure) {
    abort_job(call, failure);
  }
}

}  // namespace hear::shim
