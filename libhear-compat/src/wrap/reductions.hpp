// The six reductions. `form` is nothing, a request, or an info and a request.
#pragma once

#include "collective/blocks.hpp"
#include "reduce/arguments.hpp"
#include "wrap/form.hpp"

namespace hear::shim::wrap {

int run_reduction(const Form& form, const Arguments& arguments);
// For a reduce-scatter: each rank gets its entry of `counts`, or else `arguments.count` elements.
int run_scattered(const Form& form, const Arguments& arguments, const Numbers* counts);

// The blocking form has a shortcut for short vectors.
int allreduce(const Invocation& call, const void* send, void* receive, MPI_Count count,
              MPI_Datatype type, MPI_Op op, MPI_Comm comm);

inline int allreduce(const Invocation& call, const void* send, void* receive, MPI_Count count,
                     MPI_Datatype type, MPI_Op op, MPI_Comm comm, auto first, auto... form) {
  return run_reduction({call, comm, first, form...},
                       {Collective::allreduce, send, receive, count, type, op});
}

inline int reduce(const Invocation& call, const void* send, void* receive, MPI_Count count,
                  MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm, auto... form) {
  return run_reduction({call, comm, form...},
                       {Collective::reduce, send, receive, count, type, op, root});
}

inline int scan(const Invocation& call, const void* send, void* receive, MPI_Count count,
                MPI_Datatype type, MPI_Op op, MPI_Comm comm, auto... form) {
  return run_reduction({call, comm, form...}, {Collective::scan, send, receive, count, type, op});
}

inline int exscan(const Invocation& call, const void* send, void* receive, MPI_Count count,
                  MPI_Datatype type, MPI_Op op, MPI_Comm comm, auto... form) {
  return run_reduction({call, comm, form...}, {Collective::exscan, send, receive, count, type, op});
}

inline int reduce_scatter(const Invocation& call, const void* send, void* receive, Numbers counts,
                          MPI_Datatype type, MPI_Op op, MPI_Comm comm, auto... form) {
  return run_scattered({call, comm, form...},
                       {Collective::reduce_scatter, send, receive, 0, type, op}, &counts);
}

inline int reduce_scatter_block(const Invocation& call, const void* send, void* receive,
                                MPI_Count count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                                auto... form) {
  return run_scattered({call, comm, form...},
                       {Collective::reduce_scatter, send, receive, count, type, op}, nullptr);
}

}  // namespace hear::shim::wrap
