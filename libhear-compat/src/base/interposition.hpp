// Keeps the shim between the program and the MPI library, however the program finds a function.
//
// Preloading alone covers only the functions that the shim defines, and only lookups that start at
// the top of the search order. So the shim compares the running library's exports with the function
// table, and changes them in this process's memory:
//
// - a function that the shim wraps leads to the shim, also for dlsym on the library's handle and
//   for a plug-in loaded with RTLD_DEEPBIND;
// - a function that the table clears is left alone;
// - any other leads to a trap, which stops the job. So does a second MPI library.
//
// A PMPI tool that the shim would hide from the program is put in front of it in the same way.
#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

namespace hear::shim {

// The loader's own dlsym, once the shim's has looked it up.
using Dlsym = void* (*)(void*, const char*) noexcept;
inline constinit std::atomic<Dlsym> loader_dlsym = nullptr;

// Redirects the MPI functions of the objects loaded since the last call, as described above. Ends
// the process if it cannot.
void guard_loaded_objects();

// The function that the shim's wrapper of this name stands in front of, or null.
void* function_beneath_shim(std::string_view name);

// A library that is loaded behind the shim and defines PMPI functions stands between it and the MPI
// library, and sees ciphertext. If `caller` lies in one, this is the function beneath that library.
// Otherwise it is null.
void* function_beneath_caller(const void* caller, std::string_view name);

// The running library's functions that are trapped only because this build does not know them.
std::vector<std::string> uncovered_functions();

}  // namespace hear::shim
