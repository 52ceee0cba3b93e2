// Runs a collective to its end in any of its forms.
#pragma once

#include "harness.hpp"
#include "trial.hpp"

// Returns the first error of the calls that it takes. It needs a variable `form`.
#define RUN(name, immediate, ...) \
  harness::run_in_form(form, MPI_##name, MPI_##immediate, PERSISTENT(name), __VA_ARGS__)

namespace harness {

int run_in_form(Form form, auto* blocking, auto* nonblocking, auto* persistent, auto... arguments) {
  if (form == Form::blocking) return blocking(arguments...);
  MPI_Request request = MPI_REQUEST_NULL;
  const int refusal = form == Form::nonblocking ? nonblocking(arguments..., &request)
                                                : persistent(arguments..., MPI_INFO_NULL, &request);
  if (refusal != MPI_SUCCESS) return refusal;
  if (form == Form::persistent) MPI_Start(&request);
  const int error = MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
  return error;
}

inline std::string name_of(Form form) {
  return form == Form::blocking      ? "blocking"
         : form == Form::nonblocking ? "nonblocking"
                                     : "persistent";
}

}  // namespace harness
