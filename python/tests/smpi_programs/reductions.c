// Every kind of reduction and every way to complete one, against closed forms; then the calls that
// SMPI gets wrong under some options. Prints "ok".
#include <complex.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMostRanks = 64, kLong = 20000 };

static int rank, ranks, triangle;  // each rank has its own

#define EXPECT(condition)                                                    \
  do {                                                                       \
    if (!(condition)) {                                                      \
      fprintf(stderr, "rank %d, line %d: %s\n", rank, __LINE__, #condition); \
      MPI_Abort(MPI_COMM_WORLD, 1);                                          \
    }                                                                        \
  } while (0)

static void add_less_one(void* in, void* inout, int* count, MPI_Datatype* type) {
  for (int i = 0; i < *count; ++i) ((int*)inout)[i] += ((int*)in)[i] - 1;
}

static void types_and_operations(void) {
  const int own = rank + 1;
  int whole = 0;
  MPI_Allreduce(&own, &whole, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  EXPECT(whole == triangle);
  MPI_Allreduce(&own, &whole, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  EXPECT(whole == ranks);
  MPI_Allreduce(&rank, &whole, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
  EXPECT(whole == 0);
  long bits = 1L << rank;
  MPI_Allreduce(MPI_IN_PLACE, &bits, 1, MPI_LONG, MPI_BXOR, MPI_COMM_WORLD);
  EXPECT(bits == (1L << ranks) - 1);
  double complex number = own - 2.0 * own * I;
  MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_C_DOUBLE_COMPLEX, MPI_SUM, MPI_COMM_WORLD);
  EXPECT(cabs(number - (triangle - 2.0 * triangle * I)) < 1e-9);
  whole = own;
  MPI_Reduce(rank == 1 ? MPI_IN_PLACE : &own, rank == 1 ? &whole : NULL, 1, MPI_INT, MPI_SUM, 1,
             MPI_COMM_WORLD);
  EXPECT(whole == (rank == 1 ? triangle : own));
}

static void those_that_smpi_runs(void) {
  int own = rank + 1;
  int whole = 0;
  MPI_Scan(&own, &whole, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  EXPECT(whole == own * (own + 1) / 2);
  int pair[2] = {abs(rank - 2), rank};
  MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_2INT, MPI_MINLOC, MPI_COMM_WORLD);
  EXPECT(pair[1] == 2);
  MPI_Op op;
  MPI_Op_create(add_less_one, 1, &op);
  MPI_Allreduce(&own, &whole, 1, MPI_INT, op, MPI_COMM_WORLD);
  EXPECT(whole == triangle - ranks + 1);
  MPI_Op_free(&op);
  MPI_Allreduce(&own, &whole, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
  EXPECT(whole == own);
}

static void reduce_scatters(void) {
  int values[kMostRanks * kMostRanks];
  int counts[kMostRanks];
  int result[kMostRanks + 1] = {0};
  for (int i = 0; i < ranks * ranks; ++i) values[i] = i * (rank + 1);
  MPI_Reduce_scatter_block(values, result, 3, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  for (int i = 0; i < 3; ++i) EXPECT(result[i] == (3 * rank + i) * triangle);
  EXPECT(result[3] == 0);
  for (int i = 0; i < ranks; ++i) counts[i] = i;
  MPI_Reduce_scatter(values, rank == 0 ? NULL : result, counts, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  for (int i = 0; i < rank; ++i) EXPECT(result[i] == (rank * (rank - 1) / 2 + i) * triangle);
  EXPECT(result[rank < 3 ? 3 : rank] == 0);
}

// Returns how many of the three requests it completed.
static int complete(int way, MPI_Request* requests) {
  int flag = 0;
  int index = 0;
  int indices[3];
  switch (way) {
    case 0: MPI_Waitall(3, requests, MPI_STATUSES_IGNORE); return 3;
    case 1: MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE); return 1;
    case 2: MPI_Waitsome(3, requests, &index, indices, MPI_STATUSES_IGNORE); return index;
    case 3: MPI_Testall(3, requests, &flag, MPI_STATUSES_IGNORE); return 3 * flag;
    case 4: MPI_Testany(3, requests, &index, &flag, MPI_STATUS_IGNORE); return flag;
    case 5: MPI_Testsome(3, requests, &index, indices, MPI_STATUSES_IGNORE); return index;
    default:
      while (requests[index] == MPI_REQUEST_NULL) ++index;
      MPI_Test(&requests[index], &flag, MPI_STATUS_IGNORE);
      return flag;
  }
}

// Odd and even ranks start the reductions of two like communicators in opposite orders.
static void nonblocking(void) {
  MPI_Comm copies[2];
  for (int i = 0; i < 2; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &copies[i]);
  for (int way = 0; way < 7; ++way) {
    int sums[2] = {rank + 1, 10 * (rank + 1)};
    int from_left = -1;
    MPI_Request requests[3];
    MPI_Irecv(&from_left, 1, MPI_INT, (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, &requests[2]);
    for (int turn = 0, i = rank % 2; turn < 2; ++turn, i = 1 - i)
      MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, copies[i], &requests[i]);
    MPI_Send(&way, 1, MPI_INT, (rank + 1) % ranks, 0, MPI_COMM_WORLD);
    for (int done = 0; done < 3;) done += complete(way, requests);
    EXPECT(sums[0] == triangle && sums[1] == 10 * triangle && from_left == way);
    for (int i = 0; i < 3; ++i) EXPECT(requests[i] == MPI_REQUEST_NULL);
  }
  for (int i = 0; i < 2; ++i) MPI_Comm_free(&copies[i]);
}

// More communicators in turn than the switches could hold at once, and some at the same time.
static void communicators(void) {
  static int values[kLong];
  for (int round = 0; round < 40; ++round) {
    const int count = round < 2 ? kLong : 1;
    MPI_Comm half;
    int members = 0;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Comm_size(half, &members);
    for (int i = 0; i < count; ++i) values[i] = i + rank % 2;
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, half);
    for (int i = 0; i < count; ++i) EXPECT(values[i] == (i + rank % 2) * members);
    MPI_Comm_free(&half);
  }
}

// SMPI has several algorithms for each, and not all of them take any rank count and size.
static void data_movers(void) {
  for (int count = 1; count <= kLong; count *= 100) {
    int* all = malloc(sizeof(int) * count * ranks);
    int* swapped = malloc(sizeof(int) * count * ranks);
    for (int i = 0; i < count; ++i) swapped[i] = rank;
    MPI_Allgather(swapped, count, MPI_INT, all, count, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < count * ranks; ++i) EXPECT(all[i] == i / count);
    MPI_Alltoall(all, count, MPI_INT, swapped, count, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < count * ranks; ++i) EXPECT(swapped[i] == rank);
    free(all);
    free(swapped);
  }
}

// Each rank's block is a column of a matrix.
static void columns(void) {
  int matrix[3 * kMostRanks] = {0};
  int own[3] = {rank, 100 + rank, 200 + rank};
  MPI_Datatype strided;
  MPI_Datatype column;
  MPI_Type_vector(3, 1, ranks, MPI_INT, &strided);
  MPI_Type_create_resized(strided, 0, sizeof(int), &column);
  MPI_Type_commit(&column);
  MPI_Gather(own, 3, MPI_INT, matrix, 1, column, 1, MPI_COMM_WORLD);
  for (int i = 0; i < 3; ++i) own[i] = -1;
  MPI_Scatter(matrix, 1, column, own, 3, MPI_INT, 1, MPI_COMM_WORLD);
  for (int i = 0; i < 3; ++i) matrix[i * ranks + rank] = own[i];
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, matrix, 1, column, MPI_COMM_WORLD);
  for (int i = 0; i < 3 * ranks; ++i) EXPECT(matrix[i] == i / ranks * 100 + i % ranks);
  MPI_Type_free(&column);
  MPI_Type_free(&strided);
}

static void a_short_message_does_not_overtake_a_long_one(void) {
  static int values[5 * kLong];
  MPI_Request requests[2];
  MPI_Status status;
  for (int tag = 0; tag < 2 && rank == 0; ++tag)
    MPI_Isend(values, tag == 0 ? 5 * kLong : 0, MPI_INT, 1, tag, MPI_COMM_WORLD, &requests[tag]);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int tag = 0; tag < 2 && rank == 1; ++tag) {
    MPI_Recv(values, 5 * kLong, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    EXPECT(status.MPI_TAG == tag);
  }
  if (rank == 0) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

// The ranks of a host have segments of different lengths.
static void shared_memory(void) {
  MPI_Comm host;
  MPI_Win window;
  MPI_Aint bytes = 0;
  int member = 0;
  int members = 0;
  int unit = 0;
  int* segment = NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &member);
  MPI_Comm_size(host, &members);
  MPI_Win_allocate_shared((member + 1) * (MPI_Aint)sizeof(int), 1, MPI_INFO_NULL, host, &segment,
                          &window);
  segment[member] = 10 + member;
  MPI_Win_fence(0, window);
  MPI_Win_shared_query(window, members - 1, &bytes, &unit, &segment);
  EXPECT(bytes == members * (MPI_Aint)sizeof(int) && segment[members - 1] == 9 + members);
  MPI_Win_free(&window);
  MPI_Comm_free(&host);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  triangle = ranks * (ranks + 1) / 2;
  types_and_operations();
  those_that_smpi_runs();
  reduce_scatters();
  nonblocking();
  communicators();
  data_movers();
  columns();
  a_short_message_does_not_overtake_a_long_one();
  shared_memory();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) puts("ok");
  MPI_Finalize();
  return 0;
}
