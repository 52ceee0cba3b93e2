// Reductions on every kind of communicator.
#include <chrono>
#include <numeric>
#include <thread>

#include "trial.hpp"

using namespace harness;

namespace {

template <typename Construct>
void with_new(const Construct& construct, int side = 0) {
  MPI_Comm comm = MPI_COMM_NULL;
  construct(&comm);
  if (comm == MPI_COMM_NULL) return;
  exercise(comm, side);
  MPI_Comm_free(&comm);
}

void duplicate_without_blocking(MPI_Comm parent, MPI_Comm* comm) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm_idup(parent, comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

}  // namespace

CASE(communicators) {
  MPI_Comm world = MPI_COMM_WORLD;
  const int rank = rank_in();
  exercise(MPI_COMM_SELF);
  with_new([&](MPI_Comm* comm) { MPI_Comm_dup(world, comm); });
  with_new([&](MPI_Comm* comm) { MPI_Comm_dup_with_info(world, MPI_INFO_NULL, comm); });
  with_new([&](MPI_Comm* comm) { duplicate_without_blocking(world, comm); });
  with_new([&](MPI_Comm* comm) { MPI_Comm_split(world, rank % 2, -rank, comm); });
  with_new([&](MPI_Comm* comm) { MPI_Comm_split(world, rank > 0 ? 0 : MPI_UNDEFINED, 0, comm); });
  with_new([&](MPI_Comm* comm) {
    MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, comm);
  });

  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group rest = MPI_GROUP_NULL;
  const int left_out = 0;
  MPI_Comm_group(world, &all);
  MPI_Group_excl(all, 1, &left_out, &rest);
  with_new([&](MPI_Comm* comm) { MPI_Comm_create(world, rest, comm); });
  if (rank != left_out) {
    with_new([&](MPI_Comm* comm) { MPI_Comm_create_group(world, rest, 7, comm); });
  }
  // The rank that was left out must still agree on the keys of what follows.
  with_new([&](MPI_Comm* comm) { MPI_Comm_create_group(world, all, 7, comm); });
  MPI_Group_free(&rest);
  MPI_Group_free(&all);
}

CASE(topologies) {
  MPI_Comm world = MPI_COMM_WORLD;
  const int rank = rank_in();
  const int size = size_of();
  int axes[] = {0, 0};
  const int first_only[] = {1, 0};
  MPI_Dims_create(size, 2, axes);
  MPI_Comm grid = MPI_COMM_NULL;
  MPI_Cart_create(world, 2, axes, first_only, 1, &grid);
  exercise(grid);
  with_new([&](MPI_Comm* comm) { MPI_Cart_sub(grid, first_only, comm); });
  MPI_Comm_free(&grid);

  std::vector<int> ends(size);
  std::iota(ends.begin(), ends.end(), 1);
  std::vector<int> edges = ends;
  edges.back() = 0;
  const int one = 1;
  const int next = edges[rank];
  const int previous = (rank + size - 1) % size;
  with_new(
      [&](MPI_Comm* comm) { MPI_Graph_create(world, size, ends.data(), edges.data(), 0, comm); });
  with_new([&](MPI_Comm* comm) {
    MPI_Dist_graph_create(world, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 0, comm);
  });
  with_new([&](MPI_Comm* comm) {
    MPI_Dist_graph_create_adjacent(world, 1, &previous, &one, 1, &next, &one, MPI_INFO_NULL, 0,
                                   comm);
  });
}

// Every way to cut the ranks into two runs, so that either group is the larger.
CASE(intercommunicators) {
  Operand composition = make_composition();
  for (int cut = 1; cut < size_of(); ++cut) {
    const int side = rank_in() < cut ? 0 : 1;
    MPI_Comm local = MPI_COMM_NULL;
    MPI_Comm inter = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, side, 0, &local);
    MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, side == 0 ? cut : 0, 3, &inter);
    exercise(inter, side);
    run_trial(composition, {.count = 101, .comm = inter, .side = side});
    if (cut == size_of() / 2) {
      with_new([&](MPI_Comm* comm) { MPI_Comm_dup(inter, comm); }, side);
      with_new([&](MPI_Comm* comm) { duplicate_without_blocking(inter, comm); }, side);
      with_new([&](MPI_Comm* comm) { MPI_Comm_split(inter, 0, -rank_in(), comm); }, side);
      with_new([&](MPI_Comm* comm) { MPI_Intercomm_merge(inter, 1 - side, comm); });
    }
    MPI_Comm_free(&inter);
    MPI_Comm_free(&local);
  }
  MPI_Type_free(&composition.type);
  MPI_Op_free(&composition.op);
}

// Duplicates are pending while their parent reduces and has other children. Ranks order the
// library's steps differently only now and then, so it takes many rounds to show.
CASE(pending_duplicates) {
  for (int round = 0; round < 150; ++round) {
    constexpr int kCopies = 3;
    MPI_Comm copies[kCopies + 1];
    MPI_Request requests[kCopies];
    Trial before(operand("MPI_DOUBLE MPI_SUM"), {.form = Form::nonblocking, .count = 40});
    before.start();
    for (int i = 0; i < kCopies; ++i) MPI_Comm_idup(MPI_COMM_WORLD, &copies[i], &requests[i]);
    run_trial(operand("MPI_INT MPI_SUM"), {});
    MPI_Waitall(kCopies, requests, MPI_STATUSES_IGNORE);
    MPI_Comm_dup(copies[kCopies - 1], &copies[kCopies]);
    for (MPI_Comm& copy : copies) {
      run_trial(operand("MPI_INT MPI_MAX"), {.comm = copy});
      MPI_Comm_free(&copy);
    }
    before.finish();
  }
}

CASE(collectives_behind_a_duplicate) {
  for (int round = 0; round < 60; ++round) {
    MPI_Comm copies[2];
    MPI_Request requests[2];
    MPI_Comm_idup(MPI_COMM_WORLD, &copies[0], &requests[0]);
    MPI_Ibarrier(MPI_COMM_WORLD, &requests[1]);
    MPI_Comm_dup(MPI_COMM_WORLD, &copies[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (MPI_Comm& copy : copies) {
      run_trial(operand("MPI_INT MPI_SUM"), {.count = 3, .comm = copy});
      MPI_Comm_free(&copy);
    }
  }
}

// Each rank starts only once the one before it has started a duplicate and a barrier.
CASE(duplicating_does_not_block) {
  const int rank = rank_in();
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Request requests[2];
  if (rank > 0) MPI_Recv(nullptr, 0, MPI_BYTE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Comm_idup(MPI_COMM_WORLD, &copy, &requests[0]);
  MPI_Ibarrier(MPI_COMM_WORLD, &requests[1]);
  if (rank + 1 < size_of()) {
    int done = 1;
    MPI_Test(&requests[1], &done, MPI_STATUS_IGNORE);
    CHECK(done == 0);
    MPI_Send(nullptr, 0, MPI_BYTE, rank + 1, 0, MPI_COMM_WORLD);
  }
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  exercise(copy);
  MPI_Comm_free(&copy);
}

// A first reduction may make communicators, on rank 0 while that rank is inside a constructor.
CASE(constructing_while_a_reduction_is_pending) {
  for (int round = 0; round < 10; ++round) {
    with_new([&](MPI_Comm* second) {
      MPI_Comm first = MPI_COMM_NULL;
      MPI_Comm_dup(MPI_COMM_WORLD, &first);
      Trial trial(operand("MPI_INT MPI_SUM"),
                  {.form = Form::nonblocking, .count = 1000, .comm = first});
      if (rank_in() > 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
      trial.start();
      if (rank_in() > 0) trial.finish();
      MPI_Comm_dup(MPI_COMM_WORLD, second);
      if (rank_in() == 0) trial.finish();
      MPI_Comm_free(&first);
    });
  }
}

#if HEAR_HAS_MPIX_Comm_shrink
CASE(shrunk_communicator) {
  with_new([](MPI_Comm* comm) {
    MPIX_Comm_shrink(MPI_COMM_WORLD, comm);
    int value = rank_in() == 0 ? 7 : 0;
    MPI_Bcast(&value, 1, MPI_INT, 0, *comm);
    CHECK(value == 7);
  });
}
#endif

CASE(spawn, Start::own) {
  MPI_Init(nullptr, nullptr);
  MPI_Comm inter = MPI_COMM_NULL;
  MPI_Comm_get_parent(&inter);
  const int side = inter == MPI_COMM_NULL ? 0 : 1;
  if (side == 0) {
    char name[] = "spawn";
    char* arguments[] = {name, nullptr};
    MPI_Comm_spawn(program_path(), arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter,
                   MPI_ERRCODES_IGNORE);
  }
  with_new([&](MPI_Comm* comm) { MPI_Intercomm_merge(inter, side, comm); });
  exercise(inter, side);
  with_new([&](MPI_Comm* comm) { MPI_Comm_dup(inter, comm); }, side);
  MPI_Comm_disconnect(&inter);
  MPI_Finalize();
}
