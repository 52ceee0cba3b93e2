#include "wrap/guards.hpp"

#include "message/keying.hpp"
#include "runtime/exposure.hpp"
#include "wrap/spawn.hpp"

namespace hear::shim::wrap {
namespace {

// For a communicator without a context. Raises MPI_ERR_COMM unless it may reach another job.
int check_is_of_other_job(const Invocation& call, MPI_Comm comm) {
  if (!default_session())
    abort_job(call.name, "MPI has not been initialised, or has been finalised");
  if (comm == MPI_COMM_NULL || !may_reach_other_jobs)
    return hand_to_error_handler(call.name, MPI_COMM_NULL, Refusal{MPI_ERR_COMM});
  int is_inter = 0;
  return PMPI_Comm_test_inter(comm, &is_inter);
}

}  // namespace

int forward_exposed(const Invocation& call, MPI_Comm comm) {
  guarded(call.name, MPI_COMM_NULL, [&] { expose(call.name); });
  if (const std::shared_ptr<Context> context = find_context(comm))
    context->call_order.wait_until_idle();
  send_held_messages();
  return call.forward();
}

int forward_unsealed(const Invocation& call, MPI_Comm comm) {
  if (!find_context(comm)) {
    if (library_may_use_own_communicators) return call.forward();
    if (const int error = check_is_of_other_job(call, comm); error != MPI_SUCCESS) return error;
  }
  return forward_exposed(call);
}

int key_for_reductions(const Invocation& call, MPI_Comm comm) {
  if (const int error = check_is_of_other_job(call, comm); error != MPI_SUCCESS) return error;
  return guarded(call.name, comm, [&] { exchange_keys_late(comm); });
}

}  // namespace hear::shim::wrap
