#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace hear::shim {

// A thread that takes no signal, as those belong to the program's own.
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
