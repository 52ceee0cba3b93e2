// Named cases in one MPI program. `cases NAME...` runs them in order on all ranks, and rank 0
// prints "passed NAME" for each that made checks, of which none failed on any rank.
#pragma once

#include <detected_mpi.h>
#include <dlfcn.h>

#include <source_location>
#include <string>

namespace harness {

enum class Start {
  world,  // the harness starts and ends MPI
  own,    // the case does, so it must be alone; each rank prints its own verdict
};

bool add_case(const char* name, void (*body)(), Start start = Start::world) noexcept;

// A failure is printed, and the case goes on, so that no rank is left waiting.
bool check(bool holds, const std::string& what,
           std::source_location where = std::source_location::current());

int rank_in(MPI_Comm comm = MPI_COMM_WORLD);
int size_of(MPI_Comm comm = MPI_COMM_WORLD);
int error_class(int code);
const char* program_path();
// Both are of this process.
long peak_resident_bytes();
long thread_count();

// A number from the environment.
double parameter(const char* name, double fallback);

// Ends the process if no preloaded library has the symbol.
void* preloaded_symbol(const char* name);
template <typename Function>
Function* preloaded(const char* name) {
  return reinterpret_cast<Function*>(preloaded_symbol(name));
}

}  // namespace harness

#if HEAR_HAS_MPI_Allreduce_init
#define PERSISTENT(name) MPI_##name##_init
#else
#define PERSISTENT(name) MPIX_##name##_init
#endif

#define CHECK(...) harness::check((__VA_ARGS__), #__VA_ARGS__)

// CASE(name) { ... }, or CASE(name, Start::own) { ... }
#define CASE(name, ...)                                                 \
  static void case_##name();                                            \
  [[maybe_unused]] static const bool kAdded_##name =                    \
      harness::add_case(#name, case_##name __VA_OPT__(, ) __VA_ARGS__); \
  static void case_##name()
