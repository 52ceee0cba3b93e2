// Opening and closing sessions, and the calls that make one group from another.
#include <atomic>
#include <mutex>
#include <unordered_map>

#include "base/failure.hpp"
#include "base/options.hpp"
#include "runtime/finalize.hpp"
#include "runtime/registry.hpp"
#include "runtime/sessions.hpp"

namespace hear::shim {
namespace {

struct Origins {
  std::atomic<bool> any_session = false;
  std::mutex mutex;
  // An entry outlives its group, and is replaced when the library uses the handle again.
  std::unordered_map<MPI_Group, std::shared_ptr<Session>> of_group;
#if HEAR_HAS_MPI_Session_init
  std::unordered_map<MPI_Session, std::shared_ptr<Session>> of_handle;
#endif
};

Origins& origins() {
  static Origins& kOrigins = *new Origins;
  return kOrigins;
}

// Takes what the library returned for the call that made `group`. `origin()` is its session.
template <typename Origin>
int made(int result, const MPI_Group* group, const Origin& origin) {
  if (result != MPI_SUCCESS || !origins().any_session || *group == MPI_GROUP_EMPTY) return result;
  std::shared_ptr<Session> session = origin();
  const std::lock_guard lock(origins().mutex);
  origins().of_group[*group] = std::move(session);
  return result;
}

std::shared_ptr<Session> session_of_comm(MPI_Comm comm) {
  const std::shared_ptr<Context> context = find_context(comm);
  return context ? context->session : nullptr;
}

}  // namespace

std::shared_ptr<Session> session_of(MPI_Group group) {
  std::unique_lock lock(origins().mutex);
  const auto found = origins().of_group.find(group);
  if (found != origins().of_group.end() && found->second) return found->second;
  lock.unlock();
  return default_session();
}

}  // namespace hear::shim

using namespace hear::shim;

// `arguments` are in parentheses, and name the result `group`.
#define HEAR_GROUP(name, origin, arguments, ...)                           \
  HEAR_WRAP(MPI_##name, __VA_ARGS__, MPI_Group* group) {                   \
    return made(HEAR_REAL(name) arguments, group, [&] { return origin; }); \
  }

#define HEAR_SUBGROUP(name, Ranks)                                                              \
  HEAR_GROUP(name, session_of(whole), (whole, count, ranks, group), MPI_Group whole, int count, \
             Ranks)

#define HEAR_COMBINED_GROUP(name)                                                                 \
  HEAR_GROUP(name, session_of(first != MPI_GROUP_EMPTY ? first : second), (first, second, group), \
             MPI_Group first, MPI_Group second)

HEAR_GROUP(Comm_group, session_of_comm(comm), (comm, group), MPI_Comm comm)
HEAR_GROUP(Comm_remote_group, session_of_comm(comm), (comm, group), MPI_Comm comm)
HEAR_SUBGROUP(Group_incl, const int ranks[])
HEAR_SUBGROUP(Group_excl, const int ranks[])
HEAR_SUBGROUP(Group_range_incl, int ranks[][3])
HEAR_SUBGROUP(Group_range_excl, int ranks[][3])
HEAR_COMBINED_GROUP(Group_union)
HEAR_COMBINED_GROUP(Group_intersection)
HEAR_COMBINED_GROUP(Group_difference)

#if HEAR_HAS_MPI_Session_init
std::shared_ptr<Session> hear::shim::find_session(MPI_Session handle) {
  const std::lock_guard lock(origins().mutex);
  const auto found = origins().of_handle.find(handle);
  return found != origins().of_handle.end() ? found->second : nullptr;
}

HEAR_GROUP(Group_from_session_pset, find_session(session), (session, name, group),
           MPI_Session session, const char* name)

// Nonblocking reductions run on helper threads, whatever the program asks for.
HEAR_WRAP(MPI_Session_init, MPI_Info info, MPI_Errhandler handler, MPI_Session* handle) {
  const auto open = HEAR_REAL(Session_init);
  MPI_Info threaded = MPI_INFO_NULL;
  int result = info == MPI_INFO_NULL ? PMPI_Info_create(&threaded) : PMPI_Info_dup(info, &threaded);
  if (result != MPI_SUCCESS) return result;
  PMPI_Info_set(threaded, "thread_level", "MPI_THREAD_MULTIPLE");
  result = open(threaded, handler, handle);
  PMPI_Info_free(&threaded);
  if (result != MPI_SUCCESS) return result;
  return guarded("MPI_Session_init", MPI_COMM_NULL, [&] {
    options();  // so that a bad setting stops the job now
    const auto session = std::make_shared<Session>();
    check(HEAR_REAL(Group_from_session_pset)(*handle, "mpi://WORLD", &session->job));
    open_session(session);
    const std::lock_guard lock(origins().mutex);
    origins().of_handle[*handle] = session;
    origins().any_session = true;
  });
}

HEAR_WRAP(MPI_Session_finalize, MPI_Session* handle) {
  if (const auto session = handle != nullptr ? find_session(*handle) : nullptr) {
    guarded("MPI_Session_finalize", MPI_COMM_NULL, [&] { close_session(session); });
    const std::lock_guard lock(origins().mutex);
    origins().of_handle.erase(*handle);
    std::erase_if(origins().of_group, [&](const auto& entry) { return entry.second == session; });
  }
  prepare_library_finalize();
  return HEAR_REAL(Session_finalize)(handle);
}
#endif
