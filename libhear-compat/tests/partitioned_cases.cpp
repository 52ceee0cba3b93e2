// Partitioned messages, from each rank to the next.
#include <span>
#include <thread>
#include <vector>

#include "payload.hpp"
#include "watched.hpp"

#if HEAR_HAS_MPI_Psend_init

using namespace harness;

namespace {

constexpr int kTag = 5;

MPI_Request sending(const Bytes& data, int partitions, int to = next_rank(),
                    MPI_Comm comm = MPI_COMM_WORLD) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Psend_init(const_cast<char*>(data.data()), partitions, std::ssize(data) / partitions,
                 MPI_BYTE, to, kTag, comm, MPI_INFO_NULL, &request);
  return request;
}

MPI_Request receiving(Bytes& data, int partitions, int from = previous_rank(),
                      MPI_Comm comm = MPI_COMM_WORLD) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Precv_init(data.data(), partitions, std::ssize(data) / partitions, MPI_BYTE, from, kTag, comm,
                 MPI_INFO_NULL, &request);
  return request;
}

bool has_arrived(MPI_Request request, int partition) {
  int flag = 0;
  MPI_Parrived(request, partition, &flag);
  return flag != 0;
}

void free_all(std::span<MPI_Request> requests) {
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

}  // namespace

CASE(partitioned_restarts) {
  for (const int bytes : {0, 24, 60'000, 960'000}) {
    Bytes out = blank(bytes);
    Bytes in = blank(bytes);
    MPI_Request requests[] = {receiving(in, 4), sending(out, 6)};
    for (int round = 0; round < 3; ++round) {
      payload(bytes, round + rank_in()).copy(out.data(), bytes);
      MPI_Startall(2, requests);
      int list[] = {5, 0, 1};
      MPI_Pready(4, requests[1]);
      MPI_Pready_list(3, list, requests[1]);
      MPI_Pready_range(2, 3, requests[1]);
      MPI_Status statuses[2];
      MPI_Waitall(2, requests, statuses);
      CHECK(in == payload(bytes, round + previous_rank()));
      CHECK(describes(statuses[0], previous_rank(), kTag, bytes));
    }
    free_all(requests);
  }
}

// The first half of the message is a third and a half of the receiver's partitions.
CASE(partitioned_arrival) {
  const Bytes out = payload(600, 1);
  Bytes in = blank(600);
  MPI_Request requests[] = {receiving(in, 3), sending(out, 2)};
  CHECK(has_arrived(requests[0], 0));
  MPI_Startall(2, requests);
  MPI_Pready(0, requests[1]);
  while (!has_arrived(requests[0], 0)) continue;
  CHECK(in.starts_with(out.substr(0, 200)));
  CHECK(!has_arrived(requests[0], 1) && !has_arrived(requests[0], 2));
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Pready(1, requests[1]);
  while (!has_arrived(requests[0], 1)) continue;
  CHECK(in.starts_with(out.substr(0, 400)));
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  free_all(requests);
}

// An ordinary message with the same tag matches neither.
CASE(partitioned_match_in_order_of_init) {
  const Bytes out[] = {payload(100, 1), payload(100, 2)};
  Bytes in[] = {blank(100), blank(100)};
  MPI_Request requests[] = {receiving(in[0], 1), receiving(in[1], 1), sending(out[0], 1),
                            sending(out[1], 1)};
  for (const int i : {0, 1, 3, 2}) MPI_Start(&requests[i]);
  send_payload(100, next_rank(), kTag);
  for (const int i : {3, 2}) MPI_Pready(0, requests[i]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  CHECK(in[0] == out[0] && in[1] == out[1] && receives_payload(100, previous_rank(), kTag));
  free_all(requests);
}

CASE(partitioned_from_threads) {
  constexpr int kThreads = 4;
  constexpr int kPartitions = 120;
  const Bytes out = payload(240'000, 3);
  Bytes in = blank(2 * out.size());
  MPI_Datatype every_other = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_BYTE, 0, 2, &every_other);
  MPI_Type_commit(&every_other);
  MPI_Request requests[] = {MPI_REQUEST_NULL, sending(out, kPartitions)};
  MPI_Precv_init(in.data(), 50, std::ssize(out) / 50, every_other, previous_rank(), kTag,
                 MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
  MPI_Type_free(&every_other);
  MPI_Startall(2, requests);
  std::vector<std::jthread> threads(kThreads);
  for (int first = 0; first < kThreads; ++first) {
    threads[first] = std::jthread([first, request = requests[1]] {
      for (int i = first; i < kPartitions; i += kThreads) MPI_Pready(i, request);
    });
  }
  threads.clear();
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  Bytes expected = blank(in.size());
  for (std::size_t i = 0; i < out.size(); ++i) expected[2 * i] = out[i];
  CHECK(in == expected);
  free_all(requests);
}

CASE(partitioned_with_nobody) {
  Bytes data = blank(8);
  MPI_Request requests[] = {receiving(data, 2, MPI_PROC_NULL), sending(data, 2, MPI_PROC_NULL)};
  MPI_Status statuses[2];
  MPI_Startall(2, requests);
  CHECK(MPI_Pready_range(0, 1, requests[1]) == MPI_SUCCESS && has_arrived(requests[0], 1));
  MPI_Waitall(2, requests, statuses);
  CHECK(describes(statuses[0], MPI_PROC_NULL, MPI_ANY_TAG, 0) && data == blank(8));
  free_all(requests);
}

CASE(partitioned_mistakes) {
  const Watched watched;
  const Bytes out = payload(16, 1);
  Bytes in = blank(8);
  int flag = 0;
  MPI_Request requests[] = {receiving(in, 2, previous_rank(), watched.comm),
                            sending(out, 2, next_rank(), watched.comm)};
  MPI_Request unmade = MPI_REQUEST_NULL;
  CHECK(refused(MPI_Precv_init(in.data(), 1, 1, MPI_BYTE, MPI_ANY_SOURCE, 0, watched.comm,
                               MPI_INFO_NULL, &unmade),
                MPI_ERR_RANK));
  CHECK(refused(MPI_Pready(0, requests[1]), MPI_ERR_REQUEST));
  MPI_Startall(2, requests);
  CHECK(refused(MPI_Pready(0, requests[0]), MPI_ERR_REQUEST));
  CHECK(refused(MPI_Parrived(requests[1], 0, &flag), MPI_ERR_REQUEST));
  CHECK(refused(MPI_Pready_range(0, 2, requests[1]), MPI_ERR_OTHER));
  CHECK(refused(MPI_Parrived(requests[0], -1, &flag), MPI_ERR_OTHER));
  MPI_Pready(0, requests[1]);
  CHECK(refused(MPI_Pready(0, requests[1]), MPI_ERR_REQUEST));
  MPI_Pready(1, requests[1]);
  CHECK(refused(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE));
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  CHECK(in == out.substr(0, 8));
  free_all(requests);
}

#endif
