// What a generated wrapper hands to its handler in wrap/, before the program's own arguments.
//
// Fortran bindings call the PMPI names, so a wrapper defines that name, with the MPI name as an
// alias. cmake/HearWrappers.cmake says which handler a function has.
#pragma once

#include <cstddef>
#include <tuple>

#include "base/real.hpp"

namespace hear::shim {

// One call of an MPI function by the program. It lasts until the handler returns.
class Invocation {
 public:
  template <typename Library>
  Invocation(const char* function, const Library& library)
      : name(function),
        library_(&library),
        run_([](const void* erased) { return (*static_cast<const Library*>(erased))(); }) {}

  // Calls the library's function with the program's arguments, and returns its result.
  int forward() const { return run_(library_); }

  const char* const name;

 private:
  const void* library_;
  int (*run_)(const void*);
};

template <typename... Parameters>
std::tuple<Parameters...> parameters_of(int (*)(Parameters...));

template <typename Function, std::size_t Index>
using Parameter =
    std::tuple_element_t<Index, decltype(parameters_of(static_cast<Function*>(nullptr)))>;

}  // namespace hear::shim
