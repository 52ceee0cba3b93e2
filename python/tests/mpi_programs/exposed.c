// Makes one-sided, I/O, partitioned and spawning calls on two ranks, and checks what they do.
// Each argument names a part, after which rank 0 prints "done" and that name.
#include <detected_mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

static int rank, value, got, immediate;
static MPI_Request request;
static MPI_File file;
static MPI_Win window;

#define CHECK(condition)                           \
  if (!(condition)) {                              \
    fprintf(stderr, "line %d failed\n", __LINE__); \
    MPI_Abort(MPI_COMM_WORLD, 9);                  \
  }

#if HEAR_HAS_MPI_Put_c
#define BOTH_SIZES(calls) calls() calls(_c)
#else
#define BOTH_SIZES(calls) calls()
#endif

static void await(void) {
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

#define OUT &value, 1, MPI_INT
#define IN &got, 1, MPI_INT
#define TARGET 1 - rank, 0, 1, MPI_INT
#define ACCESS(statement) \
  got = -1;               \
  statement;              \
  MPI_Win_flush_all(window);

// Each rank alone uses the other's cell.
#define ACCESSES(large)                                                                   \
  value = 10 + rank;                                                                      \
  ACCESS(MPI_Put##large(OUT, TARGET, window))                                             \
  ACCESS(MPI_Accumulate##large(OUT, TARGET, MPI_SUM, window))                             \
  ACCESS(MPI_Get##large(IN, TARGET, window))                                              \
  CHECK(got == 2 * value)                                                                 \
  ACCESS(MPI_Rput##large(OUT, TARGET, window, &request); await())                         \
  ACCESS(MPI_Raccumulate##large(OUT, TARGET, MPI_SUM, window, &request); await())         \
  ACCESS(MPI_Get_accumulate##large(OUT, IN, TARGET, MPI_SUM, window))                     \
  CHECK(got == 2 * value)                                                                 \
  ACCESS(MPI_Rget_accumulate##large(OUT, IN, TARGET, MPI_SUM, window, &request); await()) \
  CHECK(got == 3 * value)                                                                 \
  ACCESS(MPI_Rget##large(IN, TARGET, window, &request); await())                          \
  CHECK(got == 4 * value)

#define WINDOWS(large)                                                                    \
  MPI_Win_create##large(&value, sizeof value, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window); \
  MPI_Win_free(&window);                                                                  \
  MPI_Win_allocate##large(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);          \
  MPI_Win_free(&window);                                                                  \
  MPI_Win_allocate_shared##large(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);   \
  MPI_Win_free(&window);

static void one_sided(void) {
  int* cell = NULL;
  BOTH_SIZES(WINDOWS)
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_free(&window);
  MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
  MPI_Win_lock_all(0, window);
  BOTH_SIZES(ACCESSES)
  const int last = 4 * value;
  ACCESS(MPI_Compare_and_swap(&value, &last, &got, MPI_INT, 1 - rank, 0, window))
  CHECK(got == last)
  ACCESS(MPI_Fetch_and_op(&value, &got, MPI_INT, 1 - rank, 0, MPI_SUM, window))
  CHECK(got == value)
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

static void open_file(MPI_Comm comm, const char* name) {
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(comm, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
}

static void rewind_file(void) {
  MPI_File_sync(file);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_File_sync(file);
  MPI_File_seek(file, rank, MPI_SEEK_SET);
  MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
}

#define ROUND_TRIP(write, read) \
  value += 2;                   \
  rewind_file();                \
  write;                        \
  rewind_file();                \
  read;                         \
  CHECK(got == value)

#define WHOLE_AND_SPLIT(form, large, ...)                                       \
  ROUND_TRIP(MPI_File_write_##form##large(__VA_ARGS__, OUT, MPI_STATUS_IGNORE), \
             MPI_File_read_##form##large(__VA_ARGS__, IN, MPI_STATUS_IGNORE))   \
  ROUND_TRIP(MPI_File_write_##form##_begin##large(__VA_ARGS__, OUT);            \
             MPI_File_write_##form##_end(file, &value, MPI_STATUS_IGNORE),      \
             MPI_File_read_##form##_begin##large(__VA_ARGS__, IN);              \
             MPI_File_read_##form##_end(file, &got, MPI_STATUS_IGNORE))

#define IMMEDIATE(form, large, ...)                                     \
  ROUND_TRIP(MPI_File_iwrite_##form##large(__VA_ARGS__, OUT, &request); \
             await(), MPI_File_iread_##form##large(__VA_ARGS__, IN, &request); await())

#define COLLECTIVE_IO(large)                 \
  WHOLE_AND_SPLIT(all, large, file)          \
  WHOLE_AND_SPLIT(at_all, large, file, rank) \
  WHOLE_AND_SPLIT(ordered, large, file)      \
  if (immediate) {                           \
    IMMEDIATE(all, large, file)              \
    IMMEDIATE(at_all, large, file, rank)     \
  }

// The ranks' elements alternate, so that the library has to pass them through one rank.
static void interleaved_io(void) {
  enum { kCount = 1000 };
  int written[kCount], read[kCount] = {0};
  for (int i = 0; i < kCount; ++i) written[i] = 2 * i + rank;
  MPI_Datatype spaced;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  MPI_File_set_view(file, rank * sizeof(int), MPI_INT, spaced, "native", MPI_INFO_NULL);
  MPI_File_write_all(file, written, kCount / 2, MPI_INT, MPI_STATUS_IGNORE);
  if (immediate) {
    MPI_File_iwrite_all(file, written + kCount / 2, kCount / 2, MPI_INT, &request);
    await();
  } else {
    MPI_File_write_all(file, written + kCount / 2, kCount / 2, MPI_INT, MPI_STATUS_IGNORE);
  }
  rewind_file();
  MPI_File_read_at_all(file, 0, read, kCount, MPI_INT, MPI_STATUS_IGNORE);
  CHECK(memcmp(read, written, sizeof read) == 0)
  MPI_Type_free(&spaced);
}

static void collective_io(void) {
  value = rank;
  open_file(MPI_COMM_WORLD, "collective.bin");
  BOTH_SIZES(COLLECTIVE_IO)
  interleaved_io();
  MPI_File_close(&file);
}

static void independent_io(void) {
  value = rank;
  open_file(MPI_COMM_WORLD, "independent.bin");
  ROUND_TRIP(MPI_File_write(file, OUT, MPI_STATUS_IGNORE),
             MPI_File_read(file, IN, MPI_STATUS_IGNORE))
  ROUND_TRIP(MPI_File_write_at(file, rank, OUT, MPI_STATUS_IGNORE),
             MPI_File_read_at(file, rank, IN, MPI_STATUS_IGNORE))
  IMMEDIATE(at, , file, rank)
  value = 70;
  ROUND_TRIP(MPI_File_write_shared(file, OUT, MPI_STATUS_IGNORE),
             MPI_File_read_shared(file, IN, MPI_STATUS_IGNORE))
  MPI_File_close(&file);
}

static void alone(void) {
  int* cell = NULL;
  value = 5;
  open_file(MPI_COMM_SELF, rank == 0 ? "first.bin" : "second.bin");
  MPI_File_write_at_all(file, 0, OUT, MPI_STATUS_IGNORE);
  MPI_File_read_at_all(file, 0, IN, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_SELF, &cell, &window);
  MPI_Win_fence(0, window);
  MPI_Put(IN, 0, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  CHECK(*cell == value)
  MPI_Win_free(&window);
}

static void partitioned(void) {
#if HEAR_HAS_MPI_Psend_init
  int data[3] = {0}, last = 2;
  if (rank == 0) {
    data[2] = 7;
    MPI_Psend_init(data, 3, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Pready(0, request);
    MPI_Pready_range(1, 1, request);
    MPI_Pready_list(1, &last, request);
  } else {
    MPI_Precv_init(data, 3, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
  }
  await();
  CHECK(data[2] == 7)
  MPI_Request_free(&request);
#endif
}

// The shim must stop each of these calls. The port is empty, and the socket is this process's own.
static void reach_out(const char* part, char* program) {
  MPI_Comm other;
  int ends[2];
  if (strcmp(part, "spawn") == 0)
    MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                   MPI_ERRCODES_IGNORE);
  if (strcmp(part, "accept") == 0) MPI_Comm_accept("", MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
  if (strcmp(part, "connect") == 0) MPI_Comm_connect("", MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
  if (strcmp(part, "join") == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0)
    MPI_Comm_join(ends[0], &other);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 1; i < argc; ++i) {
    if (strcmp(argv[i], "one-sided") == 0) one_sided();
    immediate = strcmp(argv[i], "io") == 0;
    if (immediate || strcmp(argv[i], "blocking-io") == 0) collective_io();
    if (strcmp(argv[i], "independent") == 0) independent_io();
    if (strcmp(argv[i], "alone") == 0) alone();
    if (strcmp(argv[i], "partitioned") == 0) partitioned();
    reach_out(argv[i], argv[0]);
    if (rank == 0) printf("done %s\n", argv[i]);
    fflush(stdout);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
