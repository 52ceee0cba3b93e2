// Loaded behind the shim, it ends the process if another thread calls the library once one has
// entered the library's MPI_Finalize, where MPICH takes no locks.
#include <dlfcn.h>
#include <mpi.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>

namespace {

std::atomic<pid_t> finalizing_thread = 0;

template <typename Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

void require_alone(const char* call) {
  if (finalizing_thread == 0 || finalizing_thread == gettid()) return;
  std::fprintf(stderr, "another thread called %s during MPI_Finalize\n", call);
  _exit(1);
}

}  // namespace

extern "C" int PMPI_Finalize() {
  finalizing_thread = gettid();
  usleep(20'000);  // long enough for the background thread to take over
  return next<decltype(PMPI_Finalize)>(__func__)();
}

// On MPICH, every round of progress calls this.
extern "C" int PMPI_Improbe(int source, int tag, MPI_Comm comm, int* found, MPI_Message* message,
                            MPI_Status* status) {
  require_alone(__func__);
  return next<decltype(PMPI_Improbe)>(__func__)(source, tag, comm, found, message, status);
}
