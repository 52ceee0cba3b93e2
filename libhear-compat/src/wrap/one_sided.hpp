// Accesses to windows, and their synchronisation.
#pragma once

#include "base/invocation.hpp"

namespace hear::shim::wrap {

int put(const Invocation& call, const void* data, MPI_Count count, MPI_Datatype type, int rank,
        MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Win handle);
int get(const Invocation& call, void* result, MPI_Count count, MPI_Datatype type, int rank,
        MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Win handle);
int accumulate(const Invocation& call, const void* data, MPI_Count count, MPI_Datatype type,
               int rank, MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
               MPI_Op op, MPI_Win handle);
int get_accumulate(const Invocation& call, const void* data, MPI_Count count, MPI_Datatype type,
                   void* result, MPI_Count result_count, MPI_Datatype result_type, int rank,
                   MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                   MPI_Op op, MPI_Win handle);
int fetch_and_op(const Invocation& call, const void* data, void* result, MPI_Datatype type,
                 int rank, MPI_Aint displacement, MPI_Op op, MPI_Win handle);
int compare_and_swap(const Invocation& call, const void* data, const void* expected, void* result,
                     MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Win handle);

int rput(const Invocation& call, const void* data, MPI_Count count, MPI_Datatype type, int rank,
         MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Win handle,
         MPI_Request* request);
int rget(const Invocation& call, void* result, MPI_Count count, MPI_Datatype type, int rank,
         MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Win handle,
         MPI_Request* request);
int raccumulate(const Invocation& call, const void* data, MPI_Count count, MPI_Datatype type,
                int rank, MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                MPI_Op op, MPI_Win handle, MPI_Request* request);
int rget_accumulate(const Invocation& call, const void* data, MPI_Count count, MPI_Datatype type,
                    void* result, MPI_Count result_count, MPI_Datatype result_type, int rank,
                    MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                    MPI_Op op, MPI_Win handle, MPI_Request* request);

int win_fence(const Invocation& call, int assertions, MPI_Win handle);
int win_post(const Invocation& call, MPI_Group group, int assertions, MPI_Win handle);
int win_start(const Invocation& call, MPI_Group group, int assertions, MPI_Win handle);
int win_complete(const Invocation& call, MPI_Win handle);
int win_wait(const Invocation& call, MPI_Win handle);
int win_test(const Invocation& call, MPI_Win handle, int* has_ended);
int win_lock(const Invocation& call, int lock_type, int rank, int assertions, MPI_Win handle);
int win_unlock(const Invocation& call, int rank, MPI_Win handle);
int win_lock_all(const Invocation& call, int assertions, MPI_Win handle);
int win_unlock_all(const Invocation& call, MPI_Win handle);
int win_flush(const Invocation& call, int rank, MPI_Win handle);
int win_flush_local(const Invocation& call, int rank, MPI_Win handle);
int win_flush_all(const Invocation& call, MPI_Win handle);
int win_flush_local_all(const Invocation& call, MPI_Win handle);
int win_sync(const Invocation& call, MPI_Win handle);

}  // namespace hear::shim::wrap
