// Writes data.nc with PnetCDF: two records of one variable, whose columns the ranks have in turn.
// Each value is its own index. The ranks then read each other's columns.
#include <mpi.h>
#include <pnetcdf.h>
#include <stdio.h>
#include <stdlib.h>

enum { kRows = 200, kColumns = 300 };

static void check(int status) {
  if (status == NC_NOERR) return;
  fprintf(stderr, "%s\n", ncmpi_strerror(status));
  MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char** argv) {
  static int values[2][kRows * kColumns];
  int rank, ranks, file, variable, dimensions[3], request, status, wrong = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  check(ncmpi_create(MPI_COMM_WORLD, "data.nc", NC_CLOBBER, MPI_INFO_NULL, &file));
  check(ncmpi_def_dim(file, "time", NC_UNLIMITED, &dimensions[0]));
  check(ncmpi_def_dim(file, "row", kRows, &dimensions[1]));
  check(ncmpi_def_dim(file, "column", kColumns, &dimensions[2]));
  check(ncmpi_def_var(file, "index", NC_INT, 3, dimensions, &variable));
  check(ncmpi_enddef(file));

  const int own = kRows * kColumns / ranks;
  for (int i = 0; i < 2 * own; ++i) values[i / own][i % own] = i * ranks + rank;
  MPI_Offset start[] = {0, 0, rank};
  const MPI_Offset count[] = {1, kRows, kColumns / ranks}, stride[] = {1, 1, ranks};
  check(ncmpi_put_vars_int_all(file, variable, start, count, stride, values[0]));
  start[0] = 1;
  check(ncmpi_iput_vars_int(file, variable, start, count, stride, values[1], &request));
  check(ncmpi_wait_all(file, 1, &request, &status));
  check(status);

  start[2] = (rank + 1) % ranks;
  check(ncmpi_get_vars_int_all(file, variable, start, count, stride, values[0]));
  for (int i = 0; i < own; ++i) wrong |= values[0][i] != (own + i) * ranks + start[2];
  check(ncmpi_close(file));
  MPI_Finalize();
  return wrong;
}
