// The job of scripts/test-cluster. Each case moves data in which every other word is its marker,
// "Mark" + three digits + "A", and every rank checks what it gets. Rank 0 prints each case's digits
// and name. It never prints a marker, because Slurm carries the output across the network too.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { kRanks = 8, kRanksPerNode = 2, kShort = 32, kLong = 16384 };

#define WORLD MPI_COMM_WORLD
#define IN in, count, MPI_INT64_T
#define OUT out, count, MPI_INT64_T

static int64_t in[kRanks * kLong], out[kRanks * kLong];
static int64_t marker;
static int rank, count;
static const char* case_name;

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "rank %d, %s: %s\n", rank, case_name, what);
  MPI_Abort(WORLD, 1);
}

// Word `index` of a rank's data. It is positive both as an integer and as a double.
static int64_t word(int source, int index) {
  return index % 2 == 0 ? marker : INT64_C(0x41) << 56 | (int64_t)source << 32 | index;
}

static void begin(const char* name) {
  static int cases;
  char text[24];
  snprintf(text, sizeof text, "Mark%03dA", ++cases);
  memcpy(&marker, text, sizeof marker);
  case_name = name;
  if (rank == 0) printf("%03d %s of %d words\n", cases, name, count);
  for (int i = 0; i < kRanks * count; ++i) {
    in[i] = word(rank, i);
    out[i] = 0;
  }
}

// Each word comes from one rank, and the others give zero. So a sum or a maximum keeps the markers,
// and its result is rank 0's data.
static void begin_reduction(const char* name) {
  begin(name);
  for (int i = 0; i < kRanks * count; ++i) in[i] = i / 2 % kRanks == rank ? word(0, i) : 0;
}

static void expect(int block, int source, int source_block) {
  for (int i = 0; i < count; ++i) {
    require(out[block * count + i] == word(source, source_block * count + i), "wrong result");
  }
}

static void messages(void) {
  // Round this ring, messages stay inside a node and leave it by turns.
  const int next = (rank + 1) % kRanks, previous = (rank + kRanks - 1) % kRanks;
  begin("MPI_Sendrecv");
  MPI_Sendrecv(IN, next, 0, OUT, previous, 0, WORLD, MPI_STATUS_IGNORE);
  expect(0, previous, 0);

  begin("MPI_Isend to every rank");
  MPI_Request sends[kRanks];
  for (int peer = 0; peer < kRanks; ++peer) MPI_Isend(IN, peer, 0, WORLD, &sends[peer]);
  for (int received = 0; received < kRanks; ++received) {
    MPI_Status status;
    MPI_Recv(OUT, MPI_ANY_SOURCE, 0, WORLD, &status);
    expect(0, status.MPI_SOURCE, 0);
  }
  for (int peer = 0; peer < kRanks; ++peer) MPI_Wait(&sends[peer], MPI_STATUS_IGNORE);
}

static void collectives(void) {
  const int root = 3;  // not the first rank of its node
  begin("MPI_Bcast");
  if (rank == root) memcpy(out, in, count * sizeof *in);
  MPI_Bcast(OUT, root, WORLD);
  expect(0, root, 0);

  begin("MPI_Scatter");
  MPI_Scatter(IN, OUT, root, WORLD);
  expect(0, root, rank);

  begin("MPI_Gather");
  MPI_Gather(IN, OUT, root, WORLD);
  for (int peer = 0; rank == root && peer < kRanks; ++peer) expect(peer, peer, 0);

  begin("MPI_Allgather");
  MPI_Allgather(IN, OUT, WORLD);
  for (int peer = 0; peer < kRanks; ++peer) expect(peer, peer, 0);

  begin("MPI_Alltoall");
  MPI_Alltoall(IN, OUT, WORLD);
  for (int peer = 0; peer < kRanks; ++peer) expect(peer, peer, rank);
}

static void allreduce(const char* name, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  begin_reduction(name);
  MPI_Allreduce(in, out, count, type, op, comm);
  expect(0, 0, 0);
}

static void reductions(MPI_Comm interleaved) {
  allreduce("MPI_Allreduce, integer sum", MPI_INT64_T, MPI_SUM, WORLD);
  allreduce("MPI_Allreduce, float sum", MPI_DOUBLE, MPI_SUM, WORLD);
  allreduce("MPI_Allreduce, maximum", MPI_INT64_T, MPI_MAX, WORLD);
  allreduce("MPI_Allreduce on interleaved nodes", MPI_INT64_T, MPI_SUM, interleaved);

  const int last = kRanks - 1;
  begin_reduction("MPI_Reduce");
  MPI_Reduce(in, OUT, MPI_SUM, last, WORLD);
  if (rank == last) expect(0, 0, 0);

  begin_reduction("MPI_Scan");
  MPI_Scan(in, OUT, MPI_SUM, WORLD);
  if (rank == last) expect(0, 0, 0);

  begin_reduction("MPI_Reduce_scatter_block");
  MPI_Reduce_scatter_block(in, OUT, MPI_SUM, WORLD);
  expect(0, 0, rank);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  case_name = "start";
  MPI_Comm node, interleaved;
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  int ranks, ranks_on_node;
  MPI_Comm_size(WORLD, &ranks);
  MPI_Comm_size(node, &ranks_on_node);
  require(ranks == kRanks && ranks_on_node == kRanksPerNode, "MPI does not see 4 nodes of 2 ranks");
  // Here no two successive ranks share a node.
  MPI_Comm_split(WORLD, 0, rank % kRanksPerNode, &interleaved);

  const int counts[] = {kShort, kLong};
  for (int i = 0; i < 2; ++i) {
    count = counts[i];
    messages();
    collectives();
    reductions(interleaved);
  }
  MPI_Comm_free(&interleaved);
  MPI_Comm_free(&node);
  MPI_Finalize();
  return 0;
}
