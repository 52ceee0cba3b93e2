// The rows of functions.txt, which the build compiles into the shim.
#pragma once

#include <string_view>

namespace hear::shim {

struct FunctionRow {
  std::string_view name;
  std::string_view state;
  std::string_view function_class;

  // Whether a call may go straight to the library.
  bool is_cleared() const { return state == "no-data" || state == "storage"; }
};

// Null if the table lacks the function. `name` begins with MPI, not PMPI.
const FunctionRow* find_function(std::string_view name);

}  // namespace hear::shim
