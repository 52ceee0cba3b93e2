// Programs that use sessions, alone or beside MPI_Init.
#include <unistd.h>

#include <cstdlib>
#include <memory>

#include "payload.hpp"
#include "trial.hpp"

using namespace harness;

#if HEAR_HAS_MPI_Session_init
namespace {

// A session, and a communicator of one of its process sets.
struct Open {
  explicit Open(const char* process_set = "mpi://WORLD") {
    MPI_Group whole = MPI_GROUP_NULL;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Group_from_session_pset(session, process_set, &whole);
    MPI_Group_union(whole, whole, &group);
    MPI_Group_free(&whole);
    MPI_Comm_create_from_group(group, process_set, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
  }
  ~Open() {
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    CHECK(MPI_Session_finalize(&session) == MPI_SUCCESS);
  }
  Open(const Open&) = delete;
  Open& operator=(const Open&) = delete;

  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
};

// Beyond the least tag that a library must allow.
constexpr int kLargeTag = 40'000;

void pass_messages(MPI_Comm comm, int to, int from) {
  for (const int bytes : kFewSizes) {
    const Bytes out = payload(bytes, kLargeTag);
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK(MPI_Isend(out.data(), bytes, MPI_BYTE, to, kLargeTag, comm, &request) == MPI_SUCCESS);
    CHECK(receives_payload(bytes, from, kLargeTag, comm));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

void use(MPI_Comm comm) {
  exercise(comm);
  pass_messages(comm, next_rank(comm), previous_rank(comm));
  double value = 1;
  const int status = MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_BXOR, comm);
  CHECK(error_class(status) == MPI_ERR_OP);
}

}  // namespace

CASE(session, Start::own) {
  const Open all;
  use(all.comm);
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(all.comm, &copy);
  use(copy);
  MPI_Comm_free(&copy);
}

// MPICH 4.0 crashes on any request in such a session, with or without the shim.
CASE(session_of_one_process, Start::own) {
  const Open alone("mpi://SELF");
  run_trial(operand("MPI_INT MPI_SUM"), {.comm = alone.comm});
}

// Needs two ranks.
CASE(intercommunicators_of_a_session, Start::own) {
  const Open all;
  const int side = rank_in(all.comm);
  MPI_Comm local = MPI_COMM_NULL;
  MPI_Comm inters[2];
  MPI_Comm_split(all.comm, side, 0, &local);
  MPI_Intercomm_create(local, 0, all.comm, 1 - side, 0, &inters[0]);
  MPI_Group own = MPI_GROUP_NULL;
  MPI_Group other = MPI_GROUP_NULL;
  MPI_Group_incl(all.group, 1, &side, &own);
  MPI_Group_excl(all.group, 1, &side, &other);
  MPI_Intercomm_create_from_groups(own, 0, other, 0, "both", MPI_INFO_NULL, MPI_ERRORS_RETURN,
                                   &inters[1]);
  for (MPI_Comm& inter : inters) {
    exercise(inter, side);
    pass_messages(inter, 0, 0);
    MPI_Comm_free(&inter);
  }
  MPI_Group_free(&own);
  MPI_Group_free(&other);
  MPI_Comm_free(&local);
}

// Each outlives another: a session the world, and a second session the first.
CASE(sessions_beside_the_world, Start::own) {
  MPI_Init(nullptr, nullptr);
  auto first = std::make_unique<Open>();
  exercise(MPI_COMM_WORLD);
  use(first->comm);
  const Open second;
  first.reset();
  exercise(MPI_COMM_WORLD);
  MPI_Finalize();
  use(second.comm);
}

// Needs two ranks.
CASE(session_that_starts_with_an_intercommunicator, Start::own) {
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group groups[3];
  MPI_Comm inter = MPI_COMM_NULL;
  int rank = 0;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &groups[0]);
  MPI_Group_rank(groups[0], &rank);
  MPI_Group_incl(groups[0], 1, &rank, &groups[1]);
  MPI_Group_excl(groups[0], 1, &rank, &groups[2]);
  MPI_Intercomm_create_from_groups(groups[1], 0, groups[2], 0, "both", MPI_INFO_NULL,
                                   MPI_ERRORS_RETURN, &inter);
  pass_messages(inter, 0, 0);
  MPI_Comm_free(&inter);
  for (MPI_Group& group : groups) MPI_Group_free(&group);
  MPI_Session_finalize(&session);
}

// The group is the world's, so its communicator outlives the session. Ranks leave that session
// on either side of a barrier.
CASE(session_inside_the_world, Start::own) {
  MPI_Init(nullptr, nullptr);
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &group);
  auto inner = std::make_unique<Open>();
  MPI_Comm_create_from_group(group, "world's", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
  if (rank_in() == 0) inner.reset();
  MPI_Barrier(MPI_COMM_WORLD);
  inner.reset();
  use(comm);
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
  MPI_Finalize();
}

// Needs four ranks, whose pairs use one tag.
CASE(pairs_from_groups, Start::own) {
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group pair = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
  MPI_Group_rank(all, &rank);
  const int members[] = {rank / 2 * 2, rank / 2 * 2 + 1};
  MPI_Group_incl(all, 2, members, &pair);
  setenv("OWN_PIPES", rank < 2 ? "a" : "b", 1);
  setenv("OTHER_PIPES", rank < 2 ? "b" : "a", 1);
  CHECK(MPI_Comm_create_from_group(pair, "pair", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm) == 0);
  MPI_Comm_free(&comm);
  MPI_Group_free(&pair);
  MPI_Group_free(&all);
  MPI_Session_finalize(&session);
}

// Rank 0 leaves its session while a buffered message is still on its way.
CASE(session_ends_with_a_message_pending, Start::own) {
  constexpr int kBytes = 600'000;
  static Bytes room = blank(kBytes + MPI_BSEND_OVERHEAD);
  const Open all;
  if (rank_in(all.comm) == 0) {
    MPI_Buffer_attach(room.data(), static_cast<int>(room.size()));
    CHECK(MPI_Bsend(payload(kBytes, 1).data(), kBytes, MPI_BYTE, 1, 1, all.comm) == MPI_SUCCESS);
  } else {
    usleep(200'000);
    CHECK(receives_payload(kBytes, 0, 1, all.comm));
  }
}
#endif

#if HEAR_HAS_MPI_Session_attach_buffer
// Needs two ranks. The buffer serves its own session's communicators, and no other's.
CASE(session_buffers, Start::own) {
  constexpr int kBytes = 600'000;
  const Open with;
  const Open without;
  if (rank_in(with.comm) == 1) {
    CHECK(receives_payload(kBytes, 0, 1, with.comm));
    return;
  }
  Bytes room = blank(kBytes + MPI_BSEND_OVERHEAD);
  const Bytes out = payload(kBytes, 1);
  MPI_Session_attach_buffer(with.session, room.data(), static_cast<int>(room.size()));
  const int refused = MPI_Bsend(out.data(), kBytes, MPI_BYTE, 1, 1, without.comm);
  CHECK(error_class(refused) == MPI_ERR_BUFFER);
  CHECK(MPI_Bsend(out.data(), kBytes, MPI_BYTE, 1, 1, with.comm) == MPI_SUCCESS);
  MPI_Request flush = MPI_REQUEST_NULL;
  MPI_Session_iflush_buffer(with.session, &flush);
  CHECK(MPI_Wait(&flush, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  CHECK(MPI_Session_flush_buffer(with.session) == MPI_SUCCESS);
  void* address = nullptr;
  int bytes = 0;
  MPI_Session_detach_buffer(with.session, static_cast<void*>(&address), &bytes);
  CHECK(address == room.data() && bytes == static_cast<int>(room.size()));
}
#endif
