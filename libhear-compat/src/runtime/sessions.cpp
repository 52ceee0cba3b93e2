#include "runtime/sessions.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "base/failure.hpp"
#include "base/options.hpp"
#include "message/messages.hpp"
#include "runtime/progress.hpp"
#include "runtime/registry.hpp"
#include "runtime/report.hpp"

namespace hear::shim {
namespace {

struct OpenSessions {
  std::mutex mutex;  // also lets one thread at a time use a trial communicator
  std::vector<std::shared_ptr<Session>> all;  // in the order of opening
};

OpenSessions& open_sessions() {
  static OpenSessions& kOpen = *new OpenSessions;
  return kOpen;
}

// A program of sessions has no MPI_COMM_SELF, so the trial communicator is split from its first
// one. Collective.
void provide_trial_comm(const Context& context) {
  const int rank = context.geometry.local.first + context.geometry.rank;
  MPI_Comm alone = MPI_COMM_NULL;
  check(HEAR_REAL(Comm_split)(context.private_comm(), rank, 0, &alone));
  const std::lock_guard lock(open_sessions().mutex);
  if (context.session->trial_comm == MPI_COMM_NULL) std::swap(context.session->trial_comm, alone);
  if (alone != MPI_COMM_NULL) check(HEAR_REAL(Comm_free)(&alone));
}

// Gathering the report makes ranks wait for each other, which the end of a session otherwise need
// not. So a session reports only if, on every rank, no other open one will. Collective.
void provide_report_comm(const Context& context) {
  Session& session = *context.session;
  int job_ranks = 0;
  PMPI_Group_size(session.job, &job_ranks);
  if (options().report_path.empty() || context.geometry.local.size != job_ranks) return;
  std::unique_lock lock(open_sessions().mutex);
  const bool offered = session.is_world
                           ? !session.reports
                           : std::ranges::none_of(open_sessions().all, &Session::reports);
  if (offered) session.reports = true;
  lock.unlock();
  int agreed = offered ? 1 : 0;
  MPI_Comm all = context.private_comm();
  check(HEAR_REAL(Allreduce)(MPI_IN_PLACE, &agreed, 1, MPI_INT, MPI_MIN, all));
  if (!offered) return;
  MPI_Comm report_comm = agreed != 0 ? make_private(all) : MPI_COMM_NULL;
  lock.lock();
  session.reports = agreed != 0;
  session.report_comm = report_comm;
  session.report_secret = context.secret.derive("report");
}

// A program that ends with collectives pending is wrong, but the libraries let it be. While a
// session stays open, a pending task may be one of its own.
void finish_tasks_if_alone() {
  const std::lock_guard lock(open_sessions().mutex);
  if (open_sessions().all.size() == 1) stop_helpers();
}

// MPICH over UCX's TCP hangs in MPI_Finalize if one rank starts to close its connections while
// another is still in its last call. The report would make that likely.
void leave_together([[maybe_unused]] MPI_Comm world) {
#if !defined(OPEN_MPI)
  check(HEAR_REAL(Barrier)(world));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
#endif
}

}  // namespace

void open_session(const std::shared_ptr<Session>& session) {
  note_start_time();
  const std::lock_guard lock(open_sessions().mutex);
  allow_progress(true);
  open_sessions().all.push_back(session);
}

void close_session(const std::shared_ptr<Session>& session) {
  MPI_Comm world = session->is_world ? find_context(MPI_COMM_WORLD)->private_comm() : MPI_COMM_NULL;
  if (session->is_world) {
    finish_tasks_if_alone();
    finish_messages(world);
  } else {
    drain_sends(*session);
  }
  if (session->report_comm != MPI_COMM_NULL)
    write_report(session->report_comm, *session->report_secret);
  if (session->is_world) leave_together(world);
  forget_all(*session);

  const std::lock_guard lock(open_sessions().mutex);
  std::erase(open_sessions().all, session);
  for (MPI_Comm* comm : {&session->trial_comm, &session->report_comm}) {
    if (*comm != MPI_COMM_NULL) HEAR_REAL(Comm_free)(comm);
  }
  PMPI_Group_free(&session->job);
  if (!open_sessions().all.empty()) return;
  stop_helpers();
  allow_progress(false);
  free_wire_types();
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

void equip_session(const Context& context) {
  provide_trial_comm(context);
  provide_report_comm(context);
}

int library_verdict(MPI_Datatype type, MPI_Op op) {
  if (type == MPI_DATATYPE_NULL) return MPI_ERR_TYPE;
  if (op == MPI_OP_NULL) return MPI_ERR_OP;
  const std::lock_guard lock(open_sessions().mutex);
  for (const std::shared_ptr<Session>& session : open_sessions().all) {
    if (session->trial_comm == MPI_COMM_NULL) continue;
    char unused[2] = {};
    return HEAR_REAL(Allreduce)(&unused[0], &unused[1], 0, type, op, session->trial_comm);
  }
  return MPI_SUCCESS;
}

}  // namespace hear::shim
