// Barriers carry no data. They go through the shim's messages so that a rank which waits in one
// moves its pending work on, and runs the program's own reduction operations.
#pragma once

#include "base/invocation.hpp"

namespace hear::shim::wrap {

int barrier(const Invocation& call, MPI_Comm comm);
int ibarrier(const Invocation& call, MPI_Comm comm, MPI_Request* request);
int barrier_init(const Invocation& call, MPI_Comm comm, MPI_Info info, MPI_Request* request);

// The agreements of fault-tolerant programs, among ranks of which none has failed.
int comm_agree(const Invocation& call, MPI_Comm comm, int* flag);
int comm_iagree(const Invocation& call, MPI_Comm comm, int* flag, MPI_Request* request);

}  // namespace hear::shim::wrap
