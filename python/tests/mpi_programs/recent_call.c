// Makes a call that a shim built for Open MPI 4.1 or MPICH 4.0 does not wrap.
#include <detected_mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Request request = MPI_REQUEST_NULL;
  int value = 1;
#if HEAR_HAS_MPI_Request_get_status_all
  MPI_Request_get_status_all(1, &request, &value, MPI_STATUSES_IGNORE);
#elif HEAR_HAS_MPI_Allreduce_init
  MPI_Allreduce_init(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL,
                     &request);
#endif
  puts("called");
  return MPI_Finalize();
}
