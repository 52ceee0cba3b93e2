// The calls that move data in the clear. Each goes to the library if HEAR_UNPROTECTED lets it.
#include "base/failure.hpp"
#include "runtime/exposure.hpp"

namespace hear::shim {
namespace {

template <typename Handle>
bool has_other_ranks(Handle handle, int (*group_of)(Handle, MPI_Group*)) {
  MPI_Group group = MPI_GROUP_NULL;
  int size = 0;
  if (group_of(handle, &group) != MPI_SUCCESS) return true;
  PMPI_Group_size(group, &size);
  PMPI_Group_free(&group);
  return size != 1;
}

// A window or a file of one rank passes nothing to another, and the library refuses a null handle.
bool shared_comm(MPI_Comm comm) {
  return comm != MPI_COMM_NULL && has_other_ranks(comm, PMPI_Comm_group);
}

bool shared_window(MPI_Win window) {
  return window != MPI_WIN_NULL && has_other_ranks(window, PMPI_Win_get_group);
}

bool shared_file(MPI_File file) {
  return file != MPI_FILE_NULL && has_other_ranks(file, PMPI_File_get_group);
}

void admit(const char* call, Exposure exposure, bool exposes) {
  if (exposes) guarded(call, MPI_COMM_NULL, [&] { expose(call, exposure); });
}

}  // namespace
}  // namespace hear::shim

using namespace hear::shim;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types, names and parameter lists.

#define HEAR_LIST(...) __VA_ARGS__

// `arguments` are the parameters' names, in parentheses.
#define HEAR_EXPOSING(name, exposure, condition, arguments, ...) \
  HEAR_IF_HAS(                                                   \
      name, HEAR_WRAP(name, __VA_ARGS__) {                       \
        admit(#name, Exposure::exposure, condition);             \
        return HEAR_NEXT(P##name) arguments;                     \
      })

// One-sided calls. Making a window counts, as the library then serves its memory to the network
// without authentication.

#define HEAR_WINDOW(name, arguments, ...) \
  HEAR_EXPOSING(MPI_Win_##name, one_sided, shared_comm(comm), arguments, __VA_ARGS__)

#define HEAR_ACCESS(name, arguments, ...)                                                    \
  HEAR_EXPOSING(MPI_##name, one_sided, shared_window(window), (HEAR_LIST arguments, window), \
                __VA_ARGS__, MPI_Win window)

#define HEAR_ACCESSES(name, with_request, arguments, ...)                            \
  HEAR_ACCESS(name, arguments, __VA_ARGS__)                                          \
  HEAR_EXPOSING(MPI_##with_request, one_sided, shared_window(window),                \
                (HEAR_LIST arguments, window, request), __VA_ARGS__, MPI_Win window, \
                MPI_Request* request)

#define HEAR_DATA(Buffer, Count) Buffer *data, Count count, MPI_Datatype type
#define HEAR_TARGET(Count) int rank, MPI_Aint place, Count target_count, MPI_Datatype target_type
#define HEAR_TARGET_NAMES rank, place, target_count, target_type

// Intel MPI's.
#define HEAR_NOTIFYING(name, Buffer, Count)                                   \
  HEAR_EXPOSING(MPIX_##name, one_sided, shared_window(window),                \
                (data, count, type, HEAR_TARGET_NAMES, notification, window), \
                HEAR_DATA(Buffer, Count), HEAR_TARGET(Count), int notification, MPI_Win window)

#define HEAR_ONE_SIDED(large, Count, Unit)                                                         \
  HEAR_WINDOW(create##large, (base, bytes, unit, info, comm, window), void* base, MPI_Aint bytes,  \
              Unit unit, MPI_Info info, MPI_Comm comm, MPI_Win* window)                            \
  HEAR_WINDOW(allocate##large, (bytes, unit, info, comm, base, window), MPI_Aint bytes, Unit unit, \
              MPI_Info info, MPI_Comm comm, void* base, MPI_Win* window)                           \
  HEAR_WINDOW(allocate_shared##large, (bytes, unit, info, comm, base, window), MPI_Aint bytes,     \
              Unit unit, MPI_Info info, MPI_Comm comm, void* base, MPI_Win* window)                \
  HEAR_ACCESSES(Put##large, Rput##large, (data, count, type, HEAR_TARGET_NAMES),                   \
                HEAR_DATA(const void, Count), HEAR_TARGET(Count))                                  \
  HEAR_ACCESSES(Get##large, Rget##large, (data, count, type, HEAR_TARGET_NAMES),                   \
                HEAR_DATA(void, Count), HEAR_TARGET(Count))                                        \
  HEAR_ACCESSES(Accumulate##large, Raccumulate##large, (data, count, type, HEAR_TARGET_NAMES, op), \
                HEAR_DATA(const void, Count), HEAR_TARGET(Count), MPI_Op op)                       \
  HEAR_ACCESSES(Get_accumulate##large, Rget_accumulate##large,                                     \
                (data, count, type, result, result_count, result_type, HEAR_TARGET_NAMES, op),     \
                HEAR_DATA(const void, Count), void* result, Count result_count,                    \
                MPI_Datatype result_type, HEAR_TARGET(Count), MPI_Op op)                           \
  HEAR_NOTIFYING(Put_notify##large, const void, Count)                                             \
  HEAR_NOTIFYING(Get_notify##large, void, Count)

// Collective and ordered I/O may pass data through other ranks. Independent I/O does not, even at
// the shared file pointer, and so has no wrapper.

#define HEAR_FILE(name, arguments, ...)                                              \
  HEAR_EXPOSING(MPI_File_##name, io, shared_file(file), (file, HEAR_LIST arguments), \
                MPI_File file, __VA_ARGS__)

#define HEAR_WHOLE_AND_SPLIT(name, large, arguments, ...)                                \
  HEAR_FILE(name##large, (HEAR_LIST arguments, status), __VA_ARGS__, MPI_Status* status) \
  HEAR_FILE(name##_begin##large, arguments, __VA_ARGS__)

#define HEAR_FILE_FORMS(name, large, arguments, ...)        \
  HEAR_WHOLE_AND_SPLIT(name, large, arguments, __VA_ARGS__) \
  HEAR_FILE(i##name##large, (HEAR_LIST arguments, request), __VA_ARGS__, MPI_Request* request)

#define HEAR_FILES(verb, large, Buffer, Count)                                          \
  HEAR_FILE_FORMS(verb##_all, large, (data, count, type), HEAR_DATA(Buffer, Count))     \
  HEAR_FILE_FORMS(verb##_at_all, large, (offset, data, count, type), MPI_Offset offset, \
                  HEAR_DATA(Buffer, Count))                                             \
  HEAR_WHOLE_AND_SPLIT(verb##_ordered, large, (data, count, type), HEAR_DATA(Buffer, Count))

#define HEAR_PARTITIONED(name, ...) HEAR_EXPOSING(MPI_##name, partitioned, true, __VA_ARGS__)

#define HEAR_PARTITIONED_INIT(name, Buffer)                                                        \
  HEAR_PARTITIONED(name, (data, parts, count, type, peer, tag, comm, info, request), Buffer* data, \
                   int parts, MPI_Count count, MPI_Datatype type, int peer, int tag,               \
                   MPI_Comm comm, MPI_Info info, MPI_Request* request)

// Commands, arguments and names go to the launcher in the clear, and the new communicator has no
// keys for messages.
#define HEAR_SPAWN(name, ...) HEAR_EXPOSING(MPI_##name, spawn, true, __VA_ARGS__)

// NOLINTEND(bugprone-macro-parentheses)

HEAR_ONE_SIDED(, int, int)
HEAR_WINDOW(create_dynamic, (info, comm, window), MPI_Info info, MPI_Comm comm, MPI_Win* window)
HEAR_ACCESS(Fetch_and_op, (data, result, type, rank, place, op), const void* data, void* result,
            MPI_Datatype type, int rank, MPI_Aint place, MPI_Op op)
HEAR_ACCESS(Compare_and_swap, (data, expected, result, type, rank, place), const void* data,
            const void* expected, void* result, MPI_Datatype type, int rank, MPI_Aint place)

HEAR_FILES(read, , void, int)
HEAR_FILES(write, , const void, int)

HEAR_SPAWN(Comm_spawn, (command, words, ranks, info, root, comm, child, errors),
           const char* command, char* words[], int ranks, MPI_Info info, int root, MPI_Comm comm,
           MPI_Comm* child, int errors[])
HEAR_SPAWN(Comm_spawn_multiple, (count, commands, words, ranks, infos, root, comm, child, errors),
           int count, char* commands[], char** words[], const int ranks[], const MPI_Info infos[],
           int root, MPI_Comm comm, MPI_Comm* child, int errors[])
HEAR_SPAWN(Comm_accept, (port, info, root, comm, child), const char* port, MPI_Info info, int root,
           MPI_Comm comm, MPI_Comm* child)
HEAR_SPAWN(Comm_connect, (port, info, root, comm, child), const char* port, MPI_Info info, int root,
           MPI_Comm comm, MPI_Comm* child)
HEAR_SPAWN(Comm_join, (socket, child), int socket, MPI_Comm* child)
HEAR_SPAWN(Publish_name, (service, info, port), const char* service, MPI_Info info,
           const char* port)
HEAR_SPAWN(Unpublish_name, (service, info, port), const char* service, MPI_Info info,
           const char* port)
HEAR_SPAWN(Lookup_name, (service, info, port), const char* service, MPI_Info info, char* port)

HEAR_EXPOSING(MPIX_Comm_agree, spawn, true, (comm, flag), MPI_Comm comm, int* flag)
HEAR_EXPOSING(MPIX_Comm_iagree, spawn, true, (comm, flag, request), MPI_Comm comm, int* flag,
              MPI_Request* request)

HEAR_ONE_SIDED(_c, MPI_Count, MPI_Aint)
HEAR_FILES(read, _c, void, MPI_Count)
HEAR_FILES(write, _c, const void, MPI_Count)

HEAR_PARTITIONED_INIT(Psend_init, const void)
HEAR_PARTITIONED_INIT(Precv_init, void)
HEAR_PARTITIONED(Pready, (part, request), int part, MPI_Request request)
HEAR_PARTITIONED(Pready_range, (first, last, request), int first, int last, MPI_Request request)
HEAR_PARTITIONED(Pready_list, (count, parts, request), int count,
                 decltype(array_parameter_of(&PMPI_Pready_list)) parts, MPI_Request request)
