// Consequences of having one transport and one progress engine: communicators and pending
// operations cost the library no more than they do natively, and the shim's calls block only where
// the library's do.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <mutex>
#include <numeric>
#include <thread>
#include <vector>

#include "payload.hpp"
#include "watched.hpp"

using namespace harness;

namespace {

bool carries_data(MPI_Comm comm) {
  int one = 1;
  int theirs = 0;
  MPI_Sendrecv(&one, 1, MPI_INT, next_rank(comm), 0, &theirs, 1, MPI_INT, previous_rank(comm), 0,
               comm, MPI_STATUS_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, &theirs, 1, MPI_INT, MPI_SUM, comm);
  return theirs == size_of(comm);
}

// Runs `body(parent, thread)` in four threads, each with a duplicate of the world.
void in_threads(const auto& body) {
  std::vector<MPI_Comm> parents(4);
  for (MPI_Comm& parent : parents) MPI_Comm_dup(MPI_COMM_WORLD, &parent);
  std::vector<std::thread> threads;
  threads.reserve(parents.size());
  for (MPI_Comm parent : parents) threads.emplace_back(body, parent, threads.size());
  for (std::thread& thread : threads) thread.join();
  for (MPI_Comm& parent : parents) MPI_Comm_free(&parent);
}

}  // namespace

CASE(threads_make_communicators) {
  std::mutex self_mutex;
  std::atomic<int> wrong = 0;
  in_threads([&](MPI_Comm parent, std::size_t thread) {
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Comm_group(parent, &all);
    for (int round = 0; round < 6; ++round) {
      MPI_Comm made = MPI_COMM_NULL;
      if (round % 2 == 0) MPI_Comm_create_group(parent, all, static_cast<int>(thread), &made);
      if (round % 2 == 1) MPI_Comm_dup(parent, &made);
      wrong += carries_data(made) ? 0 : 1;
      MPI_Comm_free(&made);
      const std::lock_guard lock(self_mutex);
      MPI_Comm_dup(MPI_COMM_SELF, &made);
      MPI_Comm_free(&made);
    }
    MPI_Group_free(&all);
  });
  CHECK(wrong == 0);
}

// Needs two ranks, whose threads make the intercommunicators in opposite orders.
CASE(threads_make_intercommunicators) {
  std::vector<MPI_Comm> alone(4);
  for (MPI_Comm& comm : alone) MPI_Comm_dup(MPI_COMM_SELF, &comm);
  std::atomic<int> wrong = 0;
  in_threads([&](MPI_Comm parent, std::size_t thread) {
    usleep(2000 * (rank_in() == 0 ? thread : 3 - thread));
    MPI_Comm inter = MPI_COMM_NULL;
    MPI_Intercomm_create(alone[thread], 0, parent, next_rank(), 7, &inter);
    std::size_t theirs = 99;
    MPI_Sendrecv(&thread, sizeof(thread), MPI_BYTE, 0, 0, &theirs, sizeof(theirs), MPI_BYTE, 0, 0,
                 inter, MPI_STATUS_IGNORE);
    wrong += theirs == thread ? 0 : 1;
    MPI_Comm_free(&inter);
  });
  for (MPI_Comm& comm : alone) MPI_Comm_free(&comm);
  CHECK(wrong == 0);
}

// Each thread has a tag of its own on one communicator, so all share one link.
CASE(threads_share_a_link) {
  constexpr int kMessages = 60;
  std::atomic<int> wrong = 0;
  in_threads([&](MPI_Comm, std::size_t thread) {
    const int tag = static_cast<int>(thread);
    const auto bytes_of = [](int i) { return i % 20 == 19 ? 300'000 : i % 5 == 4 ? 9000 : i; };
    std::vector<Bytes> out;
    std::vector<MPI_Request> requests(kMessages);
    out.reserve(kMessages);
    for (int i = 0; i < kMessages; ++i) {
      MPI_Isend(out.emplace_back(payload(bytes_of(i), tag)).data(), bytes_of(i), MPI_BYTE,
                next_rank(), tag, MPI_COMM_WORLD, &requests[i]);
    }
    for (int i = 0; i < kMessages; ++i)
      wrong += receives_payload(bytes_of(i), previous_rank(), tag) ? 0 : 1;
    MPI_Waitall(kMessages, requests.data(), MPI_STATUSES_IGNORE);
  });
  CHECK(wrong == 0);
}

// Rank 1 starts nothing until rank 0 has started all.
CASE(nonblocking_calls_do_not_block) {
  for (const bool reduces_first : {false, true}) {
    std::vector<MPI_Request> requests(5, MPI_REQUEST_NULL);
    std::vector<MPI_Comm> copies(2);
    int sum = 1;
    int most = rank_in();
    if (rank_in() == 1) CHECK(receives_payload(8, 0, 0));
    if (reduces_first)
      MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[2]);
    MPI_Comm_idup(MPI_COMM_WORLD, &copies[0], &requests[0]);
    MPI_Iallreduce(MPI_IN_PLACE, &most, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &requests[3]);
    MPI_Ibarrier(MPI_COMM_WORLD, &requests[4]);
    MPI_Comm_idup(MPI_COMM_WORLD, &copies[1], &requests[1]);
    if (!reduces_first)
      MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[2]);
    if (rank_in() == 0) send_payload(8, 1, 0);
    MPI_Waitall(5, requests.data(), MPI_STATUSES_IGNORE);
    CHECK(sum == size_of() && most == size_of() - 1);
    for (MPI_Comm& copy : copies) {
      CHECK(carries_data(copy));
      MPI_Comm_free(&copy);
    }
  }
}

// The standard forbids it, but the libraries allow it, and mpi4py's tests count on that.
CASE(blocking_and_nonblocking_collectives_in_either_order) {
  for (MPI_Op op : {MPI_SUM, MPI_MAX}) {
    int pending = 10 + rank_in();
    int blocking = 20 + rank_in();
    MPI_Request request = MPI_REQUEST_NULL;
    for (const int starter : {0, -1, 1}) {
      if (starter == rank_in())
        MPI_Iallreduce(MPI_IN_PLACE, &pending, 1, MPI_INT, op, MPI_COMM_WORLD, &request);
      if (starter >= 0) continue;
      MPI_Barrier(MPI_COMM_WORLD);
      MPI_Allreduce(MPI_IN_PLACE, &blocking, 1, MPI_INT, op, MPI_COMM_WORLD);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(pending == (op == MPI_SUM ? 21 : 11) && blocking == (op == MPI_SUM ? 41 : 21));
  }
}

// Too long to be gathered, so that each rank needs the other to run the operation.
CASE(a_long_user_reduction_ends_before_a_blocking_call, Start::own) {
  MPI_Init(nullptr, nullptr);
  MPI_Op add = MPI_OP_NULL;
  MPI_Op_create(
      [](void* in, void* in_out, int* count, MPI_Datatype*) {
        for (int i = 0; i < *count; ++i) static_cast<int*>(in_out)[i] += static_cast<int*>(in)[i];
      },
      1, &add);
  std::vector<int> values(2'200'000, 1);
  int one = 1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_INT, add,
                 MPI_COMM_WORLD, &request);
  if (rank_in() == 1) MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(values.back() == size_of() && one == size_of());
  MPI_Finalize();
}

// More than Open MPI's sequence numbers can tell apart, while the receiver is away.
CASE(a_hundred_thousand_pending_sends) {
  constexpr int kMessages = 100'000;
  std::vector<int> numbers(kMessages);
  std::iota(numbers.begin(), numbers.end(), 0);
  if (rank_in() == 0) {
    std::vector<MPI_Request> requests(kMessages);
    for (int i = 0; i < kMessages; ++i) {
      MPI_Isend(&numbers[i], 1, MPI_INT, 1, i % 2 * (i % 30'000), MPI_COMM_WORLD, &requests[i]);
      int found = 0;  // a look between sends keeps them from sharing a frame
      if (i % 4 == 0) MPI_Iprobe(1, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
    MPI_Waitall(kMessages, requests.data(), MPI_STATUSES_IGNORE);
  } else if (rank_in() == 1) {
    usleep(100'000);
    for (int& number : numbers)
      MPI_Recv(&number, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  CHECK(std::ranges::is_sorted(numbers, std::less_equal{}) && numbers.back() == kMessages - 1);
}

// The sender's only calls after its burst go straight to the library.
CASE(a_burst_of_sends_is_not_held_back) {
  constexpr int kMessages = 40;
  std::vector<int> numbers(kMessages, rank_in() == 0 ? 5 : 0);
  std::vector<MPI_Request> requests(kMessages, MPI_REQUEST_NULL);
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (int i = 0; i < kMessages; ++i) {
    if (rank_in() == 0) MPI_Isend(&numbers[i], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[i]);
    if (rank_in() == 1) MPI_Irecv(&numbers[i], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[i]);
  }
  // Rank 1 makes the file once it has them all.
  const std::filesystem::path flag = "burst-has-arrived";
  while (rank_in() == 0 && !std::filesystem::exists(flag) && MPI_Wtime() < start + 30) usleep(500);
  if (rank_in() == 0) CHECK(std::filesystem::remove(flag));
  MPI_Waitall(kMessages, requests.data(), MPI_STATUSES_IGNORE);
  if (rank_in() == 1) CHECK(numbers.back() == 5 && std::filesystem::create_directory(flag));
  MPI_Barrier(MPI_COMM_WORLD);
}

CASE(messages_left_on_a_freed_communicator) {
  for (const int bytes : {4, 3000, 4000}) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int i = 0; i < 2; ++i) send_payload(bytes, next_rank(), 5, comm);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_free(&comm);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    int found = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, 5, comm, &found, MPI_STATUS_IGNORE);
    send_payload(bytes, next_rank(), 6, comm);
    CHECK(found == 0 && receives_payload(bytes, previous_rank(), 6, comm));
    MPI_Comm_free(&comm);
  }
}

// MPICH has 2,048. Each has a receive and a reduction pending at one time.
CASE(nearly_all_the_librarys_communicators) {
  constexpr std::size_t kCommunicators = 1500;
  std::vector<MPI_Comm> comms(kCommunicators);
  std::vector<int> values(2 * kCommunicators, 1);
  std::vector<MPI_Request> requests(2 * kCommunicators, MPI_REQUEST_NULL);
  for (MPI_Comm& comm : comms) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  const std::ptrdiff_t threads = thread_count();
  for (std::size_t i = 0; i < kCommunicators; ++i) {
    MPI_Irecv(&values[2 * i], 1, MPI_INT, previous_rank(), 0, comms[i], &requests[2 * i]);
    if (i % 10 != 0) continue;
    MPI_Iallreduce(MPI_IN_PLACE, &values[2 * i + 1], 1, MPI_INT, MPI_SUM, comms[i],
                   &requests[2 * i + 1]);
  }
  CHECK(thread_count() <= threads + 1);
  for (int i = kCommunicators; i-- > 0;) MPI_Send(&i, 1, MPI_INT, next_rank(), 0, comms[i]);
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  std::size_t right = 0;
  for (std::size_t i = 0; i < kCommunicators; ++i) {
    right +=
        values[2 * i] == static_cast<int>(i) && values[2 * i + 1] == (i % 10 == 0 ? size_of() : 1);
    MPI_Comm_free(&comms[i]);
  }
  CHECK(right == kCommunicators);
}

CASE(a_freed_communicator_is_invalid) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm stale = comm;
  MPI_Comm_free(&comm);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  int value = 0;
  CHECK(error_class(MPI_Send(&value, 1, MPI_INT, 0, 0, stale)) == MPI_ERR_COMM);
  CHECK(error_class(MPI_Bcast(&value, 1, MPI_INT, 0, stale)) == MPI_ERR_COMM);
  CHECK(error_class(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, stale)) ==
        MPI_ERR_COMM);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

CASE(a_fatal_error_names_its_call) {
  MPI_Ssend(nullptr, 0, MPI_BYTE, size_of(), 0, MPI_COMM_WORLD);
}

// MPICH runs the callbacks of MPI_COMM_WORLD's attributes while it can still communicate.
CASE(world_attribute_communicates_in_finalize, Start::own) {
  MPI_Init(nullptr, nullptr);
  bool worked = false;
  int key = MPI_KEYVAL_INVALID;
  const auto callback = [](MPI_Comm comm, int, void* result, void*) {
    *static_cast<bool*>(result) = carries_data(comm);
    return MPI_SUCCESS;
  };
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callback, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_WORLD, key, &worked);
  MPI_Finalize();
  CHECK(worked);
}

#if HEAR_HAS_MPIX_Comm_agree
// Three ranks or more.
CASE(agreements) {
  int flag = ~(1 << rank_in());
  MPIX_Comm_agree(MPI_COMM_WORLD, &flag);
  CHECK(flag == -(1 << size_of()));
  MPI_Comm local = MPI_COMM_NULL;
  MPI_Comm inter = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank_in() == 1 ? 1 : 0, 0, &local);
  MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, rank_in() == 1 ? 0 : 1, 0, &inter);
  flag = ~(1 << rank_in());
  MPIX_Comm_agree(inter, &flag);
  CHECK(flag == (rank_in() == 1 ? -(1 << size_of()) | 2 : ~2));
  MPI_Comm_free(&inter);
  MPI_Comm_free(&local);
}
#endif

#if HEAR_HAS_MPI_Session_init
CASE(session_starts_on_self, Start::own) {
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  for (const char* name : {"mpi://SELF", "mpi://WORLD", "mpi://SELF"}) {
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Group_from_session_pset(session, name, &group);
    MPI_Comm_create_from_group(group, name, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    CHECK(carries_data(comm));
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
  }
  MPI_Session_finalize(&session);
}
#endif
