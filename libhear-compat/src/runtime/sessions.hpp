// MPI's sessions, and which of them a group comes from. The library does not tell that, so the shim
// follows the calls that make groups.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "base/real.hpp"
#include "hear/secret.hpp"

namespace hear::shim {

class SendBuffer;
class Transport;

// What the communicators of one session share. The time from MPI_Init to MPI_Finalize counts as one
// session.
struct Session {
  bool is_world = false;
  MPI_Group job = MPI_GROUP_NULL;           // mpi://WORLD
  std::shared_ptr<SendBuffer> send_buffer;  // null until the program attaches one

  // The mutex of the table of open sessions guards the members below.
  std::vector<std::shared_ptr<Transport>> transports;
  // A communicator of this process alone, like MPI_COMM_SELF. The shim makes empty windows on it,
  // and asks the library whether it accepts a datatype with an operation.
  MPI_Comm self_comm = MPI_COMM_NULL;
  // Whether the report is written when this session ends, over a communicator of all ranks.
  bool reports = false;
  MPI_Comm report_comm = MPI_COMM_NULL;
  std::optional<Secret> report_secret;
};

void open_session(const std::shared_ptr<Session>& session);
// Frees the communicators above. True if no session is left open.
bool close_session(const std::shared_ptr<Session>& session);
bool only_world_is_open();
// The session of MPI_Init if it is open, or else the session opened last. Null if none is open.
std::shared_ptr<Session> default_session();

// Makes the session's `self_comm` from `private_comm` if it has none. With HEAR_REPORT, it may also
// make `report_comm`, if `private_comm` has all the job's ranks. Collective. `secret` is new, and
// shared by the ranks of `private_comm`.
void provide_session_comms(Session& session, MPI_Comm private_comm, const Secret& secret);

void add_transport(Session& session, std::shared_ptr<Transport> transport);
void remove_transport(Session& session, const std::shared_ptr<Transport>& transport);
std::vector<std::shared_ptr<Transport>> transports_of(const Session& session);

// MPI_SUCCESS if the library can reduce this datatype with this operation, or else its error class.
int library_error_for(MPI_Datatype type, MPI_Op op);

#if HEAR_HAS_MPI_Session_init
void name_session(MPI_Session handle, const std::shared_ptr<Session>& session);
// Null if the handle is not of an open session.
std::shared_ptr<Session> find_session(MPI_Session handle);
#endif

// Records which session a new group belongs to. It does nothing in a program without sessions.
void note_origin(MPI_Group group, const std::shared_ptr<Session>& session);
// For a group whose origin the shim did not see, this is the default session.
std::shared_ptr<Session> session_of(MPI_Group group);

}  // namespace hear::shim
