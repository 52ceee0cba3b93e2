// Starting, completing and freeing requests, the library's and the shim's alike.
#pragma once

#include "base/invocation.hpp"

namespace hear::shim::wrap {

int start(const Invocation& call, MPI_Request* handle);
int startall(const Invocation& call, int count, MPI_Request* handles);
int request_free(const Invocation& call, MPI_Request* handle);
int cancel(const Invocation& call, MPI_Request* handle);

int wait(const Invocation& call, MPI_Request* handle, MPI_Status* status);
int waitall(const Invocation& call, int count, MPI_Request* handles, MPI_Status* statuses);
int waitany(const Invocation& call, int count, MPI_Request* handles, int* index,
            MPI_Status* status);
int waitsome(const Invocation& call, int count, MPI_Request* handles, int* done, int* indices,
             MPI_Status* statuses);

int test(const Invocation& call, MPI_Request* handle, int* done, MPI_Status* status);
int testall(const Invocation& call, int count, MPI_Request* handles, int* done,
            MPI_Status* statuses);
int testany(const Invocation& call, int count, MPI_Request* handles, int* index, int* done,
            MPI_Status* status);
int testsome(const Invocation& call, int count, MPI_Request* handles, int* done, int* indices,
             MPI_Status* statuses);

int request_is_complete(const Invocation& call, MPI_Request handle);
int request_get_status(const Invocation& call, MPI_Request handle, int* done, MPI_Status* status);
int request_get_status_all(const Invocation& call, int count, const MPI_Request* handles, int* done,
                           MPI_Status* statuses);
int request_get_status_any(const Invocation& call, int count, const MPI_Request* handles,
                           int* index, int* done, MPI_Status* status);
int request_get_status_some(const Invocation& call, int count, const MPI_Request* handles,
                            int* done, int* indices, MPI_Status* statuses);

}  // namespace hear::shim::wrap
