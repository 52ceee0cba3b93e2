// The start and the end of MPI and of sessions.
#pragma once

#include "base/invocation.hpp"

namespace hear::shim::wrap {

int init_thread(const Invocation& call, int* argc, char*** argv, int required, int* provided);
inline int init(const Invocation& call, int* argc, char*** argv) {
  int provided = 0;
  return init_thread(call, argc, argv, MPI_THREAD_SINGLE, &provided);
}
int finalize(const Invocation& call);

#if HEAR_HAS_MPI_Session_init
int session_init(const Invocation& call, MPI_Info info, MPI_Errhandler handler,
                 MPI_Session* handle);
int session_finalize(const Invocation& call, MPI_Session* handle);
#endif

}  // namespace hear::shim::wrap
