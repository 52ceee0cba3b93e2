#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace hear::shim {

// Starts a thread with all signals blocked, so that signals go to the program's own threads.
template <typename Body>
std::thread start_thread(Body body) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread(std::move(body));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

}  // namespace hear::shim
