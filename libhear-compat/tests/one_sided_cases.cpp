// What puts, gets and accumulates do to memory, and the kinds of window.
#include "one_sided.hpp"

#include <algorithm>
#include <array>
#include <complex>
#include <cstdint>

using namespace harness;

namespace {

// Runs `body(target, origin)` with the next rank as the target, and then with this one.
template <typename Body>
void to_neighbour_and_self(const Body& body) {
  body(next_rank(), previous_rank());
  body(rank_in(), rank_in());
}

template <typename Value>
void check_operation(MPI_Datatype type, MPI_Op op, Value initial, Value operand, Value expected) {
  to_neighbour_and_self([&](int target, int) {
    for (const int count : {1, 40, 12'000}) {
      Exposed<Value> exposed(count + 1, initial);
      const std::vector<Value> operands(count, operand);
      std::vector<Value> before(count);
      exposed.fenced([&] {
        MPI_Get_accumulate(operands.data(), count, type, before.data(), count, type, target, 1,
                           count, type, op, exposed.window);
      });
      std::vector<Value> after(count + 1, expected);
      after[0] = initial;
      CHECK(exposed.cells == after);
      CHECK(before == std::vector<Value>(count, initial));
    }
  });
}

template <typename Value>
struct Located {
  bool operator==(const Located&) const = default;

  Value value;
  int index;
};

template <typename Value>
Value attribute(MPI_Win window, int key) {
  void* value = nullptr;
  int found = 0;
  MPI_Win_get_attr(window, key, static_cast<void*>(&value), &found);
  CHECK(found != 0);
  if constexpr (std::is_pointer_v<Value>) {
    return value;
  } else {
    return *static_cast<Value*>(value);
  }
}

void check_attributes(MPI_Win window, void* base, MPI_Aint bytes, int unit_bytes, int flavor) {
  CHECK(attribute<void*>(window, MPI_WIN_BASE) == base);
  CHECK(attribute<MPI_Aint>(window, MPI_WIN_SIZE) == bytes);
  CHECK(attribute<int>(window, MPI_WIN_DISP_UNIT) == unit_bytes);
  CHECK(attribute<int>(window, MPI_WIN_CREATE_FLAVOR) == flavor);
  MPI_Group group = MPI_GROUP_NULL;
  int size = 0;
  int rank = -1;
  MPI_Win_get_group(window, &group);
  MPI_Group_size(group, &size);
  MPI_Group_rank(group, &rank);
  MPI_Group_free(&group);
  CHECK(size == size_of() && rank == rank_in());
}

}  // namespace

// Each rank has a unit of its own. The sizes lie either side of what fits into a request.
CASE(puts_and_gets) {
  to_neighbour_and_self([](int target, int origin) {
    for (const int bytes : {0, 1, 800, 3920, 3921, 70'001, 700'003}) {
      const int start = 3 * (rank_in() + 1);
      Exposed<char> exposed(start + bytes + 2, kBlank, rank_in() + 1);
      const Bytes data = payload(bytes, rank_in());
      Bytes back = blank(bytes + 1);
      exposed.fenced([&] {
        MPI_Put(data.data(), bytes, MPI_BYTE, target, 3, bytes, MPI_BYTE, exposed.window);
        MPI_Put(data.data(), bytes, MPI_BYTE, MPI_PROC_NULL, 0, bytes, MPI_BYTE, exposed.window);
      });
      CHECK(Bytes(exposed.cells.begin(), exposed.cells.end()) ==
            blank(start) + payload(bytes, origin) + blank(2));
      exposed.fenced([&] {
        MPI_Get(back.data(), bytes, MPI_BYTE, target, 3, bytes, MPI_BYTE, exposed.window);
      });
      CHECK(back == data + blank(1));
    }
  });
}

// The target's cells are in no regular order, so that the longer descriptions fill many requests.
CASE(accesses_with_datatypes) {
  to_neighbour_and_self([](int target, int origin) {
    for (const int count : {5, 150, 40'000}) {
      std::vector<int> places(count);
      std::vector<int> data(2 * std::size_t(count), -5);
      std::vector<int> expected(4 * std::size_t(count), -1);
      for (int i = 0; i < count; ++i) {
        places[i] = 4 * (count - 1 - i) + i % 7 % 3;
        data[2 * std::size_t(i)] = i + rank_in();
        expected[places[i]] = 2 * (i + origin);
      }
      std::vector<int> back(data.size(), -5);
      std::vector<int> before(data.size(), -5);
      Exposed<int> exposed(expected.size(), -1);
      MPI_Datatype here = every_other(count, MPI_INT);
      MPI_Datatype there = MPI_DATATYPE_NULL;
      MPI_Type_create_indexed_block(count, 1, places.data(), MPI_INT, &there);
      MPI_Type_commit(&there);
      exposed.fenced([&] { MPI_Put(data.data(), 1, here, target, 0, 1, there, exposed.window); });
      exposed.fenced([&] { MPI_Get(back.data(), 1, here, target, 0, 1, there, exposed.window); });
      exposed.fenced([&] {
        MPI_Get_accumulate(data.data(), 1, here, before.data(), 1, here, target, 0, 1, there,
                           MPI_SUM, exposed.window);
        MPI_Type_free(&here);
        MPI_Type_free(&there);
      });
      CHECK(back == data);
      CHECK(before == data);
      CHECK(exposed.cells == expected);
    }
  });
}

CASE(accumulate_operations) {
  check_operation<int>(MPI_INT, MPI_SUM, 5, -7, -2);
  check_operation<int>(MPI_INT, MPI_MIN, 5, -7, -7);
  check_operation<short>(MPI_SHORT, MPI_MAX, 5, -7, 5);
  check_operation<long>(MPI_LONG, MPI_PROD, 5, -7, -35);
  check_operation<int>(MPI_INT, MPI_LAND, 5, 2, 1);
  check_operation<int>(MPI_INT, MPI_LOR, 0, 2, 1);
  check_operation<int>(MPI_INT, MPI_LXOR, 5, 2, 0);
  check_operation<unsigned>(MPI_UNSIGNED, MPI_BAND, 12, 10, 8);
  check_operation<unsigned>(MPI_UNSIGNED, MPI_BOR, 12, 10, 14);
  check_operation<char>(MPI_BYTE, MPI_BXOR, 12, 10, 6);
  check_operation<double>(MPI_DOUBLE, MPI_SUM, 0.5, 0.25, 0.75);
  check_operation<long double>(MPI_LONG_DOUBLE, MPI_MAX, 0.5, 2, 2);
  check_operation<std::complex<double>>(MPI_C_DOUBLE_COMPLEX, MPI_PROD, {1, 2}, {3, 4}, {-5, 10});
  check_operation<float>(MPI_FLOAT, MPI_REPLACE, 1, 2, 2);
  check_operation<float>(MPI_FLOAT, MPI_NO_OP, 1, 2, 1);
}

// The libraries themselves get some of these wrong.
CASE(accumulate_edge_values) {
  check_operation<std::uint8_t>(MPI_UINT8_T, MPI_SUM, 200, 100, 44);
  check_operation<unsigned long>(MPI_UNSIGNED_LONG, MPI_MAX, 1, ~0UL, ~0UL);
  check_operation<unsigned>(MPI_UNSIGNED, MPI_MIN, ~0U, 1, 1);
  check_operation<Located<double>>(MPI_DOUBLE_INT, MPI_MAXLOC, {1, 4}, {2, 9}, {2, 9});
  check_operation<Located<short>>(MPI_SHORT_INT, MPI_MINLOC, {3, 70'000}, {3, 2}, {3, 2});
  check_operation<Located<int>>(MPI_2INT, MPI_MINLOC, {3, 1}, {4, 0}, {3, 1});
  check_operation<Located<long>>(MPI_LONG_INT, MPI_REPLACE, {3, 1}, {4, 0}, {4, 0});

  Exposed<int> exposed(1, 3);
  int seen = 0;
  exposed.fenced([&] {
    MPI_Get_accumulate(nullptr, 0, MPI_INT, &seen, 1, MPI_INT, next_rank(), 0, 1, MPI_INT,
                       MPI_REPLACE, exposed.window);
  });
  CHECK(seen == 3 && exposed.cells[0] == 3);
}

// A short accumulate must not overtake a long one.
CASE(accumulates_keep_their_order) {
  constexpr int kCount = 100'000;
  Exposed<int> exposed(kCount);
  const std::vector<int> threes(kCount, 3);
  const int five = 5;
  int seen = 0;
  const int target = next_rank();
  exposed.fenced([&] {
    MPI_Accumulate(threes.data(), kCount, MPI_INT, target, 0, kCount, MPI_INT, MPI_REPLACE,
                   exposed.window);
    MPI_Accumulate(&five, 1, MPI_INT, target, kCount - 1, 1, MPI_INT, MPI_REPLACE, exposed.window);
    MPI_Fetch_and_op(nullptr, &seen, MPI_INT, target, kCount - 1, MPI_NO_OP, exposed.window);
  });
  CHECK(seen == 5 && exposed.cells.back() == 5 && exposed.cells.front() == 3);
}

CASE(compare_and_swap_has_one_winner) {
  Exposed<long> exposed(1, -1);
  const long unclaimed = -1;
  const long own = rank_in();
  long before = 0;
  exposed.fenced(
      [&] { MPI_Compare_and_swap(&own, &unclaimed, &before, MPI_LONG, 0, 0, exposed.window); });
  long winner = exposed.cells[0];
  MPI_Bcast(&winner, 1, MPI_LONG, 0, MPI_COMM_WORLD);
  CHECK(winner >= 0 && before == (winner == own ? unclaimed : winner));
}

CASE(accesses_with_requests) {
  for (const int count : {2, 90'000}) {
    Exposed<int> exposed(count);
    const int target = next_rank();
    std::vector<int> data(count, 7);
    std::vector<int> back(count);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Win_lock_all(0, exposed.window);
    MPI_Rput(data.data(), count, MPI_INT, target, 0, count, MPI_INT, exposed.window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    std::ranges::fill(data, 2);
    MPI_Win_flush(target, exposed.window);
    MPI_Raccumulate(data.data(), count, MPI_INT, target, 0, count, MPI_INT, MPI_SUM, exposed.window,
                    &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Rget_accumulate(data.data(), count, MPI_INT, back.data(), count, MPI_INT, target, 0, count,
                        MPI_INT, MPI_SUM, exposed.window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(back == std::vector<int>(count, 9));
    MPI_Win_flush_all(exposed.window);
    MPI_Rget(back.data(), count, MPI_INT, target, 0, count, MPI_INT, exposed.window, &request);
    for (int has_ended = 0; has_ended == 0;) MPI_Test(&request, &has_ended, MPI_STATUS_IGNORE);
    CHECK(back == std::vector<int>(count, 11));
#if HEAR_HAS_MPI_Rget_c
    MPI_Put_c(data.data(), count, MPI_INT, target, 0, count, MPI_INT, exposed.window);
    MPI_Win_flush(target, exposed.window);
    MPI_Rget_c(back.data(), count, MPI_INT, target, 0, count, MPI_INT, exposed.window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(back == data);
#endif
    MPI_Win_unlock_all(exposed.window);
  }
}

CASE(allocated_window_outlives_its_communicator) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Win window = MPI_WIN_NULL;
  int* cells = nullptr;
  const int own = rank_in();
  const MPI_Aint bytes = 4 * MPI_Aint{own + 1};
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Win_allocate(bytes, 4, MPI_INFO_NULL, comm, static_cast<void*>(&cells), &window);
  MPI_Comm_free(&comm);
  check_attributes(window, cells, bytes, 4, MPI_WIN_FLAVOR_ALLOCATE);
  MPI_Win_fence(0, window);
  MPI_Put(&own, 1, MPI_INT, next_rank(), next_rank(), 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  CHECK(cells[own] == previous_rank());
  MPI_Win_free(&window);
  CHECK(window == MPI_WIN_NULL);
}

CASE(window_keeps_names_and_attributes) {
  static MPI_Aint bytes_when_freed = 0;
  const auto on_free = [](MPI_Win window, int, void*, void*) {
    bytes_when_freed = attribute<MPI_Aint>(window, MPI_WIN_SIZE);
    return MPI_SUCCESS;
  };
  int key = MPI_KEYVAL_INVALID;
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, on_free, &key, nullptr);
  {
    Exposed<double> exposed(3);
    check_attributes(exposed.window, exposed.cells.data(), 24, 8, MPI_WIN_FLAVOR_CREATE);
    CHECK(MPI_Win_f2c(MPI_Win_c2f(exposed.window)) == exposed.window);
    MPI_Win_set_attr(exposed.window, key, &key);
    CHECK(attribute<void*>(exposed.window, key) == &key);
    char name[MPI_MAX_OBJECT_NAME] = "";
    int length = 0;
    MPI_Win_set_name(exposed.window, "halo");
    MPI_Win_get_name(exposed.window, name, &length);
    CHECK(Bytes(name) == "halo");
  }
  CHECK(bytes_when_freed == 24);
  MPI_Win_free_keyval(&key);
}

// One access reaches two regions, and skips the cell between them.
CASE(dynamic_window) {
  std::array<int, 3> cells{-1, -1, -1};
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  check_attributes(window, MPI_BOTTOM, 0, 1, MPI_WIN_FLAVOR_DYNAMIC);
  MPI_Win_attach(window, &cells[0], sizeof(int));
  MPI_Win_attach(window, &cells[2], sizeof(int));
  MPI_Aint address = 0;
  MPI_Get_address(cells.data(), &address);
  MPI_Sendrecv_replace(&address, 1, MPI_AINT, previous_rank(), 0, next_rank(), 0, MPI_COMM_WORLD,
                       MPI_STATUS_IGNORE);
  MPI_Datatype ends = every_other(2, MPI_INT);
  const auto put = [&](int value, int count, MPI_Datatype type) {
    const std::array data{value, value + 1};
    MPI_Win_fence(0, window);
    const int error = MPI_Put(data.data(), 2, MPI_INT, next_rank(), address, count, type, window);
    return error_class(std::max(error, MPI_Win_fence(0, window)));
  };
  CHECK(put(10, 1, ends) == MPI_SUCCESS);
  CHECK(put(20, 2, MPI_INT) == MPI_ERR_RMA_RANGE);
  MPI_Win_detach(window, &cells[2]);
  CHECK(put(30, 1, ends) == MPI_ERR_RMA_RANGE);
  CHECK(cells == std::array{10, -1, 11});
  MPI_Type_free(&ends);
  MPI_Win_free(&window);
}

CASE(shared_window) {
  MPI_Win window = MPI_WIN_NULL;
  int* cells = nullptr;
  MPI_Win_allocate_shared(12, 4, MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&cells),
                          &window);
  check_attributes(window, cells, 12, 4, MPI_WIN_FLAVOR_SHARED);
  int* next = nullptr;
  MPI_Aint bytes = 0;
  int unit_bytes = 0;
  MPI_Win_shared_query(window, next_rank(), &bytes, &unit_bytes, static_cast<void*>(&next));
  CHECK(bytes == 12 && unit_bytes == 4);
  const int own = rank_in();
  cells[2] = 100;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock_all(0, window);
  next[0] = own;
  MPI_Put(&own, 1, MPI_INT, next_rank(), 1, 1, MPI_INT, window);
  MPI_Accumulate(&own, 1, MPI_INT, next_rank(), 2, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_flush_all(window);
  MPI_Win_sync(window);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_sync(window);
  const int origin = previous_rank();
  CHECK(cells[0] == origin && cells[1] == origin && cells[2] == 100 + origin);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

CASE(window_is_never_freed) {
  static int cell = -1;
  const int own = rank_in();
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(&cell, sizeof(cell), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(&own, 1, MPI_INT, next_rank(), 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  CHECK(cell == previous_rank());
}

#if HEAR_HAS_MPI_Session_init
CASE(window_in_a_session, Start::own) {
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "window", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  double cell = 1;
  const double half = 0.5;
  MPI_Win_create(&cell, sizeof(cell), 1, MPI_INFO_NULL, comm, &window);
  MPI_Win_fence(0, window);
  MPI_Accumulate(&half, 1, MPI_DOUBLE, next_rank(comm), 0, 1, MPI_DOUBLE, MPI_SUM, window);
  MPI_Win_fence(0, window);
  CHECK(cell == 1.5);
  MPI_Win_free(&window);
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
}
#endif
