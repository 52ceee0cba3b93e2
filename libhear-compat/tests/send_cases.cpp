// The modes and forms of a send, and what must complete without a matching receive.
#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <vector>

#include "payload.hpp"
#include "watched.hpp"

using namespace harness;

namespace {

// Every rank sends to the next. The receive is posted first, as the ready mode requires.
template <typename Send>
void pass_around(const Send& send) {
  for (const int bytes : kSizes) {
    Bytes in = blank(bytes + 3);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    MPI_Irecv(in.data(), bytes + 3, MPI_BYTE, previous_rank(), 7, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    send(payload(bytes, rank_in()).data(), bytes, MPI_BYTE, next_rank(), 7, MPI_COMM_WORLD);
    MPI_Wait(&request, &status);
    CHECK(in == payload(bytes, previous_rank()) + blank(3));
    CHECK(describes(status, previous_rank(), 7, bytes));
  }
}

template <typename Blocking, typename Nonblocking>
void pass_in_each_form(Blocking* blocking, Nonblocking* nonblocking, Nonblocking* persistent) {
  MPI_Request request = MPI_REQUEST_NULL;
  pass_around(blocking);
  pass_around([&](auto... arguments) {
    nonblocking(arguments..., &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(request == MPI_REQUEST_NULL);
  });
  pass_around([&](auto... arguments) {
    persistent(arguments..., &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(request != MPI_REQUEST_NULL);
    MPI_Request_free(&request);
  });
}

template <typename Apart, typename Replacing>
void exchange_with(const Apart& apart, const Replacing& replacing) {
  for (const int bytes : kSizes) {
    Bytes out = payload(bytes, rank_in());
    Bytes in = blank(bytes);
    MPI_Status status;
    apart(&status, out.data(), bytes, MPI_BYTE, next_rank(), 1, in.data(), bytes, MPI_BYTE,
          previous_rank(), MPI_ANY_TAG, MPI_COMM_WORLD);
    CHECK(in == payload(bytes, previous_rank()) && describes(status, previous_rank(), 1, bytes));
    replacing(&status, out.data(), bytes, MPI_BYTE, previous_rank(), 2, next_rank(), 2,
              MPI_COMM_WORLD);
    CHECK(out == payload(bytes, next_rank()) && describes(status, next_rank(), 2, bytes));
  }
}

auto directly(auto* call) {
  return [call](MPI_Status* status, auto... arguments) { call(arguments..., status); };
}

[[maybe_unused]] auto with_wait(auto* call) {
  return [call](MPI_Status* status, auto... arguments) {
    MPI_Request request = MPI_REQUEST_NULL;
    call(arguments..., &request);
    MPI_Wait(&request, status);
  };
}

bool detaches(const Bytes& buffer) {
  void* address = nullptr;
  int bytes = 0;
  MPI_Buffer_detach(static_cast<void*>(&address), &bytes);
  return address == buffer.data() && bytes == std::ssize(buffer);
}

std::set<int> thread_ids() {
  std::set<int> ids;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task"))
    ids.insert(std::stoi(task.path().filename()));
  return ids;
}

int send_when_deleted(MPI_Comm, int, void* calls, void*) {
  exchange_with(directly(MPI_Sendrecv), directly(MPI_Sendrecv_replace));
  pass_around(MPI_Send);
  ++*static_cast<int*>(calls);
  return MPI_SUCCESS;
}

}  // namespace

CASE(standard_sends) {
  pass_in_each_form(MPI_Send, MPI_Isend, MPI_Send_init);
}

CASE(other_send_modes) {
  Bytes buffer = blank(4 << 20);
  MPI_Buffer_attach(buffer.data(), static_cast<int>(buffer.size()));
  pass_in_each_form(MPI_Ssend, MPI_Issend, MPI_Ssend_init);
  pass_in_each_form(MPI_Rsend, MPI_Irsend, MPI_Rsend_init);
  pass_in_each_form(MPI_Bsend, MPI_Ibsend, MPI_Bsend_init);
#if HEAR_HAS_MPI_Send_c
  pass_in_each_form(MPI_Send_c, MPI_Isend_c, MPI_Send_init_c);
  pass_in_each_form(MPI_Ssend_c, MPI_Issend_c, MPI_Ssend_init_c);
  pass_in_each_form(MPI_Rsend_c, MPI_Irsend_c, MPI_Rsend_init_c);
  pass_in_each_form(MPI_Bsend_c, MPI_Ibsend_c, MPI_Bsend_init_c);
#endif
  CHECK(detaches(buffer));
}

CASE(exchanges) {
  exchange_with(directly(MPI_Sendrecv), directly(MPI_Sendrecv_replace));
#if HEAR_HAS_MPI_Sendrecv_c
  exchange_with(directly(MPI_Sendrecv_c), directly(MPI_Sendrecv_replace_c));
  exchange_with(with_wait(MPI_Isendrecv_c), with_wait(MPI_Isendrecv_replace_c));
#endif
#if HEAR_HAS_MPI_Isendrecv
  exchange_with(with_wait(MPI_Isendrecv), with_wait(MPI_Isendrecv_replace));
#endif
}

// Rank 1 has seen the message, and still neither form may end before it is received.
CASE(synchronous_sends_wait) {
  for (const int bytes : kSizes) {
    const Bytes out = payload(bytes, 1);
    int early = 0;
    if (rank_in() == 0) {
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Issend(out.data(), bytes, MPI_BYTE, 1, 1, MPI_COMM_WORLD, &request);
      CHECK(receives_payload(0, 1, 2));
      for (int i = 0; i < 20 && early == 0; ++i) MPI_Test(&request, &early, MPI_STATUS_IGNORE);
      send_payload(0, 1, 3);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      MPI_Ssend(out.data(), bytes, MPI_BYTE, 1, 1, MPI_COMM_WORLD);
      send_payload(0, 1, 4);
    } else if (rank_in() == 1) {
      MPI_Probe(0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      send_payload(0, 0, 2);
      CHECK(receives_payload(0, 0, 3) && receives_payload(bytes, 0, 1));
      MPI_Probe(0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      for (int i = 0; i < 200 && early == 0; ++i)
        MPI_Iprobe(0, 4, MPI_COMM_WORLD, &early, MPI_STATUS_IGNORE);
      CHECK(receives_payload(bytes, 0, 1) && receives_payload(0, 0, 4));
    }
    CHECK(early == 0);
  }
}

CASE(buffered_sends) {
  const Watched watched;
  for (const int bytes : kSizes) {
    Bytes buffer = blank(bytes + MPI_BSEND_OVERHEAD);
    Bytes out = payload(bytes, 1);
    MPI_Buffer_attach(buffer.data(), static_cast<int>(buffer.size()));
    CHECK(MPI_Bsend(out.data(), bytes, MPI_BYTE, next_rank(), 1, watched.comm) == MPI_SUCCESS);
    std::ranges::fill(out, kBlank);
    MPI_Barrier(MPI_COMM_WORLD);
    // Rank 0 detaches while its message may still be on its way.
    if (rank_in() == 0) CHECK(detaches(buffer));
    CHECK(receives_payload(bytes, previous_rank(), 1, watched.comm));
    if (rank_in() != 0) CHECK(detaches(buffer));
  }

  constexpr int kBytes = 100'000;
  Bytes buffer = blank(kBytes / 2);
  const Bytes out = payload(kBytes, 1);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Buffer_attach(buffer.data(), kBytes / 2);
  CHECK(refused(MPI_Bsend(out.data(), kBytes, MPI_BYTE, 0, 1, watched.comm), MPI_ERR_BUFFER));
  CHECK(refused(MPI_Ibsend(out.data(), kBytes, MPI_BYTE, 0, 1, watched.comm, &request),
                MPI_ERR_BUFFER));
  MPI_Bsend_init(out.data(), kBytes, MPI_BYTE, 0, 1, watched.comm, &request);
  CHECK(refused(MPI_Start(&request), MPI_ERR_BUFFER));
  MPI_Request_free(&request);
  CHECK(detaches(buffer));
}

// Nothing is received until all is sent. The flood is more than the shim holds at once, and starts
// while the receiver makes no call. It also passes without the shim.
CASE(eager_sends) {
  const int bytes = static_cast<int>(parameter("EAGER_BYTES", 4040));
  send_payload(bytes, next_rank(), 1);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(receives_payload(bytes, previous_rank(), 1));

  constexpr int kFlood = 3000;
  const Bytes out = payload(bytes, 2);
  std::vector<MPI_Request> requests(rank_in() == 0 ? kFlood : 0);
  for (MPI_Request& request : requests)
    MPI_Isend(out.data(), bytes, MPI_BYTE, 1, 2, MPI_COMM_WORLD, &request);
  if (rank_in() == 0) std::filesystem::create_directory("flooded");
  while (!std::filesystem::exists("flooded")) sched_yield();
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < kFlood && rank_in() == 1; ++i) CHECK(receives_payload(bytes, 0, 2));
}

// The library may give both the same handle.
CASE(two_small_sends) {
  const Bytes out[] = {payload(4, 0), payload(4, 1)};
  MPI_Request requests[2];
  for (const int i : {0, 1})
    MPI_Isend(out[i].data(), 4, MPI_BYTE, next_rank(), i, MPI_COMM_WORLD, &requests[i]);
  for (const int i : {1, 0}) {
    CHECK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE) == MPI_SUCCESS &&
          requests[i] == MPI_REQUEST_NULL);
    CHECK(receives_payload(4, previous_rank(), i));
  }
}

CASE(progress_inside_barrier) {
  constexpr int kBytes = 1'000'000;
  const bool sending = rank_in() == 0;
  for (const int absent : {1, 0}) {
    Bytes data = sending ? payload(kBytes, absent) : blank(kBytes);
    MPI_Request request = MPI_REQUEST_NULL;
    if (sending) MPI_Isend(data.data(), kBytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    if (rank_in() == 1) MPI_Irecv(data.data(), kBytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    if (rank_in() != absent) MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank_in() == 1) CHECK(data == payload(kBytes, absent));
  }
}

// The request and the communicator both go before the message does.
CASE(freed_sends) {
  for (const int bytes : kFewSizes) {
    const Bytes out = payload(bytes, 1);
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if (rank_in() == 0) {
      MPI_Isend(out.data(), bytes, MPI_BYTE, 1, 1, comm, &request);
      MPI_Request_free(&request);
      MPI_Ssend_init(out.data(), bytes, MPI_BYTE, 1, 1, comm, &request);
      MPI_Start(&request);
      MPI_Request_free(&request);
      CHECK(request == MPI_REQUEST_NULL);
      MPI_Comm_free(&comm);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank_in() == 1)
      CHECK(receives_payload(bytes, 0, 1, comm) && receives_payload(bytes, 0, 1, comm));
    if (rank_in() != 0) MPI_Comm_free(&comm);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

// It must be the job's first case, to see the threads start.
CASE(chopping_threads) {
  cpu_set_t bound;
  sched_getaffinity(0, sizeof(bound), &bound);
  const auto exchange = [](int bytes) {
    Bytes data = payload(bytes, rank_in());
    MPI_Sendrecv_replace(data.data(), bytes, MPI_BYTE, next_rank(), 0, previous_rank(), 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(data == payload(bytes, previous_rank()));
  };
  exchange(900);
  const std::set<int> before = thread_ids();
  exchange(1'000'000);
  int threads = 1;
  for (const int id : thread_ids()) {
    if (before.contains(id)) continue;
    cpu_set_t own;
    CHECK(sched_getaffinity(id, sizeof(own), &own) == 0 && CPU_EQUAL(&own, &bound));
    ++threads;
  }
  CHECK(threads == std::min(CPU_COUNT(&bound), static_cast<int>(parameter("HEAR_THREADS", 1))));
}

CASE(messages_in_finalize, Start::own) {
  int calls = 0;
  int key = MPI_KEYVAL_INVALID;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_when_deleted, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, &calls);
  MPI_Finalize();
  CHECK(calls == 1);
}
