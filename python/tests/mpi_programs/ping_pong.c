// Prints the rate at which a message of 4 MiB passes between two ranks, in each of its round trips.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { kBytes = 4 << 20, kWarmUp = 5, kRoundTrips = 40 };

static char out[kBytes], in[kBytes];

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  memset(out, 1, kBytes);
  for (int trip = -kWarmUp; trip < kRoundTrips; ++trip) {
    const double began_s = MPI_Wtime();
    if (rank == 0) MPI_Send(out, kBytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(in, kBytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(out, kBytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    if (rank == 0 && trip >= 0) printf("%.0f B/s\n", 2.0 * kBytes / (MPI_Wtime() - began_s));
  }
  MPI_Finalize();
  return 0;
}
