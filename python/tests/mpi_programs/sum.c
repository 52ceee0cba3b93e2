// The program that the manual calls ./app.
#include <mpi.h>

int main(int argc, char** argv) {
  int ranks = 0;
  int total = 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
  return total != ranks;
}
