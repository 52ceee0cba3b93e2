// Completion, progress and threads.
#include <deque>
#include <thread>

#include "trial.hpp"

using namespace harness;

namespace {

const Shape kPending{.form = Form::nonblocking, .count = 40};

const Operand& two_rounds() {
  return operand("MPI_DOUBLE MPI_SUM");
}

// Each completes some of the requests, if it can, and returns their indices.
using Requests = std::vector<MPI_Request>;
using Completer = std::vector<int> (*)(Requests&);

int count_of(const Requests& requests) {
  return static_cast<int>(requests.size());
}

std::vector<int> wait_any(Requests& requests) {
  int index = 0;
  MPI_Waitany(count_of(requests), requests.data(), &index, MPI_STATUS_IGNORE);
  return {index};
}

std::vector<int> test_any(Requests& requests) {
  int index = 0;
  int done = 0;
  MPI_Testany(count_of(requests), requests.data(), &index, &done, MPI_STATUS_IGNORE);
  return std::vector<int>(done, index);
}

template <auto Function>
std::vector<int> some(Requests& requests) {
  std::vector<int> indices(requests.size());
  std::vector<MPI_Status> statuses(requests.size());
  int done = 0;
  Function(count_of(requests), requests.data(), &done, indices.data(), statuses.data());
  indices.resize(done);
  return indices;
}

std::vector<int> test_all(Requests& requests) {
  int done = 0;
  MPI_Testall(count_of(requests), requests.data(), &done, MPI_STATUSES_IGNORE);
  return done != 0 ? std::vector{0, 1, 2} : std::vector<int>{};
}

std::vector<int> wait_all(Requests& requests) {
  std::vector<MPI_Status> statuses(requests.size());
  CHECK(MPI_Waitall(count_of(requests), requests.data(), statuses.data()) == MPI_SUCCESS);
  return {0, 1, 2};
}

void await_without_completing(MPI_Request request) {
  for (int done = 0; done == 0;) MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
}

}  // namespace

// Each request is reported once, also if the shim had finished it before the program asked.
CASE(completion) {
  for (const Completer complete :
       {wait_any, test_any, some<MPI_Waitsome>, some<MPI_Testsome>, test_all, wait_all}) {
    for (const bool finished_before : {false, true}) {
      Trial trials[] = {{two_rounds(), kPending},
                        {operand("MPI_INT MPI_MIN"), {.form = Form::persistent}}};
      for (Trial& trial : trials) trial.start();
      Requests requests{trials[0].request, trials[1].request, MPI_REQUEST_NULL};
      MPI_Ibarrier(MPI_COMM_WORLD, &requests[2]);
      if (finished_before) await_without_completing(requests[1]);
      std::vector<int> reports(3);
      for (int left = 3; left > 0;) {
        for (const int index : complete(requests)) {
          ++reports.at(index);
          --left;
          if (index < 2) trials[index].verify();
        }
      }
      CHECK(reports == std::vector{1, 1, 1});
      CHECK(requests == Requests{MPI_REQUEST_NULL, trials[1].request, MPI_REQUEST_NULL});
      CHECK(wait_any(requests) == std::vector{MPI_UNDEFINED});
    }
  }
}

CASE(persistent_in_any_order) {
  std::deque<Trial> trials;
  for (const char* name :
       {"MPI_INT MPI_SUM", "MPI_INT MPI_SUM", "MPI_DOUBLE MPI_SUM", "MPI_INT MPI_MAX"}) {
    trials.emplace_back(operand(name), Shape{.form = Form::persistent,
                                             .count = 40 + static_cast<int>(trials.size())});
  }
  for (std::size_t round = 0; round < 3; ++round) {
    for (std::size_t i = 0; i < 4; ++i) trials[(i + rank_in() + round) % 4].start();
    for (std::size_t i = 0; i < 4; ++i) trials[(7 - i + rank_in()) % 4].finish();
  }
}

CASE(start_all) {
  Trial trials[] = {{two_rounds(), {.form = Form::persistent, .count = 40}},
                    {operand("MPI_INT MPI_SUM"), {.form = Form::persistent}}};
  for (Trial& trial : trials) trial.prepare();
  MPI_Request requests[] = {trials[rank_in() % 2].request, trials[1 - rank_in() % 2].request};
  MPI_Startall(2, requests);
  for (Trial& trial : trials) trial.finish();
}

// Ranks take the communicators in different orders, with blocking calls in between.
CASE(many_pending) {
  MPI_Comm comms[] = {MPI_COMM_WORLD, MPI_COMM_NULL};
  MPI_Comm_dup(MPI_COMM_WORLD, &comms[1]);
  std::deque<Trial> trials;
  for (int i = 0; i < 2 * 6; ++i) {
    trials
        .emplace_back(two_rounds(), Shape{kCollectives[i % 6], Form::nonblocking, 40 + i % 6,
                                          comms[(i / 6 + rank_in()) % 2]})
        .start();
  }
  run_trial(two_rounds(), {.count = 40});
  MPI_Comm_free(&comms[1]);
  for (; !trials.empty(); trials.pop_back()) trials.back().finish();
}

// Rank 0 sits in MPI_Recv until another rank's wait has returned.
CASE(progress_inside_receive) {
  for (const Form form : {Form::nonblocking, Form::persistent}) {
    Trial trial(two_rounds(), {.form = form, .count = 101});
    trial.start();
    int token = 0;
    if (rank_in() == 0) MPI_Recv(&token, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    trial.finish();
    if (rank_in() == 1) MPI_Send(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
}

// Rank 1 joins the reduction only once rank 0 has come back from starting it.
CASE(starting_does_not_block) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  Trial trial(two_rounds(), {.form = Form::nonblocking, .count = 40, .comm = comm});
  int token = 0;
  if (rank_in() == 1) MPI_Recv(&token, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
  trial.start();
  if (rank_in() == 0) MPI_Send(&token, 1, MPI_INT, 1, 0, comm);
  trial.finish();
  MPI_Comm_free(&comm);
}

CASE(freed_before_the_wait) {
  MPI_Comm gate = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &gate);
  for (const Form form : {Form::nonblocking, Form::persistent}) {
    Operand composition = make_composition();
    Trial trial(composition, {.form = form, .count = 101});
    // No rank can finish before rank 0 starts, and by then the others have freed both.
    if (rank_in() == 0) MPI_Barrier(gate);
    trial.start();
    MPI_Type_free(&composition.type);
    MPI_Op_free(&composition.op);
    CHECK(composition.type == MPI_DATATYPE_NULL && composition.op == MPI_OP_NULL);
    // These would take over the handles, were they really free.
    MPI_Type_contiguous(3, MPI_CHAR, &composition.type);
    MPI_Op_create([](void*, void*, int*, MPI_Datatype*) {}, 1, &composition.op);
    if (rank_in() != 0) MPI_Barrier(gate);
    trial.finish();
    MPI_Type_free(&composition.type);
    MPI_Op_free(&composition.op);
  }
  MPI_Comm_free(&gate);
}

// Request and communicator handles pass from thread to thread as they are freed and made.
CASE(threads) {
  std::vector<MPI_Comm> comms(3);
  for (MPI_Comm& comm : comms) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  std::vector<std::thread> threads;
  threads.reserve(comms.size());
  for (MPI_Comm& comm : comms) {
    threads.emplace_back([&comm] {
      const char* const names[] = {"MPI_INT MPI_SUM", "MPI_DOUBLE MPI_SUM", "MPI_2INT MPI_MINLOC"};
      for (int i = 0; i < 30; ++i) {
        const Form form = i % 10 < 3 ? kForms[i % 10] : Form::nonblocking;
        run_trial(operand(names[i % 3]), {kCollectives[i / 5], form, 20, comm});
        if (i % 10 != 0) continue;
        MPI_Comm old = comm;
        MPI_Comm_dup(old, &comm);
        MPI_Comm_free(&old);
      }
      MPI_Comm_free(&comm);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

CASE(completed_by_another_thread) {
  for (int i = 0; i < 10; ++i) {
    Trial first(two_rounds(), kPending);
    first.start();
    std::thread waiter([&] { first.finish(); });
    run_trial(operand("MPI_INT MPI_SUM"), kPending);
    waiter.join();
  }
}
