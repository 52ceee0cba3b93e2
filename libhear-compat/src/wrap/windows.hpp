// Making, asking about and freeing windows.
#pragma once

#include "base/invocation.hpp"

namespace hear::shim::wrap {

int win_create(const Invocation& call, void* base, MPI_Aint bytes, MPI_Aint unit_bytes,
               MPI_Info info, MPI_Comm comm, MPI_Win* handle);
int win_allocate(const Invocation& call, MPI_Aint bytes, MPI_Aint unit_bytes, MPI_Info info,
                 MPI_Comm comm, void* base, MPI_Win* handle);
int win_allocate_shared(const Invocation& call, MPI_Aint bytes, MPI_Aint unit_bytes, MPI_Info info,
                        MPI_Comm comm, void* base, MPI_Win* handle);
int win_create_dynamic(const Invocation& call, MPI_Info info, MPI_Comm comm, MPI_Win* handle);
int win_attach(const Invocation& call, MPI_Win handle, void* base, MPI_Aint bytes);
int win_detach(const Invocation& call, MPI_Win handle, const void* base);
int win_free(const Invocation& call, MPI_Win* handle);

int win_get_attr(const Invocation& call, MPI_Win handle, int key, void* value, int* found);
int win_get_group(const Invocation& call, MPI_Win handle, MPI_Group* group);
int win_shared_query(const Invocation& call, MPI_Win handle, int rank, MPI_Aint* bytes,
                     int* unit_bytes, void* base);
int win_shared_query(const Invocation& call, MPI_Win handle, int rank, MPI_Aint* bytes,
                     MPI_Aint* unit_bytes, void* base);

}  // namespace hear::shim::wrap
