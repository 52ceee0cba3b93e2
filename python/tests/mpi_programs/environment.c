// Each rank prints a sum and what reached it from the launcher. The first argument is its status.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static const char* value_of(const char* name) {
  const char* value = getenv(name);
  return value != NULL ? value : "unset";
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int ranks = 1;
  MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  char line[8192];
  snprintf(line, sizeof line, "%d %s %s\n", ranks, value_of("HEAR_FLOAT"), value_of("LD_PRELOAD"));
  fputs(line, stdout);
  MPI_Finalize();
  return argc > 1 ? atoi(argv[1]) : 0;
}
