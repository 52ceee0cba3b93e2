// What the MPI benchmarks share.
#pragma once

#include <dlfcn.h>
#include <mpi.h>

#include <charconv>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "hear/error.hpp"

// The library's own function, whatever has been preloaded before it.
#define HEAR_NATIVE(name)                                                                    \
  ([] {                                                                                      \
    static auto* const kNative =                                                             \
        reinterpret_cast<decltype(&PMPI_##name)>(hear::bench::native_symbol("PMPI_" #name)); \
    return kNative;                                                                          \
  }())

namespace hear::bench {

inline void* native_symbol(const char* name) {
  Dl_info library{};
  dladdr(dlsym(RTLD_NEXT, "PMPI_Wtick"), &library);
  return dlsym(dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
}

inline std::vector<std::size_t> numbers(const char* option, std::string_view text, char separator,
                                        std::size_t least) {
  std::vector<std::size_t> all;
  for (const char* next = text.begin(); next <= text.end(); ++next) {
    const auto [end, status] = std::from_chars(next, text.end(), all.emplace_back());
    if (status != std::errc{} || (end != text.end() && *end != separator) || all.back() < least ||
        all.back() > INT32_MAX) {
      refuse(option + (": '" + std::string(text) + "' is not valid; see -h"));
    }
    next = end;
  }
  return all;
}

// The exit status is 1 if `body(rank)` returns false, and 2 if it throws on every rank.
template <typename Body>
int run_program(const char* name, int& argc, char**& argv, Body body) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int status = EXIT_SUCCESS;
  try {
    if (!body(rank)) status = EXIT_FAILURE;
  } catch (const std::exception& failure) {
    if (rank == 0) std::fprintf(stderr, "%s: %s\n", name, failure.what());
    status = 2;
  }
  MPI_Finalize();
  return status;
}

}  // namespace hear::bench
