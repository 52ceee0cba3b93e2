// A preload behind the shim that stands for a network which joins two jobs of two ranks crosswise.
// A rank's key exchange goes into the pipe OWN_PIPES + its rank, and comes from the other job's
// other rank.
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int pipe_of(const char* job, int rank) {
  char path[4096];
  snprintf(path, sizeof path, "%s%d", getenv(job), rank);
  return open(path, O_RDWR);
}

int PMPI_Send(const void* data, int bytes, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  return write(pipe_of("OWN_PIPES", 1 - to), data, bytes) == bytes ? MPI_SUCCESS : MPI_ERR_OTHER;
}

int PMPI_Recv(void* data, int bytes, MPI_Datatype type, int from, int tag, MPI_Comm comm,
              MPI_Status* status) {
  return read(pipe_of("OTHER_PIPES", from), data, bytes) == bytes ? MPI_SUCCESS : MPI_ERR_OTHER;
}

int PMPI_Sendrecv(const void* out, int out_bytes, MPI_Datatype out_type, int to, int out_tag,
                  void* in, int in_bytes, MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm,
                  MPI_Status* status) {
  if (write(pipe_of("OWN_PIPES", 1 - to), out, out_bytes) != out_bytes) return MPI_ERR_OTHER;
  return read(pipe_of("OTHER_PIPES", from), in, in_bytes) == in_bytes ? MPI_SUCCESS : MPI_ERR_OTHER;
}
