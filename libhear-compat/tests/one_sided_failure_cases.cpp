// A program's mistakes with windows, and what the network can see and do.
#include <algorithm>
#include <array>
#include <utility>

#include "one_sided.hpp"
#include "preloads/spy.hpp"
#include "watched.hpp"

using namespace harness;

namespace {

void take_note(MPI_Win*, int* code, ...) {
  handled_class = error_class(*code);
}

void watch(MPI_Win window) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Win_create_errhandler(take_note, &handler);
  MPI_Win_set_errhandler(window, handler);
  MPI_Errhandler_free(&handler);
}

constexpr std::string_view kMarker = "one-sided secret";

// Passes the marker each way, in accesses of every length, with and without gaps at the target.
void move_markers() {
  for (const int markers : {2, 2000, 30'000}) {
    Bytes data;
    for (int i = 0; i < markers; ++i) data += kMarker;
    const int bytes = static_cast<int>(data.size());
    MPI_Datatype spread = every_other(bytes, MPI_BYTE);
    for (const auto& shape : {std::pair<int, MPI_Datatype>(bytes, MPI_BYTE), {1, spread}}) {
      Exposed<char> exposed(2 * data.size());
      Bytes back = blank(bytes);
      Bytes before = blank(bytes);
      exposed.fenced([&] {
        MPI_Put(data.data(), bytes, MPI_BYTE, next_rank(), 0, shape.first, shape.second,
                exposed.window);
      });
      exposed.fenced([&] {
        MPI_Get(back.data(), bytes, MPI_BYTE, next_rank(), 0, shape.first, shape.second,
                exposed.window);
      });
      CHECK(back == data);
      if (shape.second == spread) continue;  // Open MPI 4 itself crashes on what follows
      exposed.fenced([&] {
        MPI_Get_accumulate(data.data(), bytes, MPI_BYTE, before.data(), bytes, MPI_BYTE,
                           next_rank(), 0, shape.first, shape.second, MPI_BOR, exposed.window);
      });
      CHECK(before == data);
    }
    MPI_Type_free(&spread);
  }
}

}  // namespace

CASE(accesses_out_of_range) {
  for (const int count : {2, 100'000}) {
    Exposed<int> exposed(count, 5);
    watch(exposed.window);
    MPI_Win window = exposed.window;
    std::vector<int> data(count, 1);
    std::vector<int> back(count, 2);
    MPI_Datatype spread = every_other(count, MPI_INT);
    MPI_Win_lock_all(0, window);
    for (const int target : {next_rank(), rank_in()}) {
      // The call itself may find it, or else the next synchronisation.
      const auto fails = [&](int status) {
        const int later = MPI_Win_flush(target, window);
        return refused(status != MPI_SUCCESS ? status : later, MPI_ERR_RMA_RANGE);
      };
      CHECK(fails(MPI_Put(data.data(), count, MPI_INT, target, 1, count, MPI_INT, window)));
      CHECK(fails(MPI_Put(data.data(), count, MPI_INT, target, 0, 1, spread, window)));
      CHECK(fails(MPI_Put(data.data(), 1, MPI_INT, target, MPI_Aint{1} << 62, 1, MPI_INT, window)));
      CHECK(fails(MPI_Get(back.data(), count, MPI_INT, target, 1, count, MPI_INT, window)));
      CHECK(fails(
          MPI_Accumulate(data.data(), count, MPI_INT, target, 1, count, MPI_INT, MPI_SUM, window)));
      CHECK(fails(MPI_Get_accumulate(data.data(), count, MPI_INT, back.data(), count, MPI_INT,
                                     target, 1, count, MPI_INT, MPI_SUM, window)));
      CHECK(fails(
          MPI_Compare_and_swap(&data[0], &data[1], back.data(), MPI_INT, target, count, window)));
    }
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Rget(back.data(), count, MPI_INT, next_rank(), 1, count, MPI_INT, window, &request);
    CHECK(refused(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_RMA_RANGE));
    CHECK(refused(MPI_Win_unlock_all(window), MPI_ERR_RMA_RANGE));
    CHECK(back == std::vector(count, 2));
    exposed.fenced(
        [&] { MPI_Get(back.data(), count, MPI_INT, next_rank(), 0, count, MPI_INT, window); });
    CHECK(back == std::vector(count, 5) && handled_class == MPI_SUCCESS);
    MPI_Type_free(&spread);
  }
}

CASE(wrong_synchronisation) {
  Exposed<int> exposed(1);
  watch(exposed.window);
  MPI_Win window = exposed.window;
  const auto fails = [](int status) { return refused(status, MPI_ERR_RMA_SYNC); };
  int value = 0;
  const auto get = [&](int rank) {
    return MPI_Get(&value, 1, MPI_INT, rank, 0, 1, MPI_INT, window);
  };
  CHECK(fails(get(0)));
  CHECK(fails(MPI_Win_unlock(0, window)));
  CHECK(fails(MPI_Win_unlock_all(window)));
  CHECK(fails(MPI_Win_flush(0, window)));
  CHECK(fails(MPI_Win_complete(window)));
  CHECK(fails(MPI_Win_wait(window)));

  MPI_Win_fence(0, window);
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  CHECK(fails(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window)));
  CHECK(fails(MPI_Win_lock_all(0, window)));
  CHECK(fails(get(1)));
  CHECK(fails(MPI_Win_fence(0, window)));
  CHECK(fails(MPI_Win_free(&window)));
  MPI_Win_unlock(0, window);
  CHECK(fails(get(0)));

  MPI_Group own = group_of({rank_in()});
  MPI_Win_post(own, 0, window);
  MPI_Win_start(own, 0, window);
  CHECK(fails(MPI_Win_post(own, 0, window)));
  CHECK(fails(MPI_Win_start(own, 0, window)));
  CHECK(fails(get(next_rank())));
  MPI_Win_complete(window);
  CHECK(fails(MPI_Win_free(&window)));
  MPI_Win_wait(window);
  MPI_Group_free(&own);

  exposed.fenced([&] {
    get(0);
    CHECK(fails(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window)));
  });
  CHECK(fails(get(0)));
}

CASE(wrong_window_arguments) {
  std::array<double, 2> data{};
  void* const at = data.data();
  MPI_Win window = MPI_WIN_NULL;
  const Watched watched;
  CHECK(refused(MPI_Win_create(at, -1, 1, MPI_INFO_NULL, watched.comm, &window), MPI_ERR_SIZE));
  CHECK(refused(MPI_Win_create(at, 8, 0, MPI_INFO_NULL, watched.comm, &window), MPI_ERR_DISP));

  Exposed<double> exposed(2);
  window = exposed.window;
  watch(window);
  CHECK(refused(MPI_Win_attach(window, at, 8), MPI_ERR_RMA_FLAVOR));
  CHECK(refused(MPI_Win_lock(-1, 0, 0, window), MPI_ERR_LOCKTYPE));
  CHECK(refused(MPI_Win_fence(-1, window), MPI_ERR_ASSERT));
  CHECK(refused(MPI_Win_post(MPI_GROUP_NULL, 0, window), MPI_ERR_GROUP));
  MPI_Op own_op = MPI_OP_NULL;
  MPI_Op_create([](void*, void*, int*, MPI_Datatype*) {}, 1, &own_op);
  const auto accumulate = [&](MPI_Datatype type, MPI_Op op) {
    return MPI_Accumulate(at, 1, type, 0, 0, 1, MPI_DOUBLE, op, window);
  };
  exposed.fenced([&] {
    CHECK(refused(MPI_Put(at, 1, MPI_INT, size_of(), 0, 1, MPI_INT, window), MPI_ERR_RANK));
    CHECK(refused(MPI_Put(at, 1, MPI_INT, 0, -1, 1, MPI_INT, window), MPI_ERR_DISP));
    CHECK(refused(MPI_Put(at, 1, MPI_INT, 0, 0, -1, MPI_INT, window), MPI_ERR_COUNT));
    CHECK(refused(MPI_Put(at, 1, MPI_INT, 0, 0, 1, MPI_DATATYPE_NULL, window), MPI_ERR_TYPE));
    CHECK(refused(MPI_Put(at, 2, MPI_INT, 0, 0, 1, MPI_INT, window), MPI_ERR_TRUNCATE));
    CHECK(refused(MPI_Get(at, 1, MPI_INT, 0, 0, 2, MPI_INT, window), MPI_ERR_TRUNCATE));
    CHECK(refused(accumulate(MPI_DOUBLE, own_op), MPI_ERR_OP));
    CHECK(refused(accumulate(MPI_DOUBLE, MPI_BXOR), MPI_ERR_OP));
    CHECK(refused(accumulate(MPI_INT, MPI_SUM), MPI_ERR_TYPE));
    CHECK(refused(MPI_Compare_and_swap(at, at, &data[1], MPI_DOUBLE, 0, 0, window), MPI_ERR_TYPE));
  });
  MPI_Op_free(&own_op);
}

CASE(put_outside_an_epoch_is_fatal) {
  Exposed<int> exposed(1);
  MPI_Put(exposed.cells.data(), 1, MPI_INT, next_rank(), 0, 1, MPI_INT, exposed.window);
}

// With one thread, as Open MPI 4 has no windows over TCP for more.
CASE(window_markers, Start::own) {
  MPI_Init(nullptr, nullptr);
  move_markers();
  MPI_Finalize();
}

// SHOWS_MARKER=1 is for the control.
CASE(library_gets_no_window_marker) {
  const auto record = preloaded<void(std::vector<std::string>*)>("spy_record");
  std::vector<std::string> payloads;
  record(&payloads);
  move_markers();
  record(nullptr);
  std::size_t bytes = 0;
  bool shows_marker = false;
  for (const std::string& sent : payloads) {
    bytes += sent.size();
    shows_marker |= sent.find(kMarker) != std::string::npos;
  }
  CHECK(bytes > 2'500'000);
  CHECK(shows_marker == (parameter("SHOWS_MARKER", 0) != 0));
}

// On three ranks or more.
CASE(lock_all_leaves_other_ranks_alone) {
  const auto log = preloaded<void(std::vector<spy::Event>*)>("spy_log");
  Exposed<int> exposed(1);
  if (rank_in() != 0) return;
  std::vector<spy::Event> events;
  const auto sends_in = [&](const auto& accesses) {
    events.clear();
    log(&events);
    MPI_Win_lock_all(0, exposed.window);
    accesses();
    MPI_Win_flush_all(exposed.window);
    MPI_Win_unlock_all(exposed.window);
    log(nullptr);
    return std::ranges::count(events, "Isend", &spy::Event::function);
  };
  CHECK(sends_in([] {}) == 0);
  CHECK(sends_in(
            [&] { MPI_Put(&exposed.cells[0], 1, MPI_INT, 1, 0, 1, MPI_INT, exposed.window); }) > 0);
}

// Rank 0 puts or gets until the spy has flipped a bit, far into the job. Wrong data fails a check,
// and an error that is returned does not end the job.
CASE(window_traffic_is_altered) {
  const int bytes = static_cast<int>(parameter("ACCESS_BYTES", 8));
  const bool gets = parameter("GETS", 0) != 0;
  Exposed<char> exposed(bytes, 'a');
  MPI_Win_set_errhandler(exposed.window, MPI_ERRORS_RETURN);
  Bytes data(bytes, 'a');
  for (int round = 0; round < 200 && rank_in() == 0; ++round) {
    MPI_Win_lock(MPI_LOCK_SHARED, 1, MPI_MODE_NOCHECK, exposed.window);
    if (gets) {
      MPI_Get(data.data(), bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, exposed.window);
    } else {
      MPI_Put(data.data(), bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, exposed.window);
    }
    MPI_Win_unlock(1, exposed.window);
    CHECK(data == Bytes(bytes, 'a'));
  }
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(exposed.cells == std::vector(bytes, 'a'));
}
