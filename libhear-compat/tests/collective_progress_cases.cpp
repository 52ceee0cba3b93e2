// Who waits for whom in a collective, and on which threads it runs.
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <random>
#include <vector>

#include "collective_forms.hpp"
#include "preloads/spy.hpp"

using namespace harness;

namespace {

// Each rank but `late` ends `collective` before it lets that one begin.
void run_before(int late, const auto& collective) {
  for (int rank = 0; rank_in() == late && rank < size_of(); ++rank) {
    if (rank != late) MPI_Recv(nullptr, 0, MPI_INT, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  collective();
  if (rank_in() != late) MPI_Send(nullptr, 0, MPI_INT, late, 0, MPI_COMM_WORLD);
}

thread_local bool is_programs_thread = false;
bool ran_elsewhere = false;

// It is neither commutative nor associative, so a result shows the whole order of operations.
void mix(void* lower, void* higher, int* count, MPI_Datatype*) {
  if (!is_programs_thread) ran_elsewhere = true;
  auto* total = static_cast<unsigned*>(higher);
  for (int i = 0; i < *count; ++i) total[i] = 3 * static_cast<unsigned*>(lower)[i] + 7 * total[i];
}

class Mixing {
 public:
  Mixing() {
    is_programs_thread = true;
    MPI_Op_create(mix, 0, &op);
  }
  ~Mixing() { MPI_Op_free(&op); }

  MPI_Op op = MPI_OP_NULL;
};

std::vector<unsigned> drawn(std::size_t count) {
  std::vector<unsigned> values(count);
  std::ranges::generate(values, std::minstd_rand(rank_in() + 1));
  return values;
}

// The longer vector is too long to be gathered. The ranks stay outside MPI for a while, so that the
// shim's own thread takes over.
void stay_on_the_programs_thread() {
  const Mixing mixing;
  for (const int count : {1, (4 << 20) / size_of() + 1}) {
    const std::vector<unsigned> in = drawn(count);
    std::vector<unsigned> out(count);
    std::vector<unsigned> expected(count);
    MPI_Allreduce(in.data(), expected.data(), count, MPI_UNSIGNED, mixing.op, MPI_COMM_WORLD);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(in.data(), out.data(), count, MPI_UNSIGNED, mixing.op, MPI_COMM_WORLD, &request);
    usleep(100'000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(out == expected && !ran_elsewhere);
  }
}

// The others sit in a blocking call of the library's until the last rank has its result.
void need_no_other_rank_to_run_them() {
  const Mixing mixing;
  const int last = size_of() - 1;
  const unsigned in = drawn(1)[0];
  unsigned expected[2] = {};
  MPI_Allreduce(&in, &expected[0], 1, MPI_UNSIGNED, mixing.op, MPI_COMM_WORLD);
  MPI_Scan(&in, &expected[1], 1, MPI_UNSIGNED, mixing.op, MPI_COMM_WORLD);
  unsigned out[3] = {};
  MPI_Request requests[3];
  int token = 1;
  if (rank_in() == last) usleep(50'000);
  MPI_Iallreduce(&in, &out[0], 1, MPI_UNSIGNED, mixing.op, MPI_COMM_WORLD, &requests[0]);
  MPI_Iscan(&in, &out[1], 1, MPI_UNSIGNED, mixing.op, MPI_COMM_WORLD, &requests[1]);
  MPI_Ireduce(&in, &out[2], 1, MPI_UNSIGNED, mixing.op, last, MPI_COMM_WORLD, &requests[2]);
  if (rank_in() == last) MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, &token, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  CHECK(out[0] == expected[0] && out[1] == expected[1] && !ran_elsewhere);
  CHECK(rank_in() != last || out[2] == expected[0]);
}

}  // namespace

// Natively this holds for short vectors, though the standard does not promise it.
CASE(reduces_and_scans_do_not_wait_for_the_root) {
  const int last = size_of() - 1;
  for (const auto& [op, count] : {std::pair{MPI_MAX, 1}, std::pair{MPI_SUM, 1},
                                  std::pair{MPI_SUM, 16}, std::pair{MPI_SUM, 300}}) {
    const std::vector<double> in(count, rank_in() + 1);
    std::vector<double> out(count);
    const auto holds_total_of = [&, is_sum = op == MPI_SUM](int ranks) {
      return out == std::vector<double>(out.size(), is_sum ? ranks * (ranks + 1) / 2 : ranks);
    };
    run_before(
        0, [&] { MPI_Reduce(in.data(), out.data(), count, MPI_DOUBLE, op, 0, MPI_COMM_WORLD); });
    CHECK(rank_in() != 0 || holds_total_of(size_of()));
    // MPICH's own scan, to which a sum goes, waits for all ranks.
    if (op == MPI_SUM) continue;
    run_before(last,
               [&] { MPI_Scan(in.data(), out.data(), count, MPI_DOUBLE, op, MPI_COMM_WORLD); });
    CHECK(holds_total_of(rank_in() + 1));
  }
}

// A reduce gives an allreduce's bits at every root, and each form those of the blocking one.
CASE(one_order_of_operations) {
  const Mixing mixing;
  const int part = 3;
  const int count = part * size_of();
  const std::vector<unsigned> in = drawn(count);
  const auto results_of = [&](Form form) {
    std::vector<std::vector<unsigned>> out(4, std::vector<unsigned>(count));
    MPI_Op op = mixing.op;
    MPI_Comm comm = MPI_COMM_WORLD;
    RUN(Allreduce, Iallreduce, in.data(), out[0].data(), count, MPI_UNSIGNED, op, comm);
    RUN(Scan, Iscan, in.data(), out[1].data(), count, MPI_UNSIGNED, op, comm);
    RUN(Exscan, Iexscan, in.data(), out[2].data(), count, MPI_UNSIGNED, op, comm);
    RUN(Reduce_scatter_block, Ireduce_scatter_block, in.data(), out[3].data(), part, MPI_UNSIGNED,
        op, comm);
    std::vector<unsigned> at_root(count);
    for (int root = 0; root < size_of(); ++root)
      RUN(Reduce, Ireduce, in.data(), at_root.data(), count, MPI_UNSIGNED, op, root, comm);
    CHECK(at_root == out[0]);
    return out;
  };
  const auto expected = results_of(Form::blocking);
  CHECK(results_of(Form::nonblocking) == expected);
  CHECK(results_of(Form::persistent) == expected);
}

// The same between groups of unequal sizes.
CASE(one_order_of_operations_between_groups) {
  const Mixing mixing;
  MPI_Comm local = MPI_COMM_NULL;
  MPI_Comm inter = MPI_COMM_NULL;
  const bool is_first = rank_in() < 3;
  MPI_Comm_split(MPI_COMM_WORLD, is_first ? 0 : 1, 0, &local);
  MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, is_first ? 3 : 0, 0, &inter);
  const std::vector<unsigned> in = drawn(2'000);
  const int count = static_cast<int>(in.size());
  const int root = !is_first ? 1 : rank_in() == 1 ? MPI_ROOT : MPI_PROC_NULL;
  std::vector<unsigned> expected(count);
  MPI_Allreduce(in.data(), expected.data(), count, MPI_UNSIGNED, mixing.op, inter);
  for (const Form form : kForms) {
    std::vector<unsigned> out(count);
    RUN(Reduce, Ireduce, in.data(), out.data(), count, MPI_UNSIGNED, mixing.op, root, inter);
    CHECK(root != MPI_ROOT || out == expected);
    RUN(Allreduce, Iallreduce, in.data(), out.data(), count, MPI_UNSIGNED, mixing.op, inter);
    CHECK(out == expected);
  }
  MPI_Comm_free(&inter);
  MPI_Comm_free(&local);
}

// Rank 1 makes its requests only once rank 0 has made all of its own, and there are more of them
// than MPICH has communicators.
CASE(persistent_collectives_take_no_communicator) {
  std::vector<MPI_Request> requests(2'200);
  std::vector<int> values(requests.size(), rank_in());
  run_before(1, [&] {
    for (std::size_t i = 0; i < requests.size(); i += 2) {
      PERSISTENT(Bcast)(&values[i], 1, MPI_INT, 1, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[i]);
      PERSISTENT(Allreduce)(MPI_IN_PLACE, &values[i + 1], 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD,
                            MPI_INFO_NULL, &requests[i + 1]);
    }
  });
  MPI_Startall(2, &requests[2'000]);
  MPI_Waitall(2, &requests[2'000], MPI_STATUSES_IGNORE);
  CHECK(values[2'000] == 1 && values[2'001] == size_of() - 1);
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

// The program asks for no threads.
CASE(user_operations, Start::own) {
  MPI_Init(nullptr, nullptr);
  stay_on_the_programs_thread();
  need_no_other_rank_to_run_them();
  MPI_Finalize();
}

// Odd ranks start on the communicators in reverse, and all free them before they wait.
CASE(many_pending_collectives_need_no_more_threads) {
  constexpr int kCommunicators = 24;
  struct Pending {
    std::deque<Trial> reductions;
    int own = rank_in();
    int broadcast = rank_in() == 1 ? 77 : 0;
    std::vector<int> everyone = std::vector<int>(size_of());
    std::vector<int> gathered = everyone;
    MPI_Request requests[3] = {};
  };
  std::vector<MPI_Comm> comms(kCommunicators);
  for (MPI_Comm& comm : comms) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  if (rank_in() % 2 == 1) std::ranges::reverse(comms);
  const long threads_before = thread_count();
  std::deque<Pending> all;
  for (MPI_Comm& comm : comms) {
    Pending& one = all.emplace_back();
    for (const char* name : {"MPI_DOUBLE MPI_SUM", "MPI_INT MPI_MAX", "MPI_INT MPI_SUM"}) {
      one.reductions
          .emplace_back(operand(name), Shape{.form = Form::nonblocking, .count = 40, .comm = comm})
          .start();
    }
    MPI_Ibcast(&one.broadcast, 1, MPI_INT, 1, comm, &one.requests[0]);
    MPI_Iallgather(&one.own, 1, MPI_INT, one.everyone.data(), 1, MPI_INT, comm, &one.requests[1]);
    MPI_Igather(&one.own, 1, MPI_INT, one.gathered.data(), 1, MPI_INT, 0, comm, &one.requests[2]);
  }
  usleep(20'000);
  CHECK(thread_count() <= threads_before + 1);
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
  for (Pending& one : all) {
    MPI_Waitall(3, one.requests, MPI_STATUSES_IGNORE);
    for (Trial& trial : one.reductions) trial.finish();
    CHECK(one.broadcast == 77 && one.everyone.back() == size_of() - 1 && one.everyone[1] == 1);
    CHECK(rank_in() != 0 || one.gathered == one.everyone);
  }
}

// Needs the spy, and five ranks or more. The root of a scatter sends one message for each level of
// the tree, and a rank of a gather that has children cannot end before they have begun.
CASE(short_gathers_and_scatters_take_trees) {
  std::vector<int> row(size_of(), 5);
  int own = 0;
  std::vector<spy::Event> events;
  const auto log = preloaded<decltype(spy_log)>("spy_log");
  log(&events);
  MPI_Scatter(row.data(), 1, MPI_INT, &own, 1, MPI_INT, 0, MPI_COMM_WORLD);
  log(nullptr);
  const long sends = std::ranges::count_if(
      events, [](const spy::Event& event) { return event.function.ends_with("end"); });
  CHECK(own == 5 && (rank_in() != 0 || sends == std::bit_width(size_of() - 1U)));

  MPI_Request request = MPI_REQUEST_NULL;
  if (rank_in() == 3) MPI_Recv(nullptr, 0, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Igather(&own, 1, MPI_INT, row.data(), 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
  if (rank_in() == 2) {
    int has_ended = 0;
    MPI_Test(&request, &has_ended, MPI_STATUS_IGNORE);
    CHECK(has_ended == 0);
    MPI_Send(nullptr, 0, MPI_INT, 3, 0, MPI_COMM_WORLD);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// Under HEAR_TRUST=node, only the blocking call can find the nodes.
CASE(pending_sums_around_a_blocking_one) {
  for (const Form form : {Form::nonblocking, Form::blocking, Form::nonblocking, Form::persistent}) {
    Trial trial(operand("MPI_INT MPI_SUM"), {.form = form, .count = 101});
    trial.start();
    trial.finish();
  }
}
