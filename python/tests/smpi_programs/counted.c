// One allreduce through counting_layer.c.
#include <mpi.h>
#include <stdio.h>

extern int allreduces;

int main(int argc, char** argv) {
  int sum = 1;
  MPI_Init(&argc, &argv);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("%d call gave %d\n", allreduces, sum);
  MPI_Finalize();
  return 0;
}
