#include "runtime/sessions.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/failure.hpp"
#include "base/options.hpp"
#include "runtime/context.hpp"
#include "runtime/report.hpp"

namespace hear::shim {
namespace {

struct OpenSessions {
  std::mutex mutex;
  std::vector<std::shared_ptr<Session>> all;  // in the order of opening
  std::atomic<bool> any_is_named = false;
  // An entry outlives its group, and is replaced when the library uses the handle again.
  std::unordered_map<MPI_Group, std::shared_ptr<Session>> of_group;
#if HEAR_HAS_MPI_Session_init
  std::unordered_map<MPI_Session, std::shared_ptr<Session>> of_handle;
#endif
  std::mutex self_comm_mutex;  // lets one thread at a time use a `self_comm`
};

OpenSessions& open_sessions() {
  static OpenSessions& kOpen = *new OpenSessions;
  return kOpen;
}

int size_of(MPI_Comm comm) {
  int size = 0;
  PMPI_Comm_size(comm, &size);
  return size;
}

// A program of sessions has no MPI_COMM_SELF, so `self_comm` is split from the session's first
// communicator. Collective.
void provide_self_comm(Session& session, MPI_Comm private_comm) {
  int rank = 0;
  PMPI_Comm_rank(private_comm, &rank);
  MPI_Comm alone = MPI_COMM_NULL;
  check(HEAR_REAL(Comm_split)(private_comm, rank, 0, &alone));
  std::unique_lock lock(open_sessions().mutex);
  if (session.self_comm == MPI_COMM_NULL) std::swap(session.self_comm, alone);
  lock.unlock();
  if (alone != MPI_COMM_NULL) check(HEAR_REAL(Comm_free)(&alone));
}

// Gathering the report makes ranks wait for each other, which the end of a session otherwise need
// not. So a session reports only if, on every rank, no other open one will. Collective.
void provide_report_comm(Session& session, MPI_Comm private_comm, const Secret& secret) {
  int job_ranks = 0;
  PMPI_Group_size(session.job, &job_ranks);
  if (options().report_path.empty() || size_of(private_comm) != job_ranks) return;
  std::unique_lock lock(open_sessions().mutex);
  const bool offered = session.is_world
                           ? !session.reports
                           : std::ranges::none_of(open_sessions().all, &Session::reports);
  if (offered) session.reports = true;
  lock.unlock();
  int agreed = offered ? 1 : 0;
  check(HEAR_REAL(Allreduce)(MPI_IN_PLACE, &agreed, 1, MPI_INT, MPI_MIN, private_comm));
  if (!offered) return;
  MPI_Comm report_comm = agreed != 0 ? make_private(private_comm) : MPI_COMM_NULL;
  lock.lock();
  session.reports = agreed != 0;
  session.report_comm = report_comm;
  session.report_secret = secret.derive("report");
}

MPI_Comm any_self_comm() {
  const std::lock_guard lock(open_sessions().mutex);
  for (const std::shared_ptr<Session>& session : open_sessions().all) {
    if (session->self_comm != MPI_COMM_NULL) return session->self_comm;
  }
  return MPI_COMM_NULL;
}

}  // namespace

void open_session(const std::shared_ptr<Session>& session) {
  note_start_time();
  const std::lock_guard lock(open_sessions().mutex);
  open_sessions().all.push_back(session);
}

bool close_session(const std::shared_ptr<Session>& session) {
  OpenSessions& open = open_sessions();
  std::unique_lock lock(open.mutex);
  const auto is_of_session = [&](const auto& entry) { return entry.second == session; };
  std::erase(open.all, session);
  std::erase_if(open.of_group, is_of_session);
#if HEAR_HAS_MPI_Session_init
  std::erase_if(open.of_handle, is_of_session);
#endif
  session->transports.clear();
  const bool was_last = open.all.empty();
  lock.unlock();

  const std::lock_guard self_comm_lock(open.self_comm_mutex);
  for (MPI_Comm* comm : {&session->self_comm, &session->report_comm}) {
    if (*comm != MPI_COMM_NULL) HEAR_REAL(Comm_free)(comm);
  }
  PMPI_Group_free(&session->job);
  return was_last;
}

bool only_world_is_open() {
  const std::lock_guard lock(open_sessions().mutex);
  return open_sessions().all.size() == 1 && open_sessions().all.front()->is_world;
}

std::shared_ptr<Session> default_session() {
  const std::lock_guard lock(open_sessions().mutex);
  const auto& open = open_sessions().all;
  const auto world = std::ranges::find_if(open, &Session::is_world);
  return world != open.end() ? *world : open.empty() ? nullptr : open.back();
}

void provide_session_comms(Session& session, MPI_Comm private_comm, const Secret& secret) {
  provide_self_comm(session, private_comm);
  provide_report_comm(session, private_comm, secret);
}

void add_transport(Session& session, std::shared_ptr<Transport> transport) {
  const std::lock_guard lock(open_sessions().mutex);
  session.transports.push_back(std::move(transport));
}

void remove_transport(Session& session, const std::shared_ptr<Transport>& transport) {
  const std::lock_guard lock(open_sessions().mutex);
  std::erase(session.transports, transport);
}

std::vector<std::shared_ptr<Transport>> transports_of(const Session& session) {
  const std::lock_guard lock(open_sessions().mutex);
  return session.transports;
}

int library_error_for(MPI_Datatype type, MPI_Op op) {
  if (type == MPI_DATATYPE_NULL) return MPI_ERR_TYPE;
  if (op == MPI_OP_NULL) return MPI_ERR_OP;
  const std::lock_guard lock(open_sessions().self_comm_mutex);
  MPI_Comm alone = any_self_comm();
  if (alone == MPI_COMM_NULL) return MPI_SUCCESS;
  char unused[2] = {};
  int error_class = MPI_SUCCESS;
  PMPI_Error_class(HEAR_REAL(Allreduce)(&unused[0], &unused[1], 0, type, op, alone), &error_class);
  return error_class;
}

#if HEAR_HAS_MPI_Session_init
void name_session(MPI_Session handle, const std::shared_ptr<Session>& session) {
  const std::lock_guard lock(open_sessions().mutex);
  open_sessions().of_handle[handle] = session;
  open_sessions().any_is_named = true;
}

std::shared_ptr<Session> find_session(MPI_Session handle) {
  const std::lock_guard lock(open_sessions().mutex);
  const auto found = open_sessions().of_handle.find(handle);
  return found != open_sessions().of_handle.end() ? found->second : nullptr;
}
#endif

void note_origin(MPI_Group group, const std::shared_ptr<Session>& session) {
  if (!open_sessions().any_is_named || group == MPI_GROUP_EMPTY) return;
  const std::lock_guard lock(open_sessions().mutex);
  open_sessions().of_group[group] = session;
}

std::shared_ptr<Session> session_of(MPI_Group group) {
  std::unique_lock lock(open_sessions().mutex);
  const auto found = open_sessions().of_group.find(group);
  if (found != open_sessions().of_group.end() && found->second) return found->second;
  lock.unlock();
  return default_session();
}

}  // namespace hear::shim
