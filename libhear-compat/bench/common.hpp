// What the MPI benchmarks share.
#pragma once

#include <dlfcn.h>
#include <getopt.h>
#include <mpi.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hear/error.hpp"

// The library's own function, which only the shim can still find once it is loaded.
#define HEAR_NATIVE(name)                                                                    \
  ([] {                                                                                      \
    static auto* const kNative =                                                             \
        reinterpret_cast<decltype(&PMPI_##name)>(hear::bench::native_symbol("PMPI_" #name)); \
    return kNative;                                                                          \
  }())

namespace hear::bench {

inline void* native_symbol(const char* name) {
  auto* const in_library =
      reinterpret_cast<void* (*)(const char*)>(dlsym(RTLD_DEFAULT, "hear_shim_library_function"));
  return in_library != nullptr ? in_library(name) : dlsym(RTLD_DEFAULT, name);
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

// The least and the largest size of `-m [MIN:]MAX`. A bound that is given is named in a refusal.
inline std::pair<std::size_t, std::size_t> size_range(std::string_view text,
                                                      std::size_t default_least,
                                                      std::size_t most = SIZE_MAX) {
  const auto sizes = numbers("-m", text, ':', 1);
  if (sizes.size() > 2 || sizes.front() > sizes.back() || sizes.back() > most) {
    refuse("-m: it takes MAX or MIN:MAX" +
           (most < SIZE_MAX ? ", up to " + std::to_string(most) : ""));
  }
  return {sizes.size() == 2 ? sizes[0] : std::min(default_least, sizes[0]), sizes.back()};
}

// The next option's letter, or -1 after the last. It refuses anything else on the command line.
inline int next_option(int argc, char** argv, const char* letters, const option* long_options) {
  opterr = 0;
  const int letter = getopt_long(argc, argv, letters, long_options, nullptr);
  if (letter == '?')
    refuse(std::string(argv[optind - 1]) + ": unknown, or missing its value; see -h");
  if (letter == -1 && optind < argc) refuse(std::string(argv[optind]) + ": unexpected; see -h");
  return letter;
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
