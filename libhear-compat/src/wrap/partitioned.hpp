// Partitioned communication.
#pragma once

#include "base/invocation.hpp"

namespace hear::shim::wrap {

int psend_init(const Invocation& call, const void* buffer, int partitions, MPI_Count count,
               MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Info, MPI_Request* request);
int precv_init(const Invocation& call, void* buffer, int partitions, MPI_Count count,
               MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Info, MPI_Request* request);
int pready(const Invocation& call, int partition, MPI_Request handle);
int pready_range(const Invocation& call, int first, int last, MPI_Request handle);
int pready_list(const Invocation& call, int count, const int* partitions, MPI_Request handle);
int parrived(const Invocation& call, MPI_Request handle, int partition, int* flag);

}  // namespace hear::shim::wrap
