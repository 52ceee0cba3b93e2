// Matching, probing, cancelling and completing receives, and their errors.
#include <algorithm>
#include <numeric>
#include <thread>
#include <vector>

#include "payload.hpp"
#include "watched.hpp"

using namespace harness;

namespace {

// Nonblocking sends of payloads, which end with this.
class Outbox {
 public:
  Outbox() { data_.reserve(kMost); }
  ~Outbox() {
    MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
  }
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;

  void send(int bytes, int to, int tag, MPI_Comm comm = MPI_COMM_WORLD) {
    MPI_Isend(data_.emplace_back(payload(bytes, tag)).data(), bytes, MPI_BYTE, to, tag, comm,
              &requests_.emplace_back());
  }

 private:
  static constexpr std::size_t kMost = 64;
  std::vector<Bytes> data_;
  std::vector<MPI_Request> requests_;
};

enum class Way { wait, test, wait_any, test_any, wait_all, test_all, wait_some, test_some };
constexpr std::array kWays{Way::wait,     Way::test,     Way::wait_any,  Way::test_any,
                           Way::wait_all, Way::test_all, Way::wait_some, Way::test_some};

// Completes the active requests, and returns the last error. `statuses` may be null, to ignore
// them.
int complete(Way way, std::vector<MPI_Request>& requests, MPI_Status* statuses) {
  const int count = static_cast<int>(requests.size());
  std::vector<MPI_Status> room(count);
  std::vector<int> indices(count);
  MPI_Status* one = statuses != nullptr ? room.data() : MPI_STATUS_IGNORE;
  MPI_Status* many = statuses != nullptr ? room.data() : MPI_STATUSES_IGNORE;
  int error = MPI_SUCCESS;
  for (int ended = 0, done = 0; ended < count; ended += done) {
    int result = MPI_SUCCESS;
    done = 1;
    std::iota(indices.begin(), indices.end(), ended);
    if (way == Way::wait) result = MPI_Wait(&requests[ended], one);
    if (way == Way::test) result = MPI_Test(&requests[ended], &done, one);
    if (way == Way::wait_any) result = MPI_Waitany(count, requests.data(), indices.data(), one);
    if (way == Way::test_any)
      result = MPI_Testany(count, requests.data(), indices.data(), &done, one);
    if (way == Way::wait_all) result = MPI_Waitall(count, requests.data(), many);
    if (way == Way::test_all) result = MPI_Testall(count, requests.data(), &done, many);
    if (way == Way::wait_some)
      result = MPI_Waitsome(count, requests.data(), &done, indices.data(), many);
    if (way == Way::test_some)
      result = MPI_Testsome(count, requests.data(), &done, indices.data(), many);
    if (way == Way::wait_all || way == Way::test_all) done *= count;
    if (result != MPI_SUCCESS) error = result;
    for (int i = 0; i < done && statuses != nullptr; ++i) statuses[indices[i]] = room[i];
  }
  return error;
}

}  // namespace

// A short message must not overtake a long one, whether the receives come first or last.
CASE(wildcards_and_order) {
  const int each = static_cast<int>(kSizes.size());
  const auto length = [&](int tag) { return kSizes[(each - 1 + tag * 4) % each]; };
  for (const bool receives_first : {true, false}) {
    const int count = rank_in() == 0 ? each * size_of() : 0;
    std::vector<Bytes> in(count, blank(kSizes.back()));
    std::vector<MPI_Request> requests(count);
    std::vector<MPI_Status> statuses(count);
    const auto post = [&] {
      for (int i = 0; i < count; ++i)
        MPI_Irecv(in[i].data(), kSizes.back(), MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG,
                  MPI_COMM_WORLD, &requests[i]);
    };
    Outbox outbox;
    if (receives_first) post();
    MPI_Barrier(MPI_COMM_WORLD);
    for (int tag = 0; tag < each; ++tag) outbox.send(length(tag), 0, tag);
    for (int rank = 0; rank < size_of() && count > 0 && !receives_first; ++rank)
      MPI_Probe(rank, each - 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!receives_first) post();
    MPI_Waitall(count, requests.data(), statuses.data());
    std::vector<int> next(size_of());
    for (int i = 0; i < count; ++i) {
      const int tag = next.at(statuses[i].MPI_SOURCE)++;
      CHECK(describes(statuses[i], statuses[i].MPI_SOURCE, tag, length(tag)));
      CHECK(in[i] == payload(length(tag), tag) + blank(kSizes.back() - length(tag)));
    }
  }
}

CASE(probes) {
  const int from = previous_rank();
  for (const int bytes : kSizes) {
    Outbox outbox;
    for (const int tag : {1, 2, 3}) outbox.send(bytes, next_rank(), tag);
    MPI_Status status;
    MPI_Message messages[2];
    int found = 0;
    MPI_Probe(from, 3, MPI_COMM_WORLD, &status);
    CHECK(describes(status, from, 3, bytes));
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &status);
    CHECK(found == 1 && describes(status, from, 1, bytes));
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &messages[0], &status);
    CHECK(describes(status, from, 1, bytes));
    MPI_Improbe(from, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &messages[1], &status);
    CHECK(found == 1 && describes(status, from, 2, bytes));
    CHECK(receives_payload(bytes, from, 3));
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(found == 0);

    Bytes in = blank(bytes);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Mrecv(in.data(), bytes, MPI_BYTE, &messages[1], &status);
    CHECK(in == payload(bytes, 2) && describes(status, from, 2, bytes));
    MPI_Imrecv(in.data(), bytes, MPI_BYTE, &messages[0], &request);
    MPI_Wait(&request, &status);
    CHECK(in == payload(bytes, 1) && describes(status, from, 1, bytes));
    CHECK(messages[0] == MPI_MESSAGE_NULL && messages[1] == MPI_MESSAGE_NULL);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

CASE(null_peers) {
  Bytes data = blank(4);
  MPI_Status status{};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Message message = MPI_MESSAGE_NULL;
  const auto is_from_nobody = [&] {
    return describes(std::exchange(status, {}), MPI_PROC_NULL, MPI_ANY_TAG, 0) && data == blank(4);
  };
  CHECK(MPI_Ssend(data.data(), 4, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD) == MPI_SUCCESS);
  CHECK(MPI_Bsend(data.data(), 4, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD) == MPI_SUCCESS);
  MPI_Recv(data.data(), 4, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status);
  CHECK(is_from_nobody());
  MPI_Sendrecv_replace(data.data(), 4, MPI_BYTE, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, MPI_COMM_WORLD,
                       &status);
  CHECK(is_from_nobody());
  MPI_Recv_init(data.data(), 4, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
  MPI_Start(&request);
  MPI_Wait(&request, &status);
  MPI_Request_free(&request);
  CHECK(is_from_nobody());
  MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &message, &status);
  CHECK(is_from_nobody() && message == MPI_MESSAGE_NO_PROC);
  MPI_Mrecv(data.data(), 4, MPI_BYTE, &message, &status);
  CHECK(is_from_nobody());
}

CASE(cancelled_receives) {
  for (const int bytes : kFewSizes) {
    Bytes in = blank(bytes);
    MPI_Request requests[2];
    MPI_Status status;
    MPI_Irecv(in.data(), bytes, MPI_BYTE, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Recv_init(in.data(), bytes, MPI_BYTE, previous_rank(), 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Start(&requests[1]);
    for (MPI_Request& request : requests) {
      int cancelled = 0;
      MPI_Cancel(&request);
      MPI_Wait(&request, &status);
      MPI_Test_cancelled(&status, &cancelled);
      CHECK(cancelled == 1 && in == blank(bytes));
    }
    MPI_Barrier(MPI_COMM_WORLD);

    // Once it is matched, it is too late.
    Outbox outbox;
    outbox.send(bytes, next_rank(), 1);
    MPI_Probe(previous_rank(), 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Start(&requests[1]);
    MPI_Cancel(&requests[1]);
    MPI_Wait(&requests[1], &status);
    CHECK(in == payload(bytes, 1) && describes(status, previous_rank(), 1, bytes));
    MPI_Request_free(&requests[1]);
  }
}

// A persistent and a plain receive, a send, the library's own request, and a collective.
CASE(mixed_requests) {
  constexpr int kLong = 300'000;
  const int from = previous_rank();
  Bytes first = blank(kLong);
  MPI_Request persistent = MPI_REQUEST_NULL;
  MPI_Recv_init(first.data(), kLong, MPI_BYTE, from, MPI_ANY_TAG, MPI_COMM_WORLD, &persistent);
  int tag = 0;
  for (const Way way : kWays) {
    for (const bool ignoring : {false, true}) {
      const Bytes out = payload(9, ++tag);
      Bytes second = blank(9);
      int shared = rank_in() == 0 ? tag : 0;
      std::vector<MPI_Request> requests(5, persistent);
      MPI_Status statuses[5];
      Outbox outbox;
      MPI_Startall(1, requests.data());
      MPI_Ibarrier(MPI_COMM_WORLD, &requests[1]);
      MPI_Irecv(second.data(), 9, MPI_BYTE, from, 0, MPI_COMM_WORLD, &requests[2]);
      outbox.send(kLong, next_rank(), tag);
      MPI_Issend(out.data(), 9, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD, &requests[3]);
      MPI_Ibcast(&shared, 1, MPI_INT, 0, MPI_COMM_WORLD, &requests[4]);
      for (int done = 0; done == 0 && way == Way::test;)
        MPI_Request_get_status(persistent, &done, MPI_STATUS_IGNORE);
      CHECK(complete(way, requests, ignoring ? nullptr : statuses) == MPI_SUCCESS);
      CHECK(first == payload(kLong, tag) && second == out && shared == tag);
      CHECK(requests[0] == persistent && std::ranges::count(requests, MPI_REQUEST_NULL) == 4);
      CHECK(ignoring ||
            (describes(statuses[0], from, tag, kLong) && describes(statuses[2], from, 0, 9)));
    }
  }
  MPI_Request_free(&persistent);
}

CASE(truncation) {
  const Watched watched;
  const int from = previous_rank();
  for (const int bytes : kSizes) {
    if (bytes == 0) continue;
    for (const int room : {0, bytes / 2, bytes - 1}) {
      Outbox outbox;
      Bytes in = blank(bytes);
      MPI_Status status;
      outbox.send(bytes, next_rank(), 1, watched.comm);
      CHECK(refused(MPI_Recv(in.data(), room, MPI_BYTE, from, 1, watched.comm, &status),
                    MPI_ERR_TRUNCATE));
      CHECK(in == payload(room, 1) + blank(bytes - room) && describes(status, from, 1, room));
    }
  }
  for (const Way way : kWays) {
    for (const bool ignoring : {false, true}) {
      Outbox outbox;
      Bytes in = blank(16);
      std::vector<MPI_Request> requests(2);
      MPI_Status statuses[2];
      MPI_Irecv(in.data(), 8, MPI_BYTE, from, 1, MPI_COMM_WORLD, &requests[0]);
      MPI_Irecv(&in[8], 4, MPI_BYTE, from, 2, watched.comm, &requests[1]);
      outbox.send(8, next_rank(), 1);
      outbox.send(8, next_rank(), 2, watched.comm);
      const bool in_status = way >= Way::wait_all;
      check(refused(complete(way, requests, ignoring ? nullptr : statuses),
                    in_status ? MPI_ERR_IN_STATUS : MPI_ERR_TRUNCATE),
            "truncation unreported in way " + std::to_string(static_cast<int>(way)) +
                (ignoring ? " without statuses" : ""));
      CHECK(in == payload(8, 1) + payload(4, 2) + blank(4));
      if (!in_status || ignoring) continue;
      CHECK(error_class(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE);
      if (way < Way::wait_some) CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS);
    }
  }
}

CASE(bad_message_arguments) {
  const Watched watched;
  MPI_Comm comm = watched.comm;
  MPI_Datatype uncommitted = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 1, 2, MPI_INT, &uncommitted);
  int data[4] = {};
  CHECK(refused(MPI_Send(data, -1, MPI_INT, 0, 0, comm), MPI_ERR_COUNT));
  CHECK(refused(MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, comm), MPI_ERR_TYPE));
  CHECK(refused(MPI_Send(data, 1, uncommitted, 0, 0, comm), MPI_ERR_TYPE));
  CHECK(refused(MPI_Send(nullptr, 1, MPI_INT, 0, 0, comm), MPI_ERR_BUFFER));
  CHECK(refused(MPI_Send(data, 1, MPI_INT, size_of(), 0, comm), MPI_ERR_RANK));
  CHECK(refused(MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, comm), MPI_ERR_TAG));
  CHECK(refused(MPI_Probe(size_of(), 0, comm, MPI_STATUS_IGNORE), MPI_ERR_RANK));
  CHECK(refused(MPI_Bcast(data, 1, MPI_INT, size_of(), comm), MPI_ERR_ROOT));
  CHECK(refused(MPI_Neighbor_alltoall(data, 1, MPI_INT, &data[2], 1, MPI_INT, comm),
                MPI_ERR_TOPOLOGY));
  MPI_Type_free(&uncommitted);
}

// Even ranks face odd ones. Each sends to all of the other group, with its own rank as the tag.
CASE(messages_between_groups) {
  MPI_Comm local = MPI_COMM_NULL;
  MPI_Comm inter = MPI_COMM_NULL;
  int remote = 0;
  MPI_Comm_split(MPI_COMM_WORLD, rank_in() % 2, 0, &local);
  MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, 1 - rank_in() % 2, 0, &inter);
  MPI_Comm_remote_size(inter, &remote);
  for (const int bytes : kFewSizes) {
    Outbox outbox;
    for (int to = 0; to < remote; ++to) outbox.send(bytes, to, rank_in(inter), inter);
    for (int i = 0; i < remote; ++i) {
      MPI_Status status;
      MPI_Probe(MPI_ANY_SOURCE, i, inter, &status);
      CHECK(describes(status, i, i, bytes) && receives_payload(bytes, i, i, inter));
    }
  }
  MPI_Comm_disconnect(&inter);
  MPI_Comm_free(&local);
}

// The threads share a communicator, and take whichever message comes.
CASE(messages_from_threads) {
  constexpr int kThreads = 3;
  constexpr int kRounds = 12;
  const auto length = [](int tag) { return kFewSizes[tag % kFewSizes.size()]; };
  std::vector<int> seen(std::size_t{kThreads} * kRounds);
  const auto work = [&](int thread) {
    for (int round = 0; round < kRounds; ++round) {
      Outbox outbox;
      MPI_Message message = MPI_MESSAGE_NULL;
      MPI_Status status;
      outbox.send(length(thread * kRounds + round), next_rank(), thread * kRounds + round);
      MPI_Mprobe(previous_rank(), MPI_ANY_TAG, MPI_COMM_WORLD, &message, &status);
      const int tag = status.MPI_TAG;
      Bytes in = blank(length(tag));
      MPI_Mrecv(in.data(), length(tag), MPI_BYTE, &message, MPI_STATUS_IGNORE);
      CHECK(in == payload(length(tag), tag));
      ++seen.at(tag);
    }
  };
  std::vector<std::thread> threads(kThreads);
  for (int i = 0; i < kThreads; ++i) threads[i] = std::thread(work, i);
  for (std::thread& thread : threads) thread.join();
  CHECK(std::ranges::count(seen, 1) == std::ssize(seen));
}
