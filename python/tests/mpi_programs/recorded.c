// Known calls for HEAR_RECORD. The argument names a function below.
#include <detected_mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if !HEAR_HAS_MPI_Allreduce_init
#define MPI_Allreduce_init MPIX_Allreduce_init
#define MPI_Barrier_init MPIX_Barrier_init
#endif

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

enum { kCount = 1 << 17 };

static double in[kCount], out[kCount];
static int rank, ranks, left, right;

// On four ranks.
static void collectives(void) {
  MPI_Comm copy, alternate, reversed, line, across;
  MPI_Request request, requests[2];
  const int counts[] = {1, 2, 0, 4}, offsets[] = {0, 8, 16, 24}, size = 4, periodic = 0;
  const int own[] = {counts[rank], counts[rank], counts[rank], counts[rank]};
  MPI_Comm_dup(WORLD, &copy);
  MPI_Comm_split(WORLD, rank % 2, 0, &alternate);
  MPI_Comm_split(WORLD, 0, -rank, &reversed);
  MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &line);
  MPI_Intercomm_create(alternate, 0, WORLD, 1 - rank % 2, 0, &across);
  usleep(10000);
  MPI_Bcast(in, 24, MPI_CHAR, 2, WORLD);
  MPI_Allreduce(in, out, 1000, MPI_DOUBLE, MPI_SUM, copy);
  MPI_Reduce(in, out, 5, MPI_INT, MPI_MIN, 0, reversed);
  MPI_Iallreduce(in, out, 7, MPI_INT, MPI_MAX, alternate, &requests[0]);
  MPI_Ibarrier(WORLD, &requests[1]);
  MPI_Wait(&requests[1], IGNORE);
  MPI_Wait(&requests[0], IGNORE);
  MPI_Allgather(in, 2, MPI_DOUBLE, out, 2, MPI_DOUBLE, WORLD);
  MPI_Alltoall(in, 3, MPI_DOUBLE, out, 3, MPI_DOUBLE, WORLD);
  MPI_Reduce_scatter_block(in, out, 4, MPI_INT, MPI_SUM, WORLD);
  MPI_Allreduce(in, out, 2, MPI_2INT, MPI_MAXLOC, WORLD);
  MPI_Scan(in, out, 3, MPI_INT, MPI_SUM, WORLD);
  MPI_Scatter(in, 5, MPI_DOUBLE, out, 5, MPI_DOUBLE, 1, WORLD);
  MPI_Gatherv(in, counts[rank], MPI_INT, out, counts, offsets, MPI_INT, 1, WORLD);
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, counts, offsets, MPI_INT, WORLD);
  MPI_Alltoallv(in, counts, offsets, MPI_INT, out, own, offsets, MPI_INT, WORLD);
  MPI_Neighbor_alltoall(in, 6, MPI_CHAR, out, 6, MPI_CHAR, line);
  MPI_Bcast(in, 9, MPI_CHAR, rank % 2 == 0 ? 0 : rank == 1 ? MPI_ROOT : MPI_PROC_NULL, across);
  MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, across);
  MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
  MPI_Allreduce_init(in, out, 9, MPI_INT64_T, MPI_BXOR, WORLD, MPI_INFO_NULL, &request);
  for (int pass = 0; pass < 2; ++pass) {
    MPI_Start(&request);
    MPI_Wait(&request, IGNORE);
  }
  MPI_Request_free(&request);
  MPI_Barrier_init(WORLD, MPI_INFO_NULL, &request);
  MPI_Start(&request);
  MPI_Wait(&request, IGNORE);
  MPI_Request_free(&request);
}

// On two ranks. Each message has a length of 100 bytes more than its tag.
static void messages(void) {
  static char attached[4096];
  MPI_Request request, requests[2];
  MPI_Status statuses[2];
  MPI_Message first, second;
  int index;
  const int other = 1 - rank;
  MPI_Sendrecv(in, 101, MPI_CHAR, other, 1, out, 500, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD,
               IGNORE);
  MPI_Sendrecv(in, 1, MPI_CHAR, MPI_PROC_NULL, 0, out, 1, MPI_CHAR, MPI_PROC_NULL, 0, WORLD,
               IGNORE);
  if (rank == 0) {
    MPI_Buffer_attach(attached, sizeof attached);
    MPI_Ssend(in, 103, MPI_CHAR, 1, 3, WORLD);
    MPI_Recv(out, 500, MPI_CHAR, 1, 4, WORLD, IGNORE);
    MPI_Bsend(in, 102, MPI_CHAR, 1, 2, WORLD);
    for (int tag = 5; tag <= 7; ++tag) MPI_Send(in, 100 + tag, MPI_CHAR, 1, tag, WORLD);
    MPI_Send_init(in, 108, MPI_CHAR, 1, 8, WORLD, &request);
  } else {
    MPI_Irecv(out, 500, MPI_CHAR, 0, 2, WORLD, &requests[0]);
    MPI_Irecv(out + 100, 500, MPI_CHAR, MPI_ANY_SOURCE, 3, WORLD, &requests[1]);
    MPI_Waitany(2, requests, &index, IGNORE);
    MPI_Send(in, 104, MPI_CHAR, 0, 4, WORLD);
    MPI_Waitall(2, requests, statuses);
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE);
    MPI_Recv(out, 500, MPI_CHAR, 0, 5, WORLD, IGNORE);
    MPI_Mprobe(0, MPI_ANY_TAG, WORLD, &first, IGNORE);
    MPI_Mprobe(0, MPI_ANY_TAG, WORLD, &second, IGNORE);
    MPI_Mrecv(out, 500, MPI_CHAR, &second, IGNORE);
    MPI_Mrecv(out, 500, MPI_CHAR, &first, IGNORE);
    MPI_Irecv(out, 500, MPI_CHAR, 0, 99, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, IGNORE);
    MPI_Recv_init(out, 500, MPI_CHAR, 0, MPI_ANY_TAG, WORLD, &request);
  }
  for (int pass = 0; pass < 2; ++pass) {
    MPI_Start(&request);
    MPI_Wait(&request, IGNORE);
  }
  MPI_Request_free(&request);
}

// On two ranks. Rank 1 first spins until a late message comes, and then looks for another between
// its own sends.
static void polls(void) {
  MPI_Request request;
  int done = 0;
  if (rank == 0) {
    MPI_Recv(out, 1, MPI_CHAR, 1, 0, WORLD, IGNORE);
    usleep(300000);
    MPI_Send(in, 1, MPI_CHAR, 1, 0, WORLD);
    for (int i = 0; i < 3; ++i) MPI_Recv(out, 1, MPI_CHAR, 1, 0, WORLD, IGNORE);
    return;
  }
  MPI_Irecv(out, 1, MPI_CHAR, 0, 0, WORLD, &request);
  MPI_Send(in, 1, MPI_CHAR, 0, 0, WORLD);
  while (!done) MPI_Test(&request, &done, IGNORE);
  for (int i = 0; i < 3; ++i) {
    for (int poll = 0; poll < 10; ++poll) {
      MPI_Iprobe(0, 0, WORLD, &done, IGNORE);
      usleep(1000);
    }
    MPI_Send(in, 1, MPI_CHAR, 0, 0, WORLD);
  }
}

static void* talk(void* own) {
  MPI_Comm comm = *(MPI_Comm*)own;
  int sent = 1, received = 0;
  for (int i = 0; i < 20; ++i) {
    MPI_Sendrecv(&sent, 1, MPI_INT, right, 0, &received, 1, MPI_INT, left, 0, comm, IGNORE);
    MPI_Allreduce(&sent, &received, 1, MPI_INT, MPI_SUM, comm);
  }
  return NULL;
}

static void threads(void) {
  MPI_Comm comms[3];
  pthread_t ids[3];
  for (int i = 0; i < 3; ++i) MPI_Comm_dup(WORLD, &comms[i]);
  // The ranks start theirs in opposite orders, so the first on each waits inside MPI for the last.
  for (int i = 0; i < 3; ++i) {
    pthread_create(&ids[i], NULL, talk, &comms[rank == 0 ? i : 2 - i]);
    usleep(10000);
  }
  for (int i = 0; i < 3; ++i) pthread_join(ids[i], NULL);
}

static void ring(void) {
  MPI_Bcast(in, kCount, MPI_DOUBLE, 0, WORLD);
  for (int pass = 0; pass < 2; ++pass) {
    MPI_Sendrecv(in, 64, MPI_CHAR, left, 0, out, 64, MPI_CHAR, right, 0, WORLD, IGNORE);
    MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_SUM, WORLD);
  }
}

// On two ranks, of which the first makes more calls than a recording holds.
static void many(void) {
  MPI_Sendrecv(in, 1, MPI_CHAR, left, 0, out, 1, MPI_CHAR, right, 0, WORLD, IGNORE);
  for (int i = 0; i < 1000100 && rank == 0; ++i) MPI_Barrier(MPI_COMM_SELF);
  MPI_Barrier(WORLD);
  usleep(10000);
  MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_SUM, WORLD);
}

static void dies(void) {
  MPI_Barrier(WORLD);
  MPI_Abort(WORLD, 3);
}

static void enter_a_removed_folder(void) {
  char folder[] = "goneXXXXXX", above[sizeof folder + 3] = "../";
  if (!mkdtemp(folder) || chdir(folder) != 0 || rmdir(strcat(above, folder)) != 0) abort();
}

#if HEAR_HAS_MPI_Session_init
static void* await_message(void* comm) {
  MPI_Recv(out, 1, MPI_CHAR, MPI_ANY_SOURCE, 0, *(MPI_Comm*)comm, IGNORE);
  return NULL;
}

// On two ranks. A receive begins before MPI_Init, and a communicator is first used after
// MPI_Finalize.
static void session(void) {
  MPI_Session own;
  MPI_Info info;
  MPI_Group group;
  MPI_Comm early, late;
  pthread_t listener;
  int level;
  MPI_Info_create(&info);
  MPI_Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE");
  MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &own);
  MPI_Info_free(&info);
  MPI_Group_from_session_pset(own, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "early", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &early);
  MPI_Comm_dup(early, &late);
  MPI_Comm_rank(early, &rank);
  pthread_create(&listener, NULL, await_message, &early);
  usleep(100000);
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
  MPI_Barrier(WORLD);
  MPI_Send(in, 1, MPI_CHAR, 1 - rank, 0, early);
  pthread_join(listener, NULL);
  MPI_Finalize();
  MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_SUM, late);
  MPI_Comm_free(&late);
  MPI_Comm_free(&early);
  MPI_Group_free(&group);
  MPI_Session_finalize(&own);
}
#endif

int main(int argc, char** argv) {
  int level;
#if HEAR_HAS_MPI_Session_init
  if (strcmp(argv[1], "session") == 0) {
    session();
    return 0;
  }
#endif
  if (strcmp(argv[1], "removed-folder") == 0) enter_a_removed_folder();
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  left = (rank + ranks - 1) % ranks;
  right = (rank + 1) % ranks;
  for (int i = 0; i < kCount; ++i) memcpy(&in[i], "Private@", sizeof in[i]);
  if (strcmp(argv[1], "collectives") == 0) collectives();
  if (strcmp(argv[1], "messages") == 0) messages();
  if (strcmp(argv[1], "polls") == 0) polls();
  if (strcmp(argv[1], "threads") == 0) threads();
  if (strcmp(argv[1], "ring") == 0) ring();
  if (strcmp(argv[1], "many") == 0) many();
  if (strcmp(argv[1], "dies") == 0) dies();
  MPI_Finalize();
  return 0;
}
