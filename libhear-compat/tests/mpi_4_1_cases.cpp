// The calls of MPI 4.1, and MPICH's streams. Each case needs two ranks.
#include "payload.hpp"
#include "trial.hpp"

using namespace harness;

#if HEAR_HAS_MPI_Request_get_status_all
namespace {

// How many of the requests each of the three calls reports as done.
std::array<int, 3> reported_done(std::array<MPI_Request, 2>& requests) {
  int all = 0;
  int any = 0;
  int some = 0;
  int indices[2];
  MPI_Request_get_status_all(2, requests.data(), &all, MPI_STATUSES_IGNORE);
  MPI_Request_get_status_any(2, requests.data(), indices, &any, MPI_STATUS_IGNORE);
  MPI_Request_get_status_some(2, requests.data(), &some, indices, MPI_STATUSES_IGNORE);
  return {2 * all, any, some};
}

}  // namespace

CASE(statuses_of_many_requests) {
  for (const int bytes : kFewSizes) {
    if (rank_in() == 1) {
      for (const int tag : {1, 2}) {
        MPI_Barrier(MPI_COMM_WORLD);
        send_payload(bytes, 0, tag);
      }
      continue;
    }
    std::array<Bytes, 2> data{blank(bytes), blank(bytes)};
    std::array<MPI_Request, 2> requests{};
    MPI_Recv_init(data[0].data(), bytes, MPI_BYTE, 1, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Start(&requests[0]);
    MPI_Irecv(data[1].data(), bytes, MPI_BYTE, 1, 2, MPI_COMM_WORLD, &requests[1]);
    const std::array<MPI_Request, 2> handles = requests;
    CHECK(reported_done(requests) == std::array{0, 0, 0});
#if HEAR_HAS_MPIX_Request_is_complete
    CHECK(MPIX_Request_is_complete(requests[0]) == 0);
#endif

    MPI_Barrier(MPI_COMM_WORLD);
    while (reported_done(requests)[1] == 0) {
    }
    CHECK(reported_done(requests) == std::array{0, 1, 1} && data[0] == payload(bytes, 1));

    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Status statuses[2];
    for (int done = 0; done == 0;) MPI_Request_get_status_all(2, requests.data(), &done, statuses);
    CHECK(describes(statuses[0], 1, 1, bytes) && describes(statuses[1], 1, 2, bytes));
    CHECK(requests == handles && data[1] == payload(bytes, 2));
    MPI_Waitall(2, requests.data(), statuses);
    CHECK(describes(statuses[0], 1, 1, bytes) && describes(statuses[1], 1, 2, bytes));
    MPI_Request_free(&requests[0]);
  }
}

CASE(status_of_a_failed_request) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  if (rank_in() == 1) {
    send_payload(8, 0, 1, comm);
  } else {
    char too_short[4];
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    MPI_Irecv(too_short, sizeof(too_short), MPI_BYTE, 1, 1, comm, &request);
    int result = MPI_SUCCESS;
    for (int done = 0; done == 0;) result = MPI_Request_get_status_all(1, &request, &done, &status);
    CHECK(error_class(result) == MPI_ERR_IN_STATUS);
    CHECK(error_class(status.MPI_ERROR) == MPI_ERR_TRUNCATE);
    CHECK(error_class(MPI_Wait(&request, &status)) == MPI_ERR_TRUNCATE);
  }
  MPI_Comm_free(&comm);
}
#endif

#if HEAR_HAS_MPI_Comm_attach_buffer
namespace {

constexpr int kLongBytes = 600'000;

int send_buffered(int tag, MPI_Comm comm) {
  return MPI_Bsend(payload(kLongBytes, tag).data(), kLongBytes, MPI_BYTE, 1, tag, comm);
}

}  // namespace

// Rank 1 receives nothing until rank 0 has sent all, and has seen that its flush is pending.
CASE(automatic_buffer) {
  constexpr int kMessages = 20;
  if (rank_in() == 1) {
    MPI_Barrier(MPI_COMM_WORLD);
    for (int tag = 0; tag < kMessages; ++tag) CHECK(receives_payload(kLongBytes, 0, tag));
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(receives_payload(kLongBytes, 0, kMessages));
    return;
  }
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  for (int tag = 0; tag < kMessages; ++tag) CHECK(send_buffered(tag, MPI_COMM_WORLD) == 0);
  MPI_Request flush = MPI_REQUEST_NULL;
  int done = 1;
  MPI_Buffer_iflush(&flush);
  MPI_Test(&flush, &done, MPI_STATUS_IGNORE);
  CHECK(done == 0);
  CHECK(send_buffered(kMessages, MPI_COMM_WORLD) == 0);  // which the flush must not wait for
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Wait(&flush, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(MPI_Buffer_flush() == MPI_SUCCESS);
  void* address = nullptr;
  int bytes = 0;
  MPI_Buffer_detach(static_cast<void*>(&address), &bytes);
  CHECK(address == MPI_BUFFER_AUTOMATIC);
}

// The buffer holds one message, and serves no other communicator.
CASE(communicator_buffers) {
  MPI_Comm with = MPI_COMM_NULL;
  MPI_Comm without = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &with);
  MPI_Comm_set_errhandler(with, MPI_ERRORS_RETURN);
  Bytes room = blank(kLongBytes + MPI_BSEND_OVERHEAD);
  MPI_Comm_attach_buffer(with, room.data(), static_cast<int>(room.size()));
  MPI_Comm_dup(with, &without);
  if (rank_in() == 0) {
    CHECK(error_class(send_buffered(0, without)) == MPI_ERR_BUFFER);
    CHECK(send_buffered(0, with) == MPI_SUCCESS);
    CHECK(error_class(send_buffered(1, with)) == MPI_ERR_BUFFER);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(MPI_Comm_flush_buffer(with) == MPI_SUCCESS);
    CHECK(send_buffered(1, with) == MPI_SUCCESS);
    MPI_Request flush = MPI_REQUEST_NULL;
    MPI_Comm_iflush_buffer(with, &flush);
    CHECK(MPI_Wait(&flush, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  } else {
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(receives_payload(kLongBytes, 0, 0, with) && receives_payload(kLongBytes, 0, 1, with));
  }
  void* address = nullptr;
  int bytes = 0;
  MPI_Comm_detach_buffer(with, static_cast<void*>(&address), &bytes);
  CHECK(address == room.data() && bytes == static_cast<int>(room.size()));
  if (rank_in() == 0) CHECK(error_class(send_buffered(2, with)) == MPI_ERR_BUFFER);
  MPI_Comm_free(&with);
  MPI_Comm_free(&without);
}
#endif

#if HEAR_HAS_MPIX_Stream_send
// Messages with one tag go between every pair of streams, and are received in the opposite order.
CASE(streams) {
  MPIX_Stream streams[2] = {MPIX_STREAM_NULL, MPIX_STREAM_NULL};
  MPI_Comm comm = MPI_COMM_NULL;
  MPIX_Stream_comm_create_multiplex(MPI_COMM_WORLD, 2, streams, &comm);
  const int peer = 1 - rank_in();
  for (const int bytes : kFewSizes) {
    std::array<Bytes, 4> out;
    std::array<MPI_Request, 4> sends{};
    for (int pair = 0; pair < 4; ++pair) {
      out[pair] = payload(bytes, pair);
      MPIX_Stream_isend(out[pair].data(), bytes, MPI_BYTE, peer, 0, comm, pair / 2, pair % 2,
                        &sends[pair]);
    }
    for (int pair = 3; pair >= 0; --pair) {
      Bytes in = blank(bytes);
      MPI_Status status;
      MPIX_Stream_recv(in.data(), bytes, MPI_BYTE, peer, 0, comm, pair / 2, pair % 2, &status);
      CHECK(in == payload(bytes, pair) && describes(status, peer, 0, bytes));
    }
    MPI_Waitall(4, sends.data(), MPI_STATUSES_IGNORE);
  }
  MPI_Comm_free(&comm);

  MPIX_Stream stream = MPIX_STREAM_NULL;
  CHECK(MPIX_Stream_create(MPI_INFO_NULL, &stream) == MPI_SUCCESS);
  MPIX_Stream_comm_create(MPI_COMM_WORLD, stream, &comm);
  exercise(comm);
  if (rank_in() == 0) send_payload(kFewSizes.back(), 1, 5, comm);
  if (rank_in() == 1) CHECK(receives_payload(kFewSizes.back(), 0, 5, comm));
  MPI_Comm_free(&comm);

  MPI_Comm copy = MPI_COMM_NULL;
  streams[1] = stream;
  MPIX_Stream_comm_create_multiplex(MPI_COMM_WORLD, 2, streams, &comm);
  MPI_Comm_dup(comm, &copy);
  MPI_Comm_free(&comm);
  for (const int index : {0, 1, 2}) {
    MPIX_Comm_get_stream(copy, index, &streams[0]);
    CHECK(streams[0] == (index == 1 ? stream : MPIX_STREAM_NULL));
  }
  MPI_Comm_free(&copy);
  CHECK(MPIX_Stream_free(&stream) == MPI_SUCCESS);
}

CASE(abort_on_enqueue) {
  const int value = 1;
  MPIX_Send_enqueue(&value, 1, MPI_INT, 1 - rank_in(), 0, MPI_COMM_WORLD);
}

CASE(abort_on_threads_as_ranks) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPIX_Threadcomm_init(MPI_COMM_WORLD, 2, &comm);
}
#endif
