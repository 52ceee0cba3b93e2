// Reaching the MPI function that the shim stands in front of.
//
// Code that calls a function which some libraries lack is under its HEAR_HAS_name, which the build
// detects.
#pragma once

#include <detected_mpi.h>

namespace hear::shim {

#if defined(OPEN_MPI)
inline constexpr bool kIsOpenMpi = true;
#else
inline constexpr bool kIsOpenMpi = false;
#endif

// The least MPI_TAG_UB that the standard allows.
inline constexpr int kLargestTagEverywhere = 32767;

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
