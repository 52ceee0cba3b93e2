// Makes a polling rank sleep now and then, so that a job with more ranks than cores moves on.
// Yielding is not enough: on a busy machine it gives a whole time slice to other work.
//
// NAP_POLLS is the number of idle polls between naps. Ranks that each have a core do best if they
// poll for longer than a nap lasts, as otherwise each one's nap makes the other take one.
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>

namespace {

thread_local long idle_polls = 0;

void idle() {
  static const long kPollsPerNap = [] {
    const char* text = std::getenv("NAP_POLLS");
    return text != nullptr ? std::strtol(text, nullptr, 10) : 128;
  }();
  if (++idle_polls < kPollsPerNap) return;
  idle_polls = 0;
  usleep(1);
}

}  // namespace

// Open MPI calls this when idle.
extern "C" int sched_yield() noexcept {
  idle();
  return 0;
}

// MPICH polls this.
extern "C" unsigned ucp_worker_progress(void* worker) {
  static auto* const kReal = reinterpret_cast<unsigned (*)(void*)>(dlsym(RTLD_NEXT, __func__));
  const unsigned events = kReal(worker);
  if (events == 0) idle();
  return events;
}
