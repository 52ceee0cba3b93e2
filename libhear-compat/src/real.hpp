// Standing in for an MPI function, and reaching the one behind.
//
// Fortran bindings call the PMPI names, so the shim defines those and makes the MPI names aliases.
#pragma once

#include <mpi.h>

namespace hear::shim {

// Ends the process if the symbol is missing, or belongs to another MPI than the shim was built for.
void* next_symbol(const char* name);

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
