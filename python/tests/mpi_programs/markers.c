// Moves a vector from rank 0 to rank 1 through every protected call. Every other word is a marker
// of that call, which a packet capture can look for. Rank 1 prints each marker and its call.
#include <detected_mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#if HEAR_HAS_MPI_Allreduce_init
#define PERSISTENT(name) MPI_##name
#else
#define PERSISTENT(name) MPIX_##name
#endif

enum { kUsual = 256, kLongest = 65536 };

static int64_t expected[kLongest], memory[4 * kLongest];
static int64_t *const in = memory, *const out = memory + 2 * kLongest;
static int rank, wrong, count = kUsual;
static MPI_Request request;
static MPI_Comm pair;  // each rank is the other's neighbour

static void prepare(void) {
  static int calls;
  char marker[16];
  snprintf(marker, sizeof marker, "Mark%03dA", calls++);
  uint64_t state = calls;
  for (int i = 0; i < count; i += 2) {
    memcpy(&expected[i], marker, sizeof expected[i]);
    state = state * 6364136223846793005U + 1442695040888963407U;
    expected[i + 1] = (int64_t)(state >> 12 | UINT64_C(1) << 62);  // positive as either type
  }
  for (int i = 0; i < 2 * count; ++i) {
    in[i] = rank == 0 ? expected[i % count] : 0;
    out[i] = 0;
  }
}

static void confirm(const char* call) {
  if (rank == 0) return;
  printf("%.8s %s\n", (const char*)expected, call);
  if (memcmp(out, expected, count * sizeof *out) == 0) return;
  fprintf(stderr, "%s gave a wrong result\n", call);
  wrong = 1;
}

static void await(void) {
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void run_once(void) {
  MPI_Start(&request);
  await();
  MPI_Request_free(&request);
}

static MPI_Message* matched(void) {
  static MPI_Message message;
  MPI_Mprobe(0, 0, pair, &message, MPI_STATUS_IGNORE);
  return &message;
}

// The receive is posted first, for the sake of ready sends.
static void before_send(MPI_Request* receive) {
  if (rank == 1) MPI_Irecv(out, count, MPI_INT64_T, 0, 0, pair, receive);
  MPI_Barrier(pair);
}

#define NAME_OF(call) #call
#define MARKED(call, statement) \
  {                             \
    prepare();                  \
    statement;                  \
    confirm(NAME_OF(call));     \
  }

#define COLLECTIVE(name, immediate, large, ...)                                                \
  MARKED(MPI_##name##large, MPI_##name##large(__VA_ARGS__, pair))                              \
  MARKED(MPI_##immediate##large, MPI_##immediate##large(__VA_ARGS__, pair, &request); await()) \
  MARKED(PERSISTENT(name##_init##large),                                                       \
         PERSISTENT(name##_init##large)(__VA_ARGS__, pair, MPI_INFO_NULL, &request);           \
         run_once())

#define SEND(call, then, ...)                                            \
  MARKED(                                                                \
      call, MPI_Request receive; before_send(&receive); if (rank == 0) { \
        call(in, count, MPI_INT64_T, 1, 0, __VA_ARGS__);                 \
        then;                                                            \
      } else MPI_Wait(&receive, MPI_STATUS_IGNORE))

#define SENDS(name, immediate, large)                   \
  SEND(MPI_##name##large, , pair)                       \
  SEND(MPI_##immediate##large, await(), pair, &request) \
  SEND(MPI_##name##_init##large, run_once(), pair, &request)

#define RECEIVE(call, then, ...)                    \
  MARKED(                                           \
      call, if (rank == 1) {                        \
        call(out, count, MPI_INT64_T, __VA_ARGS__); \
        then;                                       \
      } else MPI_Send(in, count, MPI_INT64_T, 1, 0, pair))

#define IN in, count, MPI_INT64_T
#define OUT out, count, MPI_INT64_T
#define EITHER rank == 0 ? in : out, count, MPI_INT64_T
#define VARIED(buffer) buffer, counts, offsets, MPI_INT64_T

#define EXCHANGES(name, large, last, then)                                                    \
  MARKED(MPI_##name##large, MPI_##name##large(IN, 1 - rank, 0, OUT, 1 - rank, 0, pair, last); \
         then)                                                                                \
  MARKED(MPI_##name##_replace##large,                                                         \
         MPI_##name##_replace##large(EITHER, 1 - rank, 0, 1 - rank, 0, pair, last);           \
         then)

#define EVERY_CALL(large, Count, Offset)                                                           \
  const Count counts[] = {kUsual, kUsual};                                                         \
  const Offset offsets[] = {0, kUsual}, bytes[] = {0, 8 * kUsual};                                 \
  const MPI_Aint zero[] = {0};                                                                     \
  const MPI_Datatype types[] = {MPI_INT64_T, MPI_INT64_T};                                         \
  SENDS(Send, Isend, large)                                                                        \
  SENDS(Ssend, Issend, large)                                                                      \
  SENDS(Rsend, Irsend, large)                                                                      \
  SENDS(Bsend, Ibsend, large)                                                                      \
  RECEIVE(MPI_Recv##large, , 0, 0, pair, MPI_STATUS_IGNORE)                                        \
  RECEIVE(MPI_Irecv##large, await(), 0, 0, pair, &request)                                         \
  RECEIVE(MPI_Recv_init##large, run_once(), 0, 0, pair, &request)                                  \
  RECEIVE(MPI_Mrecv##large, , matched(), MPI_STATUS_IGNORE)                                        \
  RECEIVE(MPI_Imrecv##large, await(), matched(), &request)                                         \
  EXCHANGES(Sendrecv, large, MPI_STATUS_IGNORE, )                                                  \
  COLLECTIVE(Allreduce, Iallreduce, large, in, OUT, MPI_SUM)                                       \
  COLLECTIVE(Reduce, Ireduce, large, in, OUT, MPI_SUM, 1)                                          \
  COLLECTIVE(Scan, Iscan, large, in, OUT, MPI_SUM)                                                 \
  COLLECTIVE(Exscan, Iexscan, large, in, OUT, MPI_SUM)                                             \
  COLLECTIVE(Reduce_scatter, Ireduce_scatter, large, in, out, counts, MPI_INT64_T, MPI_SUM)        \
  COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, large, in, OUT, MPI_SUM)                 \
  COLLECTIVE(Bcast, Ibcast, large, EITHER, 0)                                                      \
  COLLECTIVE(Gather, Igather, large, IN, OUT, 1)                                                   \
  COLLECTIVE(Gatherv, Igatherv, large, IN, VARIED(out), 1)                                         \
  COLLECTIVE(Scatter, Iscatter, large, IN, OUT, 0)                                                 \
  COLLECTIVE(Scatterv, Iscatterv, large, VARIED(in), OUT, 0)                                       \
  COLLECTIVE(Allgather, Iallgather, large, IN, OUT)                                                \
  COLLECTIVE(Allgatherv, Iallgatherv, large, IN, VARIED(out))                                      \
  COLLECTIVE(Alltoall, Ialltoall, large, IN, OUT)                                                  \
  COLLECTIVE(Alltoallv, Ialltoallv, large, VARIED(in), VARIED(out))                                \
  COLLECTIVE(Alltoallw, Ialltoallw, large, in, counts, bytes, types, out, counts, bytes, types)    \
  COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, large, IN, OUT)                              \
  COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, large, IN, VARIED(out))                    \
  COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, large, IN, OUT)                                \
  COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, large, VARIED(in), VARIED(out))              \
  COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, large, in, counts, zero, types, out, counts, \
             zero, types)

static void usual_calls(void){EVERY_CALL(, int, int)}
#define ON_STREAMS(large)                                                 \
  SEND(MPIX_Stream_send##large, , pair, 0, 0)                             \
  SEND(MPIX_Stream_isend##large, await(), pair, 0, 0, &request)           \
  RECEIVE(MPIX_Stream_recv##large, , 0, 0, pair, 0, 0, MPI_STATUS_IGNORE) \
  RECEIVE(MPIX_Stream_irecv##large, await(), 0, 0, pair, 0, 0, &request)

static void calls_of_some_libraries(void) {
#if HEAR_HAS_MPI_Isendrecv
  EXCHANGES(Isendrecv, , &request, await())
#endif
#if HEAR_HAS_MPI_Send_c
  EVERY_CALL(_c, MPI_Count, MPI_Aint)
  EXCHANGES(Isendrecv, _c, &request, await())
#endif
#if HEAR_HAS_MPIX_Stream_send
  MPI_Comm neighbours = pair;
  MPIX_Stream stream = MPIX_STREAM_NULL;
  MPIX_Stream_comm_create_multiplex(MPI_COMM_WORLD, 1, &stream, &pair);
  ON_STREAMS()
  ON_STREAMS(_c)
  pair = neighbours;  // without the shim, MPICH may crash if it frees the other
#endif
}

static MPI_Win window;  // on all of `memory`

#define EXPOSED(buffer) 1 - rank, (buffer - in), count, MPI_INT64_T
// The `origin` rank makes the call, in a passive-target epoch.
#define ACCESS(origin, call, then, ...)                     \
  MARKED(                                                   \
      call, MPI_Barrier(pair); if (rank == origin) {        \
        MPI_Win_lock(MPI_LOCK_SHARED, 1 - rank, 0, window); \
        call(__VA_ARGS__);                                  \
        then;                                               \
        MPI_Win_unlock(1 - rank, window);                   \
      } MPI_Barrier(pair))
#if defined(I_MPI_VERSION)  // without the shim, it crashes on a one-sided call's request over TCP
#define ACCESSES(origin, name, with_request, ...) ACCESS(origin, name, , __VA_ARGS__, window)
#else
#define ACCESSES(origin, name, with_request, ...) \
  ACCESS(origin, name, , __VA_ARGS__, window)     \
  ACCESS(origin, with_request, await(), __VA_ARGS__, window, &request)
#endif
#define EVERY_ACCESS(large)                                                             \
  ACCESSES(0, MPI_Put##large, MPI_Rput##large, IN, EXPOSED(out))                        \
  ACCESSES(1, MPI_Get##large, MPI_Rget##large, OUT, EXPOSED(in))                        \
  ACCESSES(0, MPI_Accumulate##large, MPI_Raccumulate##large, IN, EXPOSED(out), MPI_SUM) \
  ACCESSES(1, MPI_Get_accumulate##large, MPI_Rget_accumulate##large, IN, OUT, EXPOSED(in), MPI_SUM)

static void one_sided_calls(void) {
  MPI_Win_create(in, sizeof memory, sizeof *in, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  EVERY_ACCESS()
#if HEAR_HAS_MPI_Put_c
  EVERY_ACCESS(_c)
#endif
  count = 1;
  ACCESS(1, MPI_Fetch_and_op, , in, out, MPI_INT64_T, 0, 0, MPI_SUM, window)
  ACCESS(1, MPI_Compare_and_swap, , in, in + 1, out, MPI_INT64_T, 0, 0, window)
  count = kUsual;
  MPI_Win_free(&window);
}

#if HEAR_HAS_MPI_Psend_init
static void partitioned_transfer(void) {
  if (rank == 0) MPI_Psend_init(in, 1, count, MPI_INT64_T, 1, 0, pair, MPI_INFO_NULL, &request);
  if (rank == 1) MPI_Precv_init(out, 1, count, MPI_INT64_T, 0, 0, pair, MPI_INFO_NULL, &request);
  MPI_Start(&request);
  if (rank == 0) MPI_Pready(0, request);
  await();
  MPI_Request_free(&request);
}
#endif

// Other schemes, and the ways in which short and long messages go.
static void other_routes(void) {
  const int lengths[] = {8, kLongest};
  for (int i = 0; i < 2; ++i) {
    count = lengths[i];
    SENDS(Send, Isend, )
    COLLECTIVE(Bcast, Ibcast, , EITHER, 0)
    COLLECTIVE(Allgather, Iallgather, , IN, OUT)
    COLLECTIVE(Allreduce, Iallreduce, , in, OUT, MPI_MAX)
    COLLECTIVE(Allreduce, Iallreduce, , in, out, count, MPI_DOUBLE, MPI_SUM)
  }
}

int main(int argc, char** argv) {
  static char attached[1 << 16];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int other = 1 - rank, weight = 1;
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &other, &weight, 1, &other, &weight,
                                 MPI_INFO_NULL, 0, &pair);
  MPI_Buffer_attach(attached, sizeof attached);
  usual_calls();
  calls_of_some_libraries();
  one_sided_calls();
#if HEAR_HAS_MPI_Psend_init
  MARKED(MPI_Psend_init, partitioned_transfer())
  MARKED(MPI_Precv_init, partitioned_transfer())
#endif
  other_routes();
  MPI_Comm_free(&pair);
  MPI_Finalize();
  return wrong;
}
