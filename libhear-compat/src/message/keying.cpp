#include "message/keying.hpp"

#include <algorithm>
#include <future>
#include <mutex>
#include <vector>

#include "base/failure.hpp"
#include "base/options.hpp"
#include "base/threads.hpp"
#include "hear/error.hpp"
#include "keys/key_exchange.hpp"
#include "keys/shim_check.hpp"
#include "message/transport.hpp"
#include "runtime/registry.hpp"
#include "runtime/report.hpp"

namespace hear::shim {
namespace {

void print_start_up_line_once(int rank) {
  static std::once_flag once;
  std::call_once(once, [rank] {
    if (rank != 0) return;
    for (const std::string& warning : options().warnings()) say("warning: " + warning);
    if (!options().quiet) announce(start_up_line());
  });
}

// The library's claim that a member belongs to another job is not authenticated, so the shim
// believes it only if HEAR_UNPROTECTED lets the program reach other jobs.
Binding binding_for(MPI_Comm private_comm, const Session& session, const std::string& occasion) {
  std::vector<int> members = members_in_group(private_comm, session.job);
  const bool reaches_other_job =
      std::ranges::find(members, MPI_UNDEFINED) != members.end() &&
      options().unprotected[static_cast<std::size_t>(Exposure::spawn)] != Policy::abort;
  if (reaches_other_job) return {occasion};
  return {occasion, std::move(members), JobIdentity::of_this_process()};
}

std::shared_ptr<Context> context_on(const std::shared_ptr<Transport>& transport, MPI_Comm comm,
                                    const std::shared_ptr<Session>& session, const Secret& secret) {
  auto context = std::make_shared<Context>(
      comm, membership_of(comm, {session, transport, transport->frame_comm}), secret);
  print_start_up_line_once(context->geometry.rank);
  return context;
}

std::shared_ptr<Transport> new_transport(MPI_Comm private_comm, Session& session,
                                         const Secret& secret, bool is_shared) {
  auto transport = std::make_shared<Transport>(private_comm, secret.derive("transport"), is_shared);
  add_transport(session, transport);
  return transport;
}

// A transport of the session that reaches all these ranks and that all of them have, or else null.
// Collective. The vote is not authenticated, but tampering with it could only keep ranks from
// receiving each other's messages.
std::shared_ptr<Transport> find_common_transport(MPI_Comm private_comm, const Session& session) {
  std::shared_ptr<Transport> found;
  for (const std::shared_ptr<Transport>& transport : transports_of(session)) {
    if (found || !transport->is_shared) continue;
    const std::vector<int> ranks = members_of(private_comm, transport->frame_comm);
    if (std::ranges::count(ranks, MPI_UNDEFINED) == 0) found = transport;
  }
  const std::uint64_t id = found ? found->id : 0;
  std::uint64_t common_bits[] = {id, ~id};
  check(HEAR_REAL(Allreduce)(MPI_IN_PLACE, common_bits, 2, MPI_UINT64_T, MPI_BAND, private_comm));
  return common_bits[0] == id && common_bits[1] == ~id ? found : nullptr;
}

// The library may free a communicator of its own without passing any wrapper.
int forget_released(MPI_Comm released, int, void* value, void*) {
  const std::shared_ptr<Context> context = find_context(released);
  if (!context || context.get() != value) return MPI_SUCCESS;
  forget(released, context.get());
  Transport& transport = *context->transport;
  progress_until([&] { return !transport.is_sending(); });
  remove_transport(*context->session, context->transport);
  transport.close();
  return MPI_SUCCESS;
}

}  // namespace

void exchange_keys_for(MPI_Comm comm, const std::shared_ptr<Session>& session,
                       const std::string& occasion) {
  // Reads the settings first, so that a rank with a bad one reports that, and is not mistaken for a
  // rank without the shim.
  options();
  require_shim_on_all_ranks(comm);
  largest_tag(comm);
  MPI_Comm private_comm = make_private(comm);
  const Secret secret = exchange_keys(private_comm, binding_for(private_comm, *session, occasion));
  provide_session_comms(*session, private_comm, secret);
  std::shared_ptr<Transport> transport =
      comm == MPI_COMM_WORLD ? nullptr : find_common_transport(private_comm, *session);
  if (transport) {
    check(HEAR_REAL(Comm_free)(&private_comm));
  } else {
    transport = new_transport(private_comm, *session, secret, true);
  }
  remember(comm, context_on(transport, comm, session, secret));
}

// The ranks of another job may come to their first reduction at any time, so one that does not
// answer only earns a warning.
void exchange_keys_late(MPI_Comm comm) {
  const std::shared_ptr<Session> session = default_session();
  if (!session) refuse("MPI has not been initialised, or has been finalised");
  std::promise<void> exchanged;
  start_thread([timeout = options().start_timeout, ended = exchanged.get_future()] {
    if (ended.wait_for(timeout) == std::future_status::ready) return;
    say("warning: a reduction with another job waits for its ranks; it will wait for ever if one "
        "of them runs without the shim");
  }).detach();
  MPI_Comm private_comm = make_private(comm);
  const Secret secret =
      exchange_keys(private_comm, binding_for(private_comm, *session, "first reduction"));
  exchanged.set_value();
  const std::shared_ptr<Context> context =
      context_on(new_transport(private_comm, *session, secret, false), comm, session, secret);
  context->keyed_late = true;
  remember(comm, context);
  on_release(comm, forget_released, context.get());
}

}  // namespace hear::shim
