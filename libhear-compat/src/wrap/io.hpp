// Collective and ordered I/O, and the calls that it needs to see. Independent I/O, at the shared
// file pointer too, passes no data between ranks, and so has no handler.
#pragma once

#include "base/invocation.hpp"

namespace hear::shim::wrap {

int file_open(const Invocation& call, MPI_Comm comm, const char* name, int access_mode, MPI_Info,
              MPI_File* handle);
int file_close(const Invocation& call, MPI_File* handle);
int file_sync(const Invocation& call, MPI_File handle);
int file_set_view(const Invocation& call, MPI_File handle, MPI_Offset displacement,
                  MPI_Datatype etype, MPI_Datatype filetype, const char* representation, MPI_Info);

int file_read_all(const Invocation& call, MPI_File handle, void* buffer, MPI_Count count,
                  MPI_Datatype type, MPI_Status* status);
int file_iread_all(const Invocation& call, MPI_File handle, void* buffer, MPI_Count count,
                   MPI_Datatype type, MPI_Request* request);
int file_read_all_begin(const Invocation& call, MPI_File handle, void* buffer, MPI_Count count,
                        MPI_Datatype type);
int file_read_all_end(const Invocation& call, MPI_File handle, void*, MPI_Status* status);
int file_read_at_all(const Invocation& call, MPI_File handle, MPI_Offset offset, void* buffer,
                     MPI_Count count, MPI_Datatype type, MPI_Status* status);
int file_iread_at_all(const Invocation& call, MPI_File handle, MPI_Offset offset, void* buffer,
                      MPI_Count count, MPI_Datatype type, MPI_Request* request);
int file_read_at_all_begin(const Invocation& call, MPI_File handle, MPI_Offset offset, void* buffer,
                           MPI_Count count, MPI_Datatype type);
int file_read_at_all_end(const Invocation& call, MPI_File handle, void*, MPI_Status* status);
int file_read_ordered(const Invocation& call, MPI_File handle, void* buffer, MPI_Count count,
                      MPI_Datatype type, MPI_Status* status);
int file_read_ordered_begin(const Invocation& call, MPI_File handle, void* buffer, MPI_Count count,
                            MPI_Datatype type);
int file_read_ordered_end(const Invocation& call, MPI_File handle, void*, MPI_Status* status);

int file_write_all(const Invocation& call, MPI_File handle, const void* buffer, MPI_Count count,
                   MPI_Datatype type, MPI_Status* status);
int file_iwrite_all(const Invocation& call, MPI_File handle, const void* buffer, MPI_Count count,
                    MPI_Datatype type, MPI_Request* request);
int file_write_all_begin(const Invocation& call, MPI_File handle, const void* buffer,
                         MPI_Count count, MPI_Datatype type);
int file_write_all_end(const Invocation& call, MPI_File handle, const void*, MPI_Status* status);
int file_write_at_all(const Invocation& call, MPI_File handle, MPI_Offset offset,
                      const void* buffer, MPI_Count count, MPI_Datatype type, MPI_Status* status);
int file_iwrite_at_all(const Invocation& call, MPI_File handle, MPI_Offset offset,
                       const void* buffer, MPI_Count count, MPI_Datatype type,
                       MPI_Request* request);
int file_write_at_all_begin(const Invocation& call, MPI_File handle, MPI_Offset offset,
                            const void* buffer, MPI_Count count, MPI_Datatype type);
int file_write_at_all_end(const Invocation& call, MPI_File handle, const void*, MPI_Status* status);
int file_write_ordered(const Invocation& call, MPI_File handle, const void* buffer, MPI_Count count,
                       MPI_Datatype type, MPI_Status* status);
int file_write_ordered_begin(const Invocation& call, MPI_File handle, const void* buffer,
                             MPI_Count count, MPI_Datatype type);
int file_write_ordered_end(const Invocation& call, MPI_File handle, const void*,
                           MPI_Status* status);

}  // namespace hear::shim::wrap
