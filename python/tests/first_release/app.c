// An MPI program that checks what it receives.
#include <math.h>
#include <mpi.h>

enum { kCount = 3000, kMostRanks = 8 };

int main(int argc, char** argv) {
  static int numbers[kCount], from_left[kCount], everyone[kMostRanks];
  static float floats[kCount];
  int rank, ranks, wrong = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int left = (rank + ranks - 1) % ranks;

  for (int i = 0; i < kCount; ++i) numbers[i] = i + rank;
  MPI_Sendrecv(numbers, kCount, MPI_INT, (rank + 1) % ranks, 0, from_left, kCount, MPI_INT, left, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, numbers, kCount, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  for (int i = 0; i < kCount; ++i) {
    wrong |= from_left[i] != i + left || numbers[i] != ranks * i + ranks * (ranks - 1) / 2;
    floats[i] = 0.5F;
  }

  MPI_Allreduce(MPI_IN_PLACE, floats, kCount, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  for (int i = 0; i < kCount; ++i) wrong |= !(fabsf(floats[i] - 0.5F * ranks) < 1e-4F);
  float product = 2;
  MPI_Allreduce(MPI_IN_PLACE, &product, 1, MPI_FLOAT, MPI_PROD, MPI_COMM_WORLD);
  wrong |= !(fabsf(product - (1 << ranks)) < 1e-3F);

  MPI_Allgather(&rank, 1, MPI_INT, everyone, 1, MPI_INT, MPI_COMM_WORLD);
  for (int i = 0; i < ranks; ++i) wrong |= everyone[i] != i;
  MPI_Finalize();
  return wrong;
}
