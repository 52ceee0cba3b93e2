// A preload that prints, on each rank, the time from the return of MPI_Init to the call of
// MPI_Finalize. That is the interval which HEAR_RECORD records.
#include <mpi.h>
#include <stdio.h>

static double began_s;

// The shim's ranks leave MPI_Init together, so these do too.
static int began(int status) {
  PMPI_Barrier(MPI_COMM_WORLD);
  began_s = PMPI_Wtime();
  return status;
}

int MPI_Init(int* argc, char*** argv) {
  return began(PMPI_Init(argc, argv));
}

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return began(PMPI_Init_thread(argc, argv, required, provided));
}

int MPI_Finalize(void) {
  fprintf(stderr, "init to finalize: %.6f s\n", PMPI_Wtime() - began_s);
  return PMPI_Finalize();
}
