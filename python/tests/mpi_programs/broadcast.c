// Broadcasts a marker, and prints it on rank 1. It is a program, or a plug-in for loader.c.
#include <mpi.h>
#include <stdio.h>

int run(void) {
  char text[32] = "";
  int rank = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) snprintf(text, sizeof text, "the marker");
  MPI_Bcast(text, sizeof text, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (rank == 1) dprintf(1, "%s\n", text);
  return MPI_Finalize();
}

int main(void) {
  return run();
}
