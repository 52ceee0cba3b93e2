// A preload that makes MPICH yield while it waits. Without it, a rank spins through its whole time
// slice for each message whenever the machine has more busy processes than cores.
#include <dlfcn.h>
#include <sched.h>
#include <stddef.h>

unsigned ucp_worker_progress(void* worker) {
  static _Thread_local unsigned (*real)(void*);
  if (real == NULL) {
    // Python loads MPI privately, where RTLD_NEXT does not look.
    real = (unsigned (*)(void*))dlsym(dlopen("libucp.so.0", RTLD_LAZY), "ucp_worker_progress");
  }
  const unsigned events = real(worker);
  if (events == 0) sched_yield();
  return events;
}
