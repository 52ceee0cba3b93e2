// The synchronisation of one-sided calls, and their progress at a target that does something else.

#include <algorithm>
#include <chrono>
#include <numeric>
#include <thread>

#include "one_sided.hpp"

using namespace harness;
using namespace std::chrono_literals;

namespace {

void put_int(const int& value, int target, MPI_Aint cell, MPI_Win window) {
  MPI_Put(&value, 1, MPI_INT, target, cell, 1, MPI_INT, window);
}

int fetch_int(int target, MPI_Aint cell, MPI_Win window) {
  int value = 0;
  MPI_Fetch_and_op(nullptr, &value, MPI_INT, target, cell, MPI_NO_OP, window);
  MPI_Win_flush_local(target, window);
  return value;
}

// Rank 1 writes to rank 0, reads it back, and then sets the last cell.
void access_rank_0(Exposed<int>& exposed) {
  const int count = static_cast<int>(exposed.cells.size()) - 1;
  const std::vector<int> data(count, 4);
  std::vector<int> back(count);
  const int done = 1;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, exposed.window);
  MPI_Put(data.data(), count, MPI_INT, 0, 0, count, MPI_INT, exposed.window);
  MPI_Win_flush(0, exposed.window);
  MPI_Get(back.data(), count, MPI_INT, 0, 0, count, MPI_INT, exposed.window);
  MPI_Win_flush(0, exposed.window);
  put_int(done, 0, count, exposed.window);
  MPI_Win_unlock(0, exposed.window);
  CHECK(back == data);
}

// The library's unified model lets a rank poll its window without any call.
[[gnu::no_sanitize("thread")]] int peek(const volatile int& cell) {
  return cell;
}

}  // namespace

// Targets post late, so an access that did not wait for the post would be overwritten.
CASE(post_start_complete_wait) {
  Exposed<int> exposed(1);
  MPI_Group origins = group_of({previous_rank()});
  MPI_Group targets = group_of({next_rank()});
  for (int round = 0; round < 6; ++round) {
    const int assertions = round >= 4 ? MPI_MODE_NOCHECK : 0;
    if (rank_in() == round % size_of()) std::this_thread::sleep_for(10ms);
    exposed.cells[0] = -1;
    MPI_Win_post(origins, assertions, exposed.window);
    int has_ended = 1;
    if (assertions != 0) {
      MPI_Win_test(exposed.window, &has_ended);
      CHECK(has_ended == 0);
      MPI_Barrier(MPI_COMM_WORLD);
    }
    const int value = 10 * round + rank_in();
    MPI_Win_start(targets, assertions, exposed.window);
    if (round != 2) put_int(value, next_rank(), 0, exposed.window);
    MPI_Win_complete(exposed.window);
    if (round % 2 == 0) MPI_Win_wait(exposed.window);
    for (has_ended = 1 - round % 2; has_ended == 0;) MPI_Win_test(exposed.window, &has_ended);
    CHECK(exposed.cells[0] == (round == 2 ? -1 : 10 * round + previous_rank()));
  }
  MPI_Group_free(&origins);
  MPI_Group_free(&targets);
}

// A read and a write are not atomic without the lock, and readers must never see half an update.
CASE(locks_exclude) {
  constexpr int kRounds = 40;
  Exposed<int> exposed(2);
  for (int round = 0; round < kRounds; ++round) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, exposed.window);
    const int next = fetch_int(0, 0, exposed.window) + 1;
    put_int(next, 0, 0, exposed.window);
    MPI_Win_flush(0, exposed.window);
    put_int(next, 0, 1, exposed.window);
    MPI_Win_unlock(0, exposed.window);

    MPI_Win_lock_all(0, exposed.window);
    const int first = fetch_int(0, 0, exposed.window);
    CHECK(fetch_int(0, 1, exposed.window) == first);
    MPI_Win_unlock_all(exposed.window);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, exposed.window);
  MPI_Barrier(MPI_COMM_WORLD);  // all hold it at once
  CHECK(fetch_int(0, 0, exposed.window) == kRounds * size_of());
  MPI_Win_unlock(0, exposed.window);
}

// On three ranks. Rank 0 holds a shared lock, and rank 1 waits for an exclusive one. Rank 2 keeps
// taking shared ones, and must soon find itself behind rank 1, which writes before it unlocks.
CASE(locks_are_fair) {
  Exposed<int> exposed(2);
  const int one = 1;
  if (rank_in() == 0) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, exposed.window);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in() == 0) {
    // Rank 2 counts the locks that it gets, so the count stops when it has to wait.
    for (int before = -1, now = 0; now != before; now = fetch_int(0, 1, exposed.window)) {
      before = now;
      std::this_thread::sleep_for(50ms);
    }
    CHECK(fetch_int(0, 0, exposed.window) == 0);
    MPI_Win_unlock(0, exposed.window);
  } else if (rank_in() == 1) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, exposed.window);
    put_int(one, 0, 0, exposed.window);
    MPI_Win_unlock(0, exposed.window);
  } else {
    const double deadline = MPI_Wtime() + 10;
    int written = 0;
    while (written == 0 && MPI_Wtime() < deadline) {
      MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, exposed.window);
      MPI_Accumulate(&one, 1, MPI_INT, 0, 1, 1, MPI_INT, MPI_SUM, exposed.window);
      written = fetch_int(0, 0, exposed.window);
      MPI_Win_unlock(0, exposed.window);
    }
    CHECK(written == 1);
  }
}

// Every ticket is drawn once, by the target's own threads too.
CASE(threads_draw_tickets) {
  constexpr int kThreads = 3;
  constexpr int kEach = 60;
  constexpr int kLong = 2000;
  Exposed<int> exposed(1 + kLong);
  std::vector<int> tickets(std::size_t{kThreads} * kEach);
  const std::vector<int> ones(kLong, 1);
  MPI_Win_lock_all(0, exposed.window);
  {
    std::vector<std::jthread> threads(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads[thread] = std::jthread([&, thread] {
        for (int i = 0; i < kEach; ++i) {
          MPI_Fetch_and_op(ones.data(), &tickets[thread * kEach + i], MPI_INT, 0, 0, MPI_SUM,
                           exposed.window);
          MPI_Accumulate(ones.data(), kLong, MPI_INT, 0, 1, kLong, MPI_INT, MPI_SUM,
                         exposed.window);
          if (i % 4 == 3) MPI_Win_flush(0, exposed.window);
        }
      });
    }
  }
  MPI_Win_unlock_all(exposed.window);
  std::vector<int> all(tickets.size() * size_of());
  MPI_Allgather(tickets.data(), kThreads * kEach, MPI_INT, all.data(), kThreads * kEach, MPI_INT,
                MPI_COMM_WORLD);
  std::vector<int> expected(all.size());
  std::iota(expected.begin(), expected.end(), 0);
  std::ranges::sort(all);
  CHECK(all == expected);
  if (rank_in() == 0) CHECK(exposed.cells == std::vector(1 + kLong, static_cast<int>(all.size())));
}

CASE(threads_make_windows) {
  std::vector<MPI_Comm> comms(3);
  for (MPI_Comm& comm : comms) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  std::vector<std::jthread> threads;
  threads.reserve(comms.size());
  for (MPI_Comm& comm : comms) {
    threads.emplace_back([&comm] {
      for (int round = 0; round < 5; ++round) {
        int cell = -1;
        MPI_Win window = MPI_WIN_NULL;
        MPI_Win_create(&cell, sizeof(cell), 1, MPI_INFO_NULL, comm, &window);
        MPI_Win_fence(0, window);
        put_int(round, next_rank(), 0, window);
        MPI_Win_fence(0, window);
        MPI_Win_free(&window);
        CHECK(cell == round);
      }
    });
  }
  threads.clear();
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
}

CASE(target_computes) {
  Exposed<int> exposed(200'000);
  if (rank_in() == 1) access_rank_0(exposed);
  if (rank_in() != 0) return;
  const auto deadline = std::chrono::steady_clock::now() + 20s;
  while (peek(exposed.cells.back()) == 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::yield();
  CHECK(peek(exposed.cells.back()) == 1);
}

CASE(target_waits_in_allreduce) {
  Exposed<int> exposed(200'000);
  if (rank_in() == 1) access_rank_0(exposed);
  int ranks = 1;
  MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK(ranks == size_of());
}

// 180 MB in one epoch, to a target that holds them back behind its own lock at first.
CASE(pending_accesses_take_bounded_memory) {
  constexpr int kAccesses = 60'000;
  constexpr int kCount = 750;
  Exposed<int> exposed(kCount);
  const std::vector<int> ones(kCount, 1);
  const long before = peak_resident_bytes();
  if (rank_in() == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, exposed.window);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in() == 0) {
    std::this_thread::sleep_for(500ms);
    CHECK(exposed.cells[0] == 0);
    MPI_Win_unlock(0, exposed.window);
  } else if (rank_in() == 1) {
    MPI_Win_lock_all(0, exposed.window);
    for (int i = 0; i < kAccesses; ++i)
      MPI_Accumulate(ones.data(), kCount, MPI_INT, 0, 0, kCount, MPI_INT, MPI_SUM, exposed.window);
    MPI_Win_unlock_all(exposed.window);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in() == 0) CHECK(exposed.cells == std::vector(kCount, kAccesses));
  CHECK(peak_resident_bytes() - before < 30'000L * 1024);
}
