// Reduces vectors in which every other word is a marker that a packet capture can look for.
// Only rank 0 contributes, so that the results hold the markers too.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { kCount = 8192 };

static int64_t expected[kCount], input[kCount], output[kCount];

static int reduces_correctly(const char* marker, MPI_Datatype type, MPI_Op op, int blocking) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  uint64_t state = 1;
  for (int i = 0; i < kCount; i += 2) {
    memcpy(&expected[i], marker, sizeof expected[i]);
    state = state * 6364136223846793005U + 1442695040888963407U;
    expected[i + 1] = (int64_t)(state >> 12 | UINT64_C(1) << 62);  // positive as either type
  }
  for (int i = 0; i < kCount; ++i) input[i] = rank == 0 ? expected[i] : 0;
  if (blocking) {
    MPI_Allreduce(input, output, kCount, type, op, MPI_COMM_WORLD);
  } else {
    MPI_Request request;
    MPI_Iallreduce(input, output, kCount, type, op, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  if (memcmp(output, expected, sizeof output) == 0) return 1;
  printf("rank %d is wrong in %s\n", rank, marker);
  return 0;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int correct = reduces_correctly("SumWaitA", MPI_INT64_T, MPI_SUM, 1);
  correct &= reduces_correctly("SumLateA", MPI_INT64_T, MPI_SUM, 0);
  correct &= reduces_correctly("MaxWaitA", MPI_INT64_T, MPI_MAX, 1);
  correct &= reduces_correctly("MaxLateA", MPI_INT64_T, MPI_MAX, 0);
  correct &= reduces_correctly("DblWaitA", MPI_DOUBLE, MPI_SUM, 1);
  correct &= reduces_correctly("DblLateA", MPI_DOUBLE, MPI_SUM, 0);
  MPI_Finalize();
  return !correct;
}
