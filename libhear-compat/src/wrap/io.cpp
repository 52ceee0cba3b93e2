#include "wrap/io.hpp"

#include <utility>

#include "io/access.hpp"
#include "message/messages.hpp"
#include "runtime/exposure.hpp"
#include "runtime/requests.hpp"
#include "wrap/guards.hpp"

namespace hear::shim::wrap {
namespace {

using FilePtr = std::shared_ptr<File>;

// The library refuses a handle that is not valid. A file of one rank passes nothing to another.
int forward_unknown(const Invocation& call, MPI_File handle) {
  if (handle == MPI_FILE_NULL) return call.forward();
  MPI_Group group = MPI_GROUP_NULL;
  int ranks = 0;
  if (const int error = PMPI_File_get_group(handle, &group); error != MPI_SUCCESS) return error;
  PMPI_Group_size(group, &ranks);
  PMPI_Group_free(&group);
  if (ranks != 1) guarded(call.name, MPI_COMM_NULL, [&] { expose(call.name); });
  return call.forward();
}

int with_file(const Invocation& call, MPI_File handle, const auto& body) {
  const FilePtr file = find_file(handle);
  if (!file) return forward_unknown(call, handle);
  record::if_on(record::note_unrecordable);
  return guarded(call.name, *file, [&] { body(file); });
}

// On MPICH, a null status is not an ignored one, but its file functions pass over it.
void report(const Outcome& outcome, MPI_Status* status) {
  if (status != nullptr) outcome.write_to(status);
}

int blocking(const Invocation& call, MPI_File handle, const Access& access, MPI_Status* status) {
  return with_file(call, handle, [&](const FilePtr& file) {
    report(access_collectively(call.name, file, access), status);
  });
}

int nonblocking(const Invocation& call, MPI_File handle, const Access& access,
                MPI_Request* request) {
  return with_file(call, handle, [&](const FilePtr& file) {
    MPI_Request& made = output(request);
    made = make_request(file, start_access(call.name, file, access));
  });
}

// The standard lets the first half of a split collective do all the work.
int begin_split(const Invocation& call, MPI_File handle, const Access& access) {
#if defined(OPEN_MPI)
  constexpr int kSecondSplit = MPI_ERR_REQUEST;
#else
  constexpr int kSecondSplit = MPI_ERR_IO;
#endif
  return with_file(call, handle, [&](const FilePtr& file) {
    if (file->split) throw Refusal{kSecondSplit};
    file->split = access_collectively(call.name, file, access);
  });
}

// If no split collective has begun, the call goes to the library, which knows of none either and
// reports that in its own way.
int end_split(const Invocation& call, MPI_File handle, MPI_Status* status) {
  const FilePtr file = find_file(handle);
  if (!file || !file->split) return call.forward();
  report(*std::exchange(file->split, std::nullopt), status);
  return MPI_SUCCESS;
}

void wait_for_accesses(const File& file) {
  send_held_messages();
  progress_until([&] { return file.pending == 0; });
}

}  // namespace

int file_open(const Invocation& call, MPI_Comm comm, const char* name, int access_mode, MPI_Info,
              MPI_File* handle) {
  const std::shared_ptr<Context> parent = find_context(comm);
  if (!parent) return call.forward();
  parent->call_order.wait_until_idle();
  if (parent->keyed_late || parent->geometry.is_inter() || parent->geometry.local.size == 1) {
    return call.forward();
  }
  int result = MPI_SUCCESS;
  const int failure = guarded(call.name, comm, [&] {
    const std::shared_ptr<Context> context = make_duplicate(*parent);
    result = call.forward();
    if (result != MPI_SUCCESS) return;
    const auto file = std::make_shared<File>(*handle, context, name, access_mode);
    remember_file(file);
    // No rank may give the name to another file before all have noted which one this is.
    const int error = barrier(context, context->next_operation()).get();
    if (error != MPI_SUCCESS) result = file->raise(call.name, Refusal{error});
  });
  return first_error(failure, result);
}

int file_close(const Invocation& call, MPI_File* handle) {
  const FilePtr file = handle != nullptr ? find_file(*handle) : nullptr;
  if (!file) return call.forward();
  wait_for_accesses(*file);
  int error = file->descriptor.close();
  if (error != MPI_SUCCESS) error = file->raise(call.name, Refusal{error});
  // Another thread may be given the handle as soon as the library has closed it.
  forget_file(*file);
  const int result = call.forward();
  file->is_closed = true;
  return first_error(result, error);
}

int file_sync(const Invocation& call, MPI_File handle) {
  const FilePtr file = find_file(handle);
  if (!file) return call.forward();
  send_held_messages();
  const int error = file->descriptor.sync();
  const int result = call.forward();
  return result != MPI_SUCCESS || error == MPI_SUCCESS ? result
                                                       : file->raise(call.name, Refusal{error});
}

int file_set_view(const Invocation& call, MPI_File handle, MPI_Offset displacement,
                  MPI_Datatype etype, MPI_Datatype filetype, const char* representation, MPI_Info) {
  const FilePtr file = find_file(handle);
  if (!file) return call.forward();
  send_held_messages();
  if (const int error = call.forward(); error != MPI_SUCCESS) return error;
  return guarded(call.name, *file,
                 [&] { file->note_view(displacement, etype, filetype, representation); });
}

int file_read_all(const Invocation& call, MPI_File handle, void* buffer, MPI_Count count,
                  MPI_Datatype type, MPI_Status* status) {
  return blocking(call, handle, {Verb::read, Pointer::individual, 0, buffer, count, type}, status);
}

int file_iread_all(const Invocation& call, MPI_File handle, void* buffer, MPI_Count count,
                   MPI_Datatype type, MPI_Request* request) {
  return nonblocking(call, handle, {Verb::read, Pointer::individual, 0, buffer, count, type},
                     request);
}

int file_read_all_begin(const Invocation& call, MPI_File handle, void* buffer, MPI_Count count,
                        MPI_Datatype type) {
  return begin_split(call, handle, {Verb::read, Pointer::individual, 0, buffer, count, type});
}

int file_read_all_end(const Invocation& call, MPI_File handle, void*, MPI_Status* status) {
  return end_split(call, handle, status);
}

int file_read_at_all(const Invocation& call, MPI_File handle, MPI_Offset offset, void* buffer,
                     MPI_Count count, MPI_Datatype type, MPI_Status* status) {
  return blocking(call, handle, {Verb::read, Pointer::explicit_offset, offset, buffer, count, type},
                  status);
}

int file_iread_at_all(const Invocation& call, MPI_File handle, MPI_Offset offset, void* buffer,
                      MPI_Count count, MPI_Datatype type, MPI_Request* request) {
  return nonblocking(call, handle,
                     {Verb::read, Pointer::explicit_offset, offset, buffer, count, type}, request);
}

int file_read_at_all_begin(const Invocation& call, MPI_File handle, MPI_Offset offset, void* buffer,
                           MPI_Count count, MPI_Datatype type) {
  return begin_split(call, handle,
                     {Verb::read, Pointer::explicit_offset, offset, buffer, count, type});
}

int file_read_at_all_end(const Invocation& call, MPI_File handle, void*, MPI_Status* status) {
  return end_split(call, handle, status);
}

int file_read_ordered(const Invocation& call, MPI_File handle, void* buffer, MPI_Count count,
                      MPI_Datatype type, MPI_Status* status) {
  return blocking(call, handle, {Verb::read, Pointer::shared, 0, buffer, count, type}, status);
}

int file_read_ordered_begin(const Invocation& call, MPI_File handle, void* buffer, MPI_Count count,
                            MPI_Datatype type) {
  return begin_split(call, handle, {Verb::read, Pointer::shared, 0, buffer, count, type});
}

int file_read_ordered_end(const Invocation& call, MPI_File handle, void*, MPI_Status* status) {
  return end_split(call, handle, status);
}

int file_write_all(const Invocation& call, MPI_File handle, const void* buffer, MPI_Count count,
                   MPI_Datatype type, MPI_Status* status) {
  return blocking(call, handle, {Verb::write, Pointer::individual, 0, buffer, count, type}, status);
}

int file_iwrite_all(const Invocation& call, MPI_File handle, const void* buffer, MPI_Count count,
                    MPI_Datatype type, MPI_Request* request) {
  return nonblocking(call, handle, {Verb::write, Pointer::individual, 0, buffer, count, type},
                     request);
}

int file_write_all_begin(const Invocation& call, MPI_File handle, const void* buffer,
                         MPI_Count count, MPI_Datatype type) {
  return begin_split(call, handle, {Verb::write, Pointer::individual, 0, buffer, count, type});
}

int file_write_all_end(const Invocation& call, MPI_File handle, const void*, MPI_Status* status) {
  return end_split(call, handle, status);
}

int file_write_at_all(const Invocation& call, MPI_File handle, MPI_Offset offset,
                      const void* buffer, MPI_Count count, MPI_Datatype type, MPI_Status* status) {
  return blocking(call, handle,
                  {Verb::write, Pointer::explicit_offset, offset, buffer, count, type}, status);
}

int file_iwrite_at_all(const Invocation& call, MPI_File handle, MPI_Offset offset,
                       const void* buffer, MPI_Count count, MPI_Datatype type,
                       MPI_Request* request) {
  return nonblocking(call, handle,
                     {Verb::write, Pointer::explicit_offset, offset, buffer, count, type}, request);
}

int file_write_at_all_begin(const Invocation& call, MPI_File handle, MPI_Offset offset,
                            const void* buffer, MPI_Count count, MPI_Datatype type) {
  return begin_split(call, handle,
                     {Verb::write, Pointer::explicit_offset, offset, buffer, count, type});
}

int file_write_at_all_end(const Invocation& call, MPI_File handle, const void*,
                          MPI_Status* status) {
  return end_split(call, handle, status);
}

int file_write_ordered(const Invocation& call, MPI_File handle, const void* buffer, MPI_Count count,
                       MPI_Datatype type, MPI_Status* status) {
  return blocking(call, handle, {Verb::write, Pointer::shared, 0, buffer, count, type}, status);
}

int file_write_ordered_begin(const Invocation& call, MPI_File handle, const void* buffer,
                             MPI_Count count, MPI_Datatype type) {
  return begin_split(call, handle, {Verb::write, Pointer::shared, 0, buffer, count, type});
}

int file_write_ordered_end(const Invocation& call, MPI_File handle, const void*,
                           MPI_Status* status) {
  return end_split(call, handle, status);
}

}  // namespace hear::shim::wrap
