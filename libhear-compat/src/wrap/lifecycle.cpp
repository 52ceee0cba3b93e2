// The library always gets MPI_THREAD_MULTIPLE, since the background thread calls it whatever the
// program asks for.
#include "wrap/lifecycle.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <string_view>
#include <thread>

#include "base/options.hpp"
#include "hear/error.hpp"
#include "message/keying.hpp"
#include "message/transport.hpp"
#include "one_sided/library_window.hpp"
#include "reduce/wire_types.hpp"
#include "runtime/exposure.hpp"
#include "runtime/registry.hpp"
#include "runtime/report.hpp"
#include "runtime/requests.hpp"
#include "wrap/attributes.hpp"

namespace hear::shim::wrap {
namespace {

std::atomic<bool> finalize_was_called = false;

// A rank that has come this far has received all that it ever will. Until all ranks have, it keeps
// making progress, so that the messages which the others still wait for can leave.
void barrier_with_progress(const Transport& world) {
  LibraryRequest barrier;
  check(HEAR_REAL(Ibarrier)(world.frame_comm, barrier.handle()));
  barrier.track();
  barrier.completed.wait();
  while (progress()) {
  }
}

// MPICH over UCX's TCP hangs in MPI_Finalize if one rank starts to close its connections while
// another still polls. So this must be the shim's last call that makes progress.
void synchronise_before_finalize() {
  if (kIsOpenMpi) return;
  check(HEAR_REAL(Barrier)(MPI_COMM_WORLD));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

// Lets the session's messages leave, and frees all that the shim made in it.
void end_session(const std::shared_ptr<Session>& session) {
  const std::vector<std::shared_ptr<Transport>> transports = transports_of(*session);
  if (session->is_world) {
    barrier_with_progress(*transports.front());
  } else {
    for (const auto& transport : transports)
      progress_until([&] { return !transport->is_sending(); });
    catch_up();
  }
  if (only_world_is_open()) allow_background_thread(false);
  if (session->report_comm != MPI_COMM_NULL)
    write_report(session->report_comm, *session->report_secret);
  forget_all(*session);
  for (const auto& transport : transports) transport->close();
  if (close_session(session)) {
    allow_background_thread(false);
    free_request_handles();
    free_wire_types();
  }
  if (session->is_world) synchronise_before_finalize();
}

int end_world(MPI_Comm, int, void*, void*) {
  return guarded("MPI_Finalize", MPI_COMM_SELF, [] { end_session(default_session()); });
}

// MPICH turns its locks off before it runs the delete callbacks of MPI_COMM_SELF. One that
// communicates would then race with the background thread. So the shim runs the callbacks first,
// and then ends that thread. MPICH 4.0 puts the work of MPI_Finalize off until the last session
// ends.
void prepare_library_finalize() {
  if (kIsOpenMpi || !finalize_was_called || !only_world_is_open()) return;
  delete_self_attributes();
  allow_background_thread(false);
}

std::shared_ptr<Session> begin_session(bool is_world, MPI_Group job) {
  const auto session = std::make_shared<Session>();
  session->is_world = is_world;
  session->job = job;
  open_session(session);
  allow_background_thread(true);
  return session;
}

void begin_world() {
  MPI_Group job = MPI_GROUP_NULL;
  MPI_Comm parent = MPI_COMM_NULL;
  check(HEAR_REAL(Comm_group)(MPI_COMM_WORLD, &job));
  check(PMPI_Comm_get_parent(&parent));
  if (parent != MPI_COMM_NULL) may_reach_other_jobs = true;
  exchange_keys_for(MPI_COMM_WORLD, begin_session(true, job), "MPI_Init");
  const std::shared_ptr<Context> world = find_context(MPI_COMM_WORLD);
  remember(MPI_COMM_SELF, make_child(*world, world->next_child(), MPI_COMM_SELF));
  // Attributes go in reverse order, so the program's callbacks can still communicate. MPICH runs
  // those of MPI_COMM_WORLD after those of MPI_COMM_SELF, and Open MPI only when it has closed.
  on_release(kIsOpenMpi ? MPI_COMM_SELF : MPI_COMM_WORLD, end_world, nullptr);
  record::begin(*world);
}

}  // namespace

int init_thread(const Invocation& call, int* argc, char*** argv, int required, int* provided) {
  if (provided == nullptr) return call.forward();  // which refuses it
  prepare_library_for_windows();
  const int status = HEAR_REAL(Init_thread)(argc, argv, MPI_THREAD_MULTIPLE, provided);
  if (status != MPI_SUCCESS) return status;
  if (required == MPI_THREAD_MULTIPLE) program_is_threaded = true;
  try {
    if (*provided != MPI_THREAD_MULTIPLE) refuse("the shim needs an MPI with MPI_THREAD_MULTIPLE");
    begin_world();
  } catch (const std::exception& failure) {
    abort_job("MPI_Init", failure);
  }
  return MPI_SUCCESS;
}

int finalize(const Invocation& call) {
  record::if_on([&] { guarded(call.name, MPI_COMM_WORLD, record::finish); });
  finalize_was_called = true;
  prepare_library_finalize();
  return call.forward();
}

#if HEAR_HAS_MPI_Session_init
int session_init(const Invocation& call, MPI_Info info, MPI_Errhandler handler,
                 MPI_Session* handle) {
  const auto open = HEAR_REAL(Session_init);
  MPI_Info threaded = MPI_INFO_NULL;
  int result = info == MPI_INFO_NULL ? PMPI_Info_create(&threaded) : PMPI_Info_dup(info, &threaded);
  if (result != MPI_SUCCESS) return result;
  constexpr const char* kMultiple = "MPI_THREAD_MULTIPLE";
  std::array<char, 32> required{};
  int length = required.size();
  int is_given = 0;
  PMPI_Info_get_string(threaded, "thread_level", &length, required.data(), &is_given);
  if (std::string_view(required.data()) == kMultiple) program_is_threaded = true;
  PMPI_Info_set(threaded, "thread_level", kMultiple);
  result = open(threaded, handler, handle);
  PMPI_Info_free(&threaded);
  if (result != MPI_SUCCESS) return result;
  return guarded(call.name, MPI_COMM_NULL, [&] {
    options();  // so that a bad setting stops the job now
    MPI_Group job = MPI_GROUP_NULL;
    check(HEAR_REAL(Group_from_session_pset)(*handle, "mpi://WORLD", &job));
    name_session(*handle, begin_session(false, job));
  });
}

int session_finalize(const Invocation& call, MPI_Session* handle) {
  if (const auto session = handle != nullptr ? find_session(*handle) : nullptr)
    guarded(call.name, MPI_COMM_NULL, [&] { end_session(session); });
  prepare_library_finalize();
  return call.forward();
}
#endif

}  // namespace hear::shim::wrap
