// The collectives that do not reduce, each in its blocking, nonblocking, persistent and large-count
// forms. Those on a communicator without keys go to the library, if allowed.
#include "collective/collectives.hpp"

namespace hear::shim {
namespace {

template <typename Prepare>
int blocking(const char* call, MPI_Comm comm, const Prepare& prepare) {
  const record::Call recorded;
  return guarded(call, comm, [&] {
    Context& context = *context_for(comm);
    if (const int error = prepare(context)(context.direct()); error != MPI_SUCCESS)
      throw Refusal{error};
  });
}

}  // namespace
}  // namespace hear::shim

using namespace hear::shim;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types, names and parameter lists.

#define HEAR_LIST(...) __VA_ARGS__

// `plan` may use `context`. `arguments` are the parameters' names, and `tail` the form's own.
#define HEAR_FORM(name, form, plan, arguments, tail, ...)                           \
  HEAR_IF_HAS(                                                                      \
      name, HEAR_WRAP(name, __VA_ARGS__) {                                          \
        if (!is_sealed(#name, comm)) return HEAR_NEXT(P##name) arguments;           \
        return form(#name, HEAR_LIST tail, [&](Context& context) { return plan; }); \
      })

#define HEAR_PERSISTENT(name, plan, arguments, ...)                                        \
  HEAR_FORM(name, persistent, plan, (HEAR_LIST arguments, info, request), (comm, request), \
            __VA_ARGS__, MPI_Info info, MPI_Request* request)

// Open MPI 4 has the persistent form as an extension, and only for small counts.
#define HEAR_EXTENSION(name, ...) HEAR_PERSISTENT(MPIX_##name##_init, __VA_ARGS__)
#define HEAR_EXTENSION_c(...)

#define HEAR_FORMS(name, immediate, large, plan, arguments, ...)                       \
  HEAR_FORM(MPI_##name##large, blocking, plan, arguments, (comm), __VA_ARGS__)         \
  HEAR_FORM(MPI_##immediate##large, nonblocking, plan, (HEAR_LIST arguments, request), \
            (comm, request), __VA_ARGS__, MPI_Request* request)                        \
  HEAR_PERSISTENT(MPI_##name##_init##large, plan, arguments, __VA_ARGS__)              \
  HEAR_EXTENSION##large(name, plan, arguments, __VA_ARGS__)

// The ways to describe one side: its parameters, their names, and its blocks.
#define HEAR_SINGLE_PARAMETERS(s, Count, Offset) s, Count s##_count, MPI_Datatype s##_type
#define HEAR_SINGLE_NAMES(s) s, s##_count, s##_type
#define HEAR_SINGLE_BLOCKS single
#define HEAR_REGULAR_PARAMETERS HEAR_SINGLE_PARAMETERS
#define HEAR_REGULAR_NAMES HEAR_SINGLE_NAMES
#define HEAR_REGULAR_BLOCKS regular
#define HEAR_VARIED_PARAMETERS(s, Count, Offset) \
  s, const Count s##_counts[], const Offset s##_offsets[], MPI_Datatype s##_type
#define HEAR_VARIED_NAMES(s) s, s##_counts, s##_offsets, s##_type
#define HEAR_VARIED_BLOCKS varied
#define HEAR_TYPED_PARAMETERS(s, Count, Offset) \
  s, const Count s##_counts[], const Offset s##_offsets[], const MPI_Datatype s##_type[]
#define HEAR_TYPED_NAMES HEAR_VARIED_NAMES
#define HEAR_TYPED_BLOCKS typed

#define HEAR_PLAN(what, ...) \
  record::noting(plan_##what(__VA_ARGS__), [&] { record::note_##what(__VA_ARGS__); })

#define HEAR_SIDES(OUT, IN) \
  HEAR_##OUT##_BLOCKS(HEAR_##OUT##_NAMES(sent)), HEAR_##IN##_BLOCKS(HEAR_##IN##_NAMES(received))

// `plan` is a call with HEAR_SIDES in it. `names` and the rest are what follows the two sides.
#define HEAR_TWO_SIDED(name, immediate, large, Count, Offset, OUT, IN, plan, names, ...) \
  HEAR_FORMS(name, immediate, large, plan,                                               \
             (HEAR_##OUT##_NAMES(sent), HEAR_##IN##_NAMES(received), HEAR_LIST names),   \
             const void* HEAR_##OUT##_PARAMETERS(sent, Count, Offset),                   \
             void* HEAR_##IN##_PARAMETERS(received, Count, Offset), __VA_ARGS__)

#define HEAR_ROOTED(name, immediate, large, Count, Offset, OUT, IN, what)                       \
  HEAR_TWO_SIDED(name, immediate, large, Count, Offset, OUT, IN,                                \
                 (HEAR_PLAN(what, context, HEAR_SIDES(OUT, IN), root)), (root, comm), int root, \
                 MPI_Comm comm)

#define HEAR_AMONG_ALL(name, immediate, large, Count, Offset, OUT, IN, what) \
  HEAR_TWO_SIDED(name, immediate, large, Count, Offset, OUT, IN,             \
                 (HEAR_PLAN(what, context, HEAR_SIDES(OUT, IN))), (comm), MPI_Comm comm)

#define HEAR_AMONG_NEIGHBOURS(name, large, Count, Offset, OUT, IN)                    \
  HEAR_TWO_SIDED(Neighbor_##name, Ineighbor_##name, large, Count, Offset, OUT, IN,    \
                 (HEAR_PLAN(neighbours, context, comm, HEAR_SIDES(OUT, IN))), (comm), \
                 MPI_Comm comm)

#define HEAR_COLLECTIVES(large, Count, Offset)                                             \
  HEAR_FORMS(Bcast, Ibcast, large,                                                         \
             (HEAR_PLAN(broadcast, context, single(data, count, type), root)),             \
             (data, count, type, root, comm), void* data, Count count, MPI_Datatype type,  \
             int root, MPI_Comm comm)                                                      \
  HEAR_ROOTED(Gather, Igather, large, Count, Offset, SINGLE, REGULAR, gather)              \
  HEAR_ROOTED(Gatherv, Igatherv, large, Count, Offset, SINGLE, VARIED, gather)             \
  HEAR_ROOTED(Scatter, Iscatter, large, Count, Offset, REGULAR, SINGLE, scatter)           \
  HEAR_ROOTED(Scatterv, Iscatterv, large, Count, Offset, VARIED, SINGLE, scatter)          \
  HEAR_AMONG_ALL(Allgather, Iallgather, large, Count, Offset, SINGLE, REGULAR, allgather)  \
  HEAR_AMONG_ALL(Allgatherv, Iallgatherv, large, Count, Offset, SINGLE, VARIED, allgather) \
  HEAR_AMONG_ALL(Alltoall, Ialltoall, large, Count, Offset, REGULAR, REGULAR, alltoall)    \
  HEAR_AMONG_ALL(Alltoallv, Ialltoallv, large, Count, Offset, VARIED, VARIED, alltoall)    \
  HEAR_AMONG_ALL(Alltoallw, Ialltoallw, large, Count, Offset, TYPED, TYPED, alltoall)      \
  HEAR_AMONG_NEIGHBOURS(allgather, large, Count, Offset, SINGLE, REGULAR)                  \
  HEAR_AMONG_NEIGHBOURS(allgatherv, large, Count, Offset, SINGLE, VARIED)                  \
  HEAR_AMONG_NEIGHBOURS(alltoall, large, Count, Offset, REGULAR, REGULAR)                  \
  HEAR_AMONG_NEIGHBOURS(alltoallv, large, Count, Offset, VARIED, VARIED)                   \
  HEAR_AMONG_NEIGHBOURS(alltoallw, large, Count, MPI_Aint, TYPED, TYPED)

// NOLINTEND(bugprone-macro-parentheses)

HEAR_COLLECTIVES(, int, int)
HEAR_COLLECTIVES(_c, MPI_Count, MPI_Aint)
