// MPI_Init, and what the shim does inside MPI_Finalize.
#include "base/failure.hpp"
#include "hear/error.hpp"
#include "runtime/keying.hpp"
#include "runtime/record_hooks.hpp"
#include "runtime/registry.hpp"

namespace hear::shim {
namespace {

// MPI_Finalize deletes the attributes of MPI_COMM_SELF first, and in reverse order. This one was
// set before any of the program's, so their callbacks can still reduce.
int finalize(MPI_Comm, int, void*, void*) {
  return guarded("MPI_Finalize", MPI_COMM_SELF, [] {
    const std::shared_ptr<Session> session = find_context(MPI_COMM_WORLD)->session;
    close_session(session);
  });
}

int initialize(int* argc, char*** argv, int* provided) {
  // Nonblocking reductions run on helper threads, whatever the program asks for.
  int level = MPI_THREAD_SINGLE;
  const int status = HEAR_REAL(Init_thread)(argc, argv, MPI_THREAD_MULTIPLE, &level);
  if (status != MPI_SUCCESS) return status;
  if (provided != nullptr) *provided = level;
  return guarded("MPI_Init", MPI_COMM_WORLD, [level] {
    if (level != MPI_THREAD_MULTIPLE) refuse("the shim needs an MPI with MPI_THREAD_MULTIPLE");
    const auto session = std::make_shared<Session>();
    session->is_world = true;
    check(HEAR_REAL(Comm_group)(MPI_COMM_WORLD, &session->job));
    open_session(session);
    const std::shared_ptr<Context> world = with_first_keys(MPI_COMM_WORLD, session, "MPI_Init");
    remember(MPI_COMM_WORLD, world);
    remember(MPI_COMM_SELF, make_child(*world, world->next_child(), MPI_COMM_SELF));
    on_release(MPI_COMM_SELF, finalize, nullptr);
    record::begin(*world);
  });
}

}  // namespace
}  // namespace hear::shim

HEAR_WRAP(MPI_Init, int* argc, char*** argv) {
  return hear::shim::initialize(argc, argv, nullptr);
}

HEAR_WRAP(MPI_Init_thread, int* argc, char*** argv, int, int* provided) {
  return hear::shim::initialize(argc, argv, provided);
}
