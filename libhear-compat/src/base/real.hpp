// Standing in for an MPI function, and reaching the one behind.
//
// Fortran bindings call the PMPI names, so the shim defines those and makes the MPI names aliases.
// A function that some libraries lack is wrapped under its HEAR_HAS_name, which the build detects.
#pragma once

#include <detected_mpi.h>

namespace hear::shim {

// What the standard asks of every library.
inline constexpr int kLargestTagEverywhere = 32767;

// Ends the process if the symbol is missing, or belongs to another MPI than the shim was built for.
void* next_symbol(const char* name);

// For use in decltype: the type of a function's array, which libraries declare with or without
// const.
template <typename Array, typename... Rest>
Array array_parameter_of(int (*)(int count, Array array, Rest...));

}  // namespace hear::shim

#define HEAR_NEXT(symbol)                                                        \
  ([] {                                                                          \
    static auto* const kReal =                                                   \
        reinterpret_cast<decltype(&(symbol))>(hear::shim::next_symbol(#symbol)); \
    return kReal;                                                                \
  }())

#define HEAR_REAL(name) HEAR_NEXT(PMPI_##name)

// HEAR_WRAP(MPI_Wait, MPI_Request* request, MPI_Status* status) { ... }
#define HEAR_WRAP(name, ...)                                                              \
  extern "C" [[gnu::visibility("default"), gnu::alias("P" #name)]] int name(__VA_ARGS__); \
  extern "C" [[gnu::visibility("default")]] int P##name(__VA_ARGS__)

// `#if HEAR_HAS_name`, for use inside a macro: keeps the code only if the library has the function.
#define HEAR_IF_HAS(name, ...) HEAR_KEEP_IF(HEAR_HAS_##name)(__VA_ARGS__)
#define HEAR_KEEP_IF(flag) HEAR_KEEP_IF_EXPANDED(flag)
#define HEAR_KEEP_IF_EXPANDED(flag) HEAR_KEEP_IF_##flag
#define HEAR_KEEP_IF_0(...)
#define HEAR_KEEP_IF_1(...) __VA_ARGS__
