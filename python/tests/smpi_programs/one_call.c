// one_call allreduce COUNT INPUT OUTPUT: sums each rank's row of floats, and rank 0 saves the sum.
// one_call send BYTES: rank 0 sends to the last rank.
// one_call pairs BYTES: each rank of the first half sends to one of the second.
// one_call work: computes.
// one_call flops: tells SMPI of a billion operations.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void allreduce(int rank, int count, const char* input, const char* output) {
  float* values = calloc(count, sizeof(float));
  FILE* file = fopen(input, "rb");
  fseek(file, (long)rank * count * (long)sizeof(float), SEEK_SET);
  if (fread(values, sizeof(float), count, file) != (size_t)count) MPI_Abort(MPI_COMM_WORLD, 9);
  fclose(file);
  MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) {
    file = fopen(output, "wb");
    fwrite(values, sizeof(float), count, file);
    fclose(file);
  }
  free(values);
}

static void send(int rank, int sender, int receiver, int bytes) {
  char* message = calloc(bytes + 1, 1);
  if (rank == sender) MPI_Send(message, bytes, MPI_BYTE, receiver, 0, MPI_COMM_WORLD);
  if (rank == receiver)
    MPI_Recv(message, bytes, MPI_BYTE, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  free(message);
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int half = ranks / 2;
  if (strcmp(argv[1], "allreduce") == 0) allreduce(rank, atoi(argv[2]), argv[3], argv[4]);
  if (strcmp(argv[1], "send") == 0) send(rank, 0, ranks - 1, atoi(argv[2]));
  if (strcmp(argv[1], "pairs") == 0) send(rank, rank % half, rank % half + half, atoi(argv[2]));
  if (strcmp(argv[1], "flops") == 0) smpi_execute_flops(1e9);
  for (volatile int step = 0; strcmp(argv[1], "work") == 0 && step < 3000000;) step = step + 1;
  MPI_Finalize();
  return 0;
}
