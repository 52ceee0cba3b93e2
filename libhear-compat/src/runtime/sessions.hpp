// MPI's sessions, and which of them a group comes from. The library does not tell that, so the shim
// follows the calls that make groups.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "base/real.hpp"
#include "hear/secret.hpp"
#include "message/send_buffer.hpp"

namespace hear::shim {

// What the communicators of one session share. All from MPI_Init to MPI_Finalize counts as one.
struct Session {
  bool is_world = false;
  MPI_Group job = MPI_GROUP_NULL;  // mpi://WORLD
  const std::shared_ptr<SendBuffer> send_buffer = std::make_shared<SendBuffer>();
  std::size_t sends = 0;  // that have not ended; under the messages' lock

  // The rest is under the lock on the open sessions.
  // Of this process alone, for asking the library about a datatype and an operation.
  MPI_Comm trial_comm = MPI_COMM_NULL;
  // Whether the report is written when this session ends, over a communicator of all ranks.
  bool reports = false;
  MPI_Comm report_comm = MPI_COMM_NULL;
  std::optional<Secret> report_secret;
};

void open_session(const std::shared_ptr<Session>& session);
// Lets the session's messages leave, and frees all that the shim made in it.
void close_session(const std::shared_ptr<Session>& session);
bool only_world_is_open();
// That of MPI_Init if it is open, or else the one opened last. Null if there is none.
std::shared_ptr<Session> default_session();

// Gives the context's session the communicators that it lacks, if these ranks serve. Collective.
void equip_session(const Context& context);

// What the library itself says of this datatype with this operation: MPI_SUCCESS or an error.
int library_verdict(MPI_Datatype type, MPI_Op op);

#if HEAR_HAS_MPI_Session_init
// Null if the handle is not of an open session.
std::shared_ptr<Session> find_session(MPI_Session handle);
#endif

// For a group whose origin the shim did not see, this is the default session.
std::shared_ptr<Session> session_of(MPI_Group group);

}  // namespace hear::shim
