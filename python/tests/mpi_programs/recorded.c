// Known calls on four ranks, for HEAR_RECORD. With an argument, it sends in an order that never
// repeats for long.
#include <mpi.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#if MPI_VERSION < 4
#include <mpi-ext.h>
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif

enum { kCount = 1000 };

static double in[4 * kCount], out[4 * kCount];
static int rank;

static void known_calls(void) {
  MPI_Comm alternate, uneven;
  MPI_Request request;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &alternate);
  MPI_Comm_split(MPI_COMM_WORLD, rank == 2, 0, &uneven);
  MPI_Bcast(in, 24, MPI_CHAR, 0, MPI_COMM_WORLD);
  for (int pass = 0; pass < 5; ++pass) {
    usleep(2000);
    for (int i = 0; i < 3; ++i) MPI_Allreduce(in, out, kCount, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Sendrecv(in, 100 + pass, MPI_CHAR, (rank + 3) % 4, 0, out, 200, MPI_CHAR, (rank + 1) % 4, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Iallreduce(in, out, 7, MPI_INT, MPI_MAX, alternate, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Allgather(in, 2, MPI_DOUBLE, out, 2, MPI_DOUBLE, uneven);
  MPI_Alltoall(in, 3, MPI_DOUBLE, out, 3, MPI_DOUBLE, MPI_COMM_WORLD);
  MPI_Scatter(in, 5, MPI_DOUBLE, out, 5, MPI_DOUBLE, 1, MPI_COMM_WORLD);
  MPI_Reduce_scatter_block(in, out, 4, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(in, out, 2, MPI_2INT, MPI_MAXLOC, MPI_COMM_WORLD);
  MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
  MPI_Allreduce_init(in, out, 9, MPI_INT64_T, MPI_BXOR, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  for (int pass = 0; pass < 2; ++pass) {
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(&request);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void irregular_calls(void) {
  uint64_t state = 1;
  for (int i = 0; i < 4000; ++i) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    if (rank == 0) MPI_Send(in, 1 << (state >> 61), MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(out, 128, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < 4 * kCount; ++i) memcpy(&in[i], "Private@", sizeof in[i]);
  if (argc > 1) {
    irregular_calls();
  } else {
    known_calls();
  }
  MPI_Finalize();
  return 0;
}
