// Prints a line, and then goes wrong on rank 1 in the way that its argument names.
#include <assert.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv) {
  int rank = 0;
  int flag = 0;
  volatile int* volatile nowhere = NULL;
  float values[2] = {1, 1};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) puts("began");
  MPI_Barrier(MPI_COMM_WORLD);
  const char* way = rank == 1 ? argv[1] : "";
  if (strcmp(way, "crash") == 0) *nowhere = 1;
  assert(strcmp(way, "assert") != 0);
  if (strcmp(way, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 7);
  if (strcmp(way, "exit") == 0) exit(5);
  if (strcmp(way, "deadlock") == 0)
    MPI_Recv(values, 1, MPI_FLOAT, 2, 42, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (strcmp(way, "bad-root") == 0)
    MPI_Reduce(values, values + 1, 1, MPI_FLOAT, MPI_SUM, 99, MPI_COMM_WORLD);
  if (strcmp(way, "missing") == 0) MPI_Comm_get_parent(NULL);
  while (strcmp(way, "poll") == 0 && !flag)
    MPI_Iprobe(0, 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
  if (strcmp(way, "file") == 0) MPI_File_open(MPI_COMM_SELF, "file", 0, MPI_INFO_NULL, NULL);
  if (strcmp(argv[1], "wait-any") == 0 && rank == 0) MPI_Barrier(MPI_COMM_WORLD);
  if (strcmp(way, "wait-any") == 0) {
    MPI_Request requests[2];
    MPI_Irecv(values + 1, 1, MPI_FLOAT, 0, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Iallreduce(MPI_IN_PLACE, values, 1, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitany(2, requests, &flag, MPI_STATUS_IGNORE);
  }
  if (strcmp(way, "infinity") == 0) values[0] = INFINITY;
  MPI_Allreduce(MPI_IN_PLACE, values, strcmp(way, "count") == 0 ? 2 : 1, MPI_FLOAT, MPI_SUM,
                MPI_COMM_WORLD);
  MPI_Finalize();
  return strcmp(way, "status") == 0 ? 3 : 0;
}
