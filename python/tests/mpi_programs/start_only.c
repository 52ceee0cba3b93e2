// Starts MPI, says so and ends it.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  puts("started");
  return MPI_Finalize();
}
