#include "base/failure.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include "base/interposition.hpp"
#include "base/job.hpp"
#include "hear/error.hpp"

namespace hear::shim {
namespace {

// Ends the process unless the running MPI is the one that this shim was built for. Handles and
// constants differ between Open MPI and MPICH, so MPI_Get_library_version is the only safe call.
bool require_own_mpi() {
  auto* describe =
      reinterpret_cast<int (*)(char*, int*)>(function_beneath_shim("PMPI_Get_library_version"));
  static char version[8192];  // the larger of the two MPIs' MPI_MAX_LIBRARY_VERSION_STRING
  int length = 0;
  if (describe != nullptr) describe(version, &length);
  if (std::string_view(version).starts_with("Open MPI") == kIsOpenMpi) return true;
  end_process(kIsOpenMpi
                  ? "this libhear.so is for Open MPI, but the program uses another MPI; preload "
                    "the one from `hear shim-path --mpi mpich`"
                  : "this libhear.so is for MPICH, but the program uses Open MPI; preload the one "
                    "from `hear shim-path --mpi openmpi`");
}

std::string text_of(int error) {
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  PMPI_Error_string(error, text, &length);
  return text;
}

[[noreturn]] void end_job(const char* call, const std::string& message, int exit_status) {
  if (!world_is_open()) end_process(call + (": " + message));
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  say("rank " + std::to_string(rank) + ", " + call + ": " + message);
  usleep(100'000);  // launchers drop the output that an abort overtakes
  PMPI_Abort(MPI_COMM_WORLD, exit_status);
  std::_Exit(exit_status);
}

// MPI 3 sends an error without a communicator to the handler of MPI_COMM_WORLD, and MPI 4 to that
// of MPI_COMM_SELF. A program has set the one that its library uses.
MPI_Comm comm_for_other_errors() {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  PMPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  const bool world_is_fatal = is_fatal(handler);
  PMPI_Errhandler_free(&handler);
  return world_is_fatal && HEAR_HAS_MPI_Session_init ? MPI_COMM_SELF : MPI_COMM_WORLD;
}

}  // namespace

bool is_fatal(MPI_Errhandler handler) {
#if defined(MPI_ERRORS_ABORT)
  if (handler == MPI_ERRORS_ABORT) return true;
#endif
  return handler == MPI_ERRORS_ARE_FATAL;
}

bool world_is_open() {
  int started = 0;
  int ended = 0;
  PMPI_Initialized(&started);
  PMPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

void* next_symbol(const char* name) {
  [[maybe_unused]] static const bool kChecked = require_own_mpi();
  void* symbol = function_beneath_shim(name);
  if (symbol == nullptr)
    end_process(std::string("the MPI library has no ") + name + "; rebuild the shim");
  return symbol;
}

void announce(const std::string& text) {
  std::fputs(("hear: " + text + "\n").c_str(), stderr);
}

void say(const std::string& message) {
  announce(message + " (host " + host_name() + ")");
}

void end_process(const std::string& message) {
  say(message);
  std::_Exit(EXIT_FAILURE);
}

void abort_job(const char* call, const std::string& message) {
  end_job(call, message, EXIT_FAILURE);
}

void abort_job(const char* call, const std::exception& failure) {
  std::string message = failure.what();
  const auto* error = dynamic_cast<const Error*>(&failure);
  if (error != nullptr && error->failure() == Failure::value) {
    message += "; HEAR_FLOAT=auto and HEAR_FLOAT_PRODUCT=sealed hold every value";
  }
  abort_job(call, message);
}

void throw_library_failure(int status, bool was_raised) {
  int error_class = MPI_ERR_OTHER;
  PMPI_Error_class(status, &error_class);
  Refusal refusal(error_class, was_raised ? "" : "the MPI library failed: " + text_of(status));
  refusal.was_raised = was_raised;
  throw Refusal(refusal);
}

void report_refusal(const char* call, MPI_Errhandler handler, const Refusal& refusal) {
  const std::string message = refusal.what();
  if (is_fatal(handler)) {
    const std::string reason = text_of(refusal.cause);
    end_job(call, message.empty() ? reason : message + " (" + reason + ")", refusal.cause);
  }
  if (!message.empty()) say(call + (": " + message));
  PMPI_Errhandler_free(&handler);
}

int hand_to_error_handler(const char* call, MPI_Comm comm, const Refusal& refusal) {
  if (comm == MPI_COMM_NULL && !world_is_open())
    report_refusal(call, MPI_ERRORS_ARE_FATAL, refusal);
  if (comm == MPI_COMM_NULL) comm = comm_for_other_errors();
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  if (const int invalid = PMPI_Comm_get_errhandler(comm, &handler); invalid != MPI_SUCCESS)
    return invalid;
  report_refusal(call, handler, refusal);
  PMPI_Comm_call_errhandler(comm, refusal.error_class);
  return refusal.error_class;
}

}  // namespace hear::shim
