// What is still going on when a program calls MPI_Finalize, or starts in its callbacks.
#include <unistd.h>

#include <string>

#include "payload.hpp"
#include "trial.hpp"

using namespace harness;

namespace {

constexpr int kLongBytes = 1 << 20;
constexpr int kBufferBytes = 2 * kLongBytes;
constexpr int kPauseMicroseconds = 200'000;

// The pause leaves the work to the shim's threads.
int overlap_when_deleted(MPI_Comm, int, void* total, void*) {
  const int one = 1;
  const Bytes sent = payload(kLongBytes, rank_in());
  Bytes received = blank(kLongBytes);
  MPI_Request requests[3];
  MPI_Iallreduce(&one, total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(received.data(), kLongBytes, MPI_BYTE, previous_rank(), 0, MPI_COMM_WORLD,
            &requests[1]);
  MPI_Isend(sent.data(), kLongBytes, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD, &requests[2]);
  usleep(kPauseMicroseconds);
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  CHECK(received == payload(kLongBytes, previous_rank()));
  return MPI_SUCCESS;
}

int log_when_deleted(MPI_Comm, int, void* name, void* log) {
  *static_cast<std::string*>(log) += *static_cast<char*>(name);
  return MPI_SUCCESS;
}

}  // namespace

CASE(overlap_in_finalize, Start::own) {
  int total = 0;
  int key = MPI_KEYVAL_INVALID;
  MPI_Init(nullptr, nullptr);
  const int ranks = size_of();
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, overlap_when_deleted, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, &total);
  MPI_Finalize();
  CHECK(total == ranks);
}

CASE(buffered_send_left_to_finalize, Start::own) {
  Bytes buffer = blank(kBufferBytes);
  MPI_Init(nullptr, nullptr);
  if (rank_in() == 0) {
    MPI_Buffer_attach(buffer.data(), kBufferBytes);
    MPI_Bsend(payload(kLongBytes, 0).data(), kLongBytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  } else {
    usleep(kPauseMicroseconds);
    Bytes received = blank(kLongBytes);
    MPI_Recv(received.data(), kLongBytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(received == payload(kLongBytes, 0));
  }
  CHECK(MPI_Finalize() == MPI_SUCCESS);
}

CASE(callbacks_run_once_in_reverse, Start::own) {
  std::string log;
  std::string names = "abc";
  MPI_Init(nullptr, nullptr);
  for (char& name : names) {
    int key = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, log_when_deleted, &key, &log);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &name);
    if (name == 'b') MPI_Comm_delete_attr(MPI_COMM_SELF, key);
    MPI_Comm_free_keyval(&key);
  }
  MPI_Finalize();
  CHECK(log == "bca");
}

CASE(failing_callback_in_finalize, Start::own) {
  int key = MPI_KEYVAL_INVALID;
  const auto fail = [](MPI_Comm, int, void*, void*) -> int { return MPI_ERR_OTHER; };
  MPI_Init(nullptr, nullptr);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, fail, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  MPI_Finalize();
}

#if HEAR_HAS_MPI_Session_init
CASE(overlap_in_finalize_before_a_session_ends, Start::own) {
  int total = 0;
  int key = MPI_KEYVAL_INVALID;
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Init(nullptr, nullptr);
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
  const int ranks = size_of();
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, overlap_when_deleted, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, &total);
  MPI_Finalize();
  MPI_Session_finalize(&session);
  CHECK(total == ranks);
}
#endif
