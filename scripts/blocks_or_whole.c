// Times a plain float allreduce of GPT-3's activations, as one call and in libhear's blocks.
//   mpicc -O2 scripts/blocks_or_whole.c -o blocks_or_whole && mpirun -np 2 ./blocks_or_whole
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { kElements = 25165824, kBlockElements = 65536, kRuns = 11 };

static int ascending(const void* left, const void* right) {
  const double difference = *(const double*)left - *(const double*)right;
  return (difference > 0) - (difference < 0);
}

static double median_s(const float* values, float* totals, int block) {
  double times_s[kRuns];
  for (int run = 0; run < kRuns; ++run) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start_s = MPI_Wtime();
    for (int first = 0; first < kElements; first += block)
      MPI_Allreduce(values + first, totals + first, block, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    times_s[run] = MPI_Wtime() - start_s;
  }
  qsort(times_s, kRuns, sizeof(double), ascending);
  return times_s[kRuns / 2];
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  static float values[kElements], totals[kElements];
  for (int index = 0; index < kElements; ++index) values[index] = 1;
  const double whole_s = median_s(values, totals, kElements);
  const double blocks_s = median_s(values, totals, kBlockElements);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) printf("whole: %.1f ms, in blocks: %.1f ms\n", whole_s * 1e3, blocks_s * 1e3);
  return MPI_Finalize();
}
