// The six reductions, each in its blocking, nonblocking, persistent and large-count forms.
#include "collective/forms.hpp"
#include "datatype/pinned.hpp"
#include "reduce/reduction.hpp"

namespace hear::shim {
namespace {

// Each form takes `describe`, which makes the Arguments from the communicator's geometry.

template <typename Describe>
int blocking(const char* call, MPI_Comm comm, const Describe& describe) {
  const record::Call recorded;
  return guarded(call, comm, [&] {
    Context& context = *context_for(comm);
    const Reduction reduction(describe(context.geometry), context.geometry);
    const Route& route = *context.route(reduction.route_key());
    check_usable(reduction, route);
    record::if_on([&] { record::note_reduction(context, reduction, route); });
    run(context.direct(), route, reduction);
  });
}

template <typename Describe>
auto deferring(const Describe& describe) {
  return [&describe](Context& context) -> Deferred {
    const Reduction reduction(describe(context.geometry), context.geometry);
    const std::shared_ptr<const Route> route = context.route(reduction.route_key());
    check_usable(reduction, *route);
    record::if_on([&] { record::note_reduction(context, reduction, *route); });
    const auto pinned =
        route->scheme ? nullptr : std::make_shared<Pinned>(reduction.type, reduction.op);
    return [reduction, route, pinned](Channel& channel) {
      run(channel, *route, reduction);
      return MPI_SUCCESS;
    };
  };
}

// `count_of(rank)` is that rank's part.
template <typename CountOf>
Arguments scattered(Arguments arguments, const Geometry& geometry, const CountOf& count_of) {
  for (int rank = 0; rank < geometry.local.size; ++rank) {
    if (count_of(rank) < 0) throw Refusal{MPI_ERR_COUNT};
    if (rank == geometry.rank) arguments.own_first = arguments.count;
    arguments.count += count_of(rank);
  }
  arguments.own_count = count_of(geometry.rank);
  return arguments;
}

}  // namespace
}  // namespace hear::shim

using namespace hear::shim;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types, names and parameter lists.

#define HEAR_DESCRIBED(arguments) \
  [&]([[maybe_unused]] const Geometry& geometry) { return arguments; }

#define HEAR_PERSISTENT(name, called, arguments, ...)                                   \
  HEAR_IF_HAS(                                                                          \
      name, HEAR_WRAP(name, __VA_ARGS__, MPI_Info, MPI_Request* request) {              \
        return persistent(called, comm, request, deferring(HEAR_DESCRIBED(arguments))); \
      })

// Open MPI 4 has the persistent form as an extension, and only for small counts.
#define HEAR_EXTENSION(name, ...) \
  HEAR_PERSISTENT(MPIX_##name##_init, "MPIX_" #name "_init", __VA_ARGS__)
#define HEAR_EXTENSION_c(...)

#define HEAR_FORMS(name, immediate, large, arguments, ...)                                \
  HEAR_IF_HAS(                                                                            \
      MPI_##name##large, HEAR_WRAP(MPI_##name##large, __VA_ARGS__) {                      \
        return blocking("MPI_" #name, comm, HEAR_DESCRIBED(arguments));                   \
      })                                                                                  \
  HEAR_IF_HAS(                                                                            \
      MPI_##immediate##large,                                                             \
      HEAR_WRAP(MPI_##immediate##large, __VA_ARGS__, MPI_Request* request) {              \
        return nonblocking("MPI_" #immediate, comm, request,                              \
                           deferring(HEAR_DESCRIBED(arguments)));                         \
      })                                                                                  \
  HEAR_PERSISTENT(MPI_##name##_init##large, "MPI_" #name "_init", arguments, __VA_ARGS__) \
  HEAR_EXTENSION##large(name, arguments, __VA_ARGS__)

#define HEAR_WHOLE_VECTOR(name, immediate, large, Count, collective)                          \
  HEAR_FORMS(name, immediate, large, (Arguments{collective, send, receive, count, type, op}), \
             const void* send, void* receive, Count count, MPI_Datatype type, MPI_Op op,      \
             MPI_Comm comm)

#define HEAR_SCATTERED(name, immediate, large, counts, count_of_rank)                       \
  HEAR_FORMS(name, immediate, large,                                                        \
             (scattered({Collective::reduce_scatter, send, receive, 0, type, op}, geometry, \
                        [&]([[maybe_unused]] int rank) { return count_of_rank; })),         \
             const void* send, void* receive, counts, MPI_Datatype type, MPI_Op op, MPI_Comm comm)

#define HEAR_REDUCTIONS(large, Count)                                                              \
  HEAR_WHOLE_VECTOR(Allreduce, Iallreduce, large, Count, Collective::allreduce)                    \
  HEAR_WHOLE_VECTOR(Scan, Iscan, large, Count, Collective::scan)                                   \
  HEAR_WHOLE_VECTOR(Exscan, Iexscan, large, Count, Collective::exscan)                             \
  HEAR_SCATTERED(Reduce_scatter, Ireduce_scatter, large, const Count counts[],                     \
                 counts != nullptr ? counts[rank] : -1)                                            \
  HEAR_SCATTERED(Reduce_scatter_block, Ireduce_scatter_block, large, Count count, count)           \
  HEAR_FORMS(Reduce, Ireduce, large,                                                               \
             (Arguments{Collective::reduce, send, receive, count, type, op, root}),                \
             const void* send, void* receive, Count count, MPI_Datatype type, MPI_Op op, int root, \
             MPI_Comm comm)

// NOLINTEND(bugprone-macro-parentheses)

HEAR_REDUCTIONS(, int)
HEAR_REDUCTIONS(_c, MPI_Count)
