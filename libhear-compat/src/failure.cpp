#include "failure.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include "hear/error.hpp"

namespace hear::shim {
namespace {

[[noreturn]] void stop(const std::string& message) {
  say(message);
  std::_Exit(EXIT_FAILURE);
}

// Handles and constants differ between the two, so nothing but this call is safe across them.
bool require_own_mpi() {
#if defined(OPEN_MPI)
  constexpr bool kForOpenMpi = true;
#else
  constexpr bool kForOpenMpi = false;
#endif
  auto* describe =
      reinterpret_cast<int (*)(char*, int*)>(dlsym(RTLD_NEXT, "PMPI_Get_library_version"));
  static char version[8192];  // the longer of the two limits
  int length = 0;
  if (describe != nullptr) describe(version, &length);
  if (std::string_view(version).starts_with("Open MPI") == kForOpenMpi) return true;
  stop(kForOpenMpi ? "this libhear.so is for Open MPI, but the program uses another MPI; preload "
                     "the one from `hear shim-path --mpi mpich`"
                   : "this libhear.so is for MPICH, but the program uses Open MPI; preload the one "
                     "from `hear shim-path --mpi openmpi`");
}

// Negative outside MPI_Init and MPI_Finalize.
int world_rank() {
  int started = 0;
  int ended = 0;
  int rank = -1;
  PMPI_Initialized(&started);
  PMPI_Finalized(&ended);
  if (started != 0 && ended == 0) PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

}  // namespace

void* next_symbol(const char* name) {
  [[maybe_unused]] static const bool kChecked = require_own_mpi();
  void* symbol = dlsym(RTLD_NEXT, name);
  if (symbol == nullptr) stop(std::string("the MPI library has no ") + name + "; rebuild the shim");
  return symbol;
}

void say(const std::string& message) {
  std::fputs(("hear: " + message + "\n").c_str(), stderr);
}

void abort_job(const char* call, const std::string& message) {
  const int rank = world_rank();
  if (rank < 0) stop(call + (": " + message));
  say("rank " + std::to_string(rank) + ", " + call + ": " + message);
  usleep(100'000);  // launchers drop the output that an abort overtakes
  PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  std::_Exit(EXIT_FAILURE);
}

void abort_job(const char* call, const std::exception& failure) {
  std::string message = failure.what();
  const auto* error = dynamic_cast<const Error*>(&failure);
  if (error != nullptr && error->failure() == Failure::value) {
    message += "; HEAR_FLOAT=auto and HEAR_FLOAT_PRODUCT=sealed hold every value";
  }
  abort_job(call, message);
}

void throw_library_failure(int status) {
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  PMPI_Error_string(status, text, &length);
  throw std::runtime_error(std::string("the MPI library failed: ") + text);
}

int hand_to_error_handler(const char* call, MPI_Comm comm, const Refusal& refusal) {
  const std::string message = refusal.what();
  if (!message.empty()) say(call + (": " + message));
  PMPI_Comm_call_errhandler(comm == MPI_COMM_NULL ? MPI_COMM_WORLD : comm, refusal.error_class);
  return refusal.error_class;
}

}  // namespace hear::shim
