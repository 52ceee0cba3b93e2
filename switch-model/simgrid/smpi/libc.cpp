// Functions of the run-time libraries that must concern one rank and simulated time, though all
// ranks share one process. `hear cc` has the linker send the program's calls here, so the program
// is compiled without macros that rename them. The build lists each `__wrap_` name below.
#include <getopt.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <mutex>

#include "job.hpp"
#include "launch.hpp"

// This relies on the system's headers having been included.
#include <smpi/smpi_helpers_internal.h>

namespace {

// What `rand` and `drand48` remember, as each begins in a new process.
struct RandomState {
  RandomState() { initstate_r(1, table.data(), table.size(), &random); }

  alignas(std::int32_t) std::array<char, 128> table{};
  random_data random{};
  drand48_data congruential{};
};

std::mutex random_mutex;
std::map<std::uint32_t, RandomState> random_states;  // by rank

// Threads that a program starts belong to no rank, and share one state.
template <typename Value>
Value with_random_state(auto use) {
  using namespace hear::sim::smpi;
  const std::lock_guard lock(random_mutex);
  Value value = 0;
  use(random_states[s4u::Actor::is_maestro() ? UINT32_MAX : Job::rank()], &value);
  return value;
}

std::int64_t simulated_nanoseconds() {
  timespec now{};
  smpi_clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

[[noreturn]] void fortran_stop(const char* statement, const std::string& code, bool is_quiet,
                               int status) {
  if (!is_quiet && !code.empty()) std::fprintf(stderr, "%s %s\n", statement, code.c_str());
  hear::sim::smpi::exit_rank(status);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names

HEAR_EXPORT void __wrap_exit(int status) {
  hear::sim::smpi::exit_rank(status);
}

HEAR_EXPORT unsigned __wrap_sleep(unsigned seconds) {
  return smpi_sleep(seconds);
}

HEAR_EXPORT int __wrap_usleep(useconds_t microseconds) {
  return smpi_usleep(microseconds);
}

HEAR_EXPORT int __wrap_nanosleep(const timespec* length, timespec* left) {
  return smpi_nanosleep(length, left);
}

HEAR_EXPORT int __wrap_gettimeofday(timeval* now, void* /*zone*/) {
  return smpi_gettimeofday(now, nullptr);
}

HEAR_EXPORT int __wrap_clock_gettime(clockid_t clock, timespec* now) {
  return smpi_clock_gettime(clock, now);
}

// std::chrono::steady_clock::now
HEAR_EXPORT std::int64_t __wrap__ZNSt6chrono3_V212steady_clock3nowEv() {
  return simulated_nanoseconds();
}

// std::chrono::system_clock::now
HEAR_EXPORT std::int64_t __wrap__ZNSt6chrono3_V212system_clock3nowEv() {
  return simulated_nanoseconds();
}

HEAR_EXPORT int __wrap_getopt(int argc, char* const* argv, const char* letters) {
  return smpi_getopt(argc, argv, letters);
}

HEAR_EXPORT int __wrap_getopt_long(int argc, char* const* argv, const char* letters,
                                   const option* words, int* index) {
  return smpi_getopt_long(argc, argv, letters, words, index);
}

HEAR_EXPORT int __wrap_getopt_long_only(int argc, char* const* argv, const char* letters,
                                        const option* words, int* index) {
  return smpi_getopt_long_only(argc, argv, letters, words, index);
}

HEAR_EXPORT void __wrap_srand(unsigned seed) {
  with_random_state<int>([=](RandomState& state, int*) { srandom_r(seed, &state.random); });
}

HEAR_EXPORT void __wrap_srandom(unsigned seed) {
  __wrap_srand(seed);
}

HEAR_EXPORT int __wrap_rand() {
  return with_random_state<int>(
      [](RandomState& state, int* value) { random_r(&state.random, value); });
}

HEAR_EXPORT long __wrap_random() {
  return __wrap_rand();
}

HEAR_EXPORT void __wrap_srand48(long seed) {
  with_random_state<int>([=](RandomState& state, int*) { srand48_r(seed, &state.congruential); });
}

HEAR_EXPORT double __wrap_drand48() {
  return with_random_state<double>(
      [](RandomState& state, double* value) { drand48_r(&state.congruential, value); });
}

HEAR_EXPORT long __wrap_lrand48() {
  return with_random_state<long>(
      [](RandomState& state, long* value) { lrand48_r(&state.congruential, value); });
}

HEAR_EXPORT long __wrap_mrand48() {
  return with_random_state<long>(
      [](RandomState& state, long* value) { mrand48_r(&state.congruential, value); });
}

// This does nothing, because the real function would replace our signal handlers.
HEAR_EXPORT void __wrap__gfortran_set_options(int /*count*/, int* /*options*/) {}

HEAR_EXPORT void __wrap__gfortran_stop_string(const char* text, std::size_t length, bool is_quiet) {
  fortran_stop("STOP", text != nullptr ? std::string(text, length) : "", is_quiet, 0);
}

HEAR_EXPORT void __wrap__gfortran_stop_numeric(int code, bool is_quiet) {
  fortran_stop("STOP", std::to_string(code), is_quiet, code);
}

// NOLINTEND(bugprone-reserved-identifier)
