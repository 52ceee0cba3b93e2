#include "runtime/keying.hpp"

#include <algorithm>
#include <future>
#include <mutex>
#include <vector>

#include "base/failure.hpp"
#include "base/options.hpp"
#include "base/threads.hpp"
#include "hear/error.hpp"
#include "keys/key_exchange.hpp"
#include "keys/roll_call.hpp"
#include "runtime/registry.hpp"
#include "runtime/report.hpp"

namespace hear::shim {
namespace {

void introduce(int rank) {
  static std::once_flag once;
  std::call_once(once, [rank] {
    if (rank != 0) return;
    for (const std::string& warning : warnings_on_settings()) say("warning: " + warning);
    if (!options().quiet) announce(start_up_line());
  });
}

// The library's word that a member belongs to another job is not authenticated, so it is believed
// only where the program may reach one.
Binding binding_for(MPI_Comm private_comm, const Session& session, const std::string& occasion) {
  std::vector<int> members = members_in_group(private_comm, session.job);
  const bool reaches_other_job =
      std::ranges::find(members, MPI_UNDEFINED) != members.end() &&
      options().unprotected[static_cast<std::size_t>(Exposure::spawn)] != Policy::abort;
  if (reaches_other_job) return {occasion};
  return {occasion, std::move(members), JobIdentity::of_this_process()};
}

std::shared_ptr<Context> with_own_keys(MPI_Comm comm, const std::shared_ptr<Session>& session,
                                       const std::string& occasion) {
  MPI_Comm private_comm = make_private(comm);
  const Secret secret = exchange_keys(private_comm, binding_for(private_comm, *session, occasion));
  auto context = std::make_shared<Context>(comm, private_comm, secret, session);
  introduce(context->geometry.rank);
  return context;
}

// The library may free a communicator of its own without passing any wrapper.
void remember_until_released(MPI_Comm comm, const std::shared_ptr<Context>& context) {
  remember(comm, context);
  on_release(
      comm,
      [](MPI_Comm released, int, void* value, void*) {
        forget(released, static_cast<const Context*>(value));
        return MPI_SUCCESS;
      },
      context.get());
}

}  // namespace

std::shared_ptr<Context> with_first_keys(MPI_Comm comm, const std::shared_ptr<Session>& session,
                                         const std::string& occasion) {
  // A rank with a bad setting is to say so, and not be taken for one without the shim.
  options();
  take_roll_call(comm);
  largest_tag(comm);
  auto context = with_own_keys(comm, session, occasion);
  equip_session(*context);
  return context;
}

void exchange_keys_for(MPI_Comm comm, const std::shared_ptr<Session>& session,
                       const std::string& occasion) {
  remember_until_released(comm, with_first_keys(comm, session, occasion));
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
  const std::shared_ptr<Context> context = with_own_keys(comm, session, "first reduction");
  exchanged.set_value();
  context->keyed_late = true;
  remember_until_released(comm, context);
}

}  // namespace hear::shim
