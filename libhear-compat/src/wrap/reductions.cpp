#include "wrap/reductions.hpp"

#include <utility>

#include "collective/forms.hpp"
#include "datatype/pinned.hpp"
#include "reduce/reduction.hpp"
#include "wrap/guards.hpp"

namespace hear::shim::wrap {
namespace {

void reduce_on(const std::shared_ptr<Context>& context, const Form& form,
               const Arguments& arguments, const record::CollectiveLine* described) {
  if (form.lacks_request()) throw Refusal{MPI_ERR_ARG};
  const Reduction reduction(arguments, context->geometry);
  const std::shared_ptr<const Route> route = route_for(*context, reduction.route_key());
  check_usable(reduction, *route);
  record::if_on([&] { record::note_reduction(*context, reduction, *route); });
  if (form.is_blocking()) return run_and_wait(context, *route, reduction);

  const auto pinned =
      route->scheme ? nullptr : std::make_shared<Pinned>(reduction.type, reduction.op);
  Deferred deferred = [reduction, route, pinned](CollectiveCall& call) {
    return run(call, *route, reduction);
  };
  if (!form.is_persistent()) {
    *form.request = start_nonblocking(form.call.name, context, std::move(deferred));
    return;
  }
  const bool in_nodes = reduction.count > 0 && may_start_in_nodes(*route, reduction);
  const auto own = std::make_shared<PersistentContext>(
      *context, in_nodes || (reduction.count > 0 && route->homomorphic()));
  if (in_nodes) find_shares(*own->context);
  *form.request =
      make_persistent_collective(form.call.name, context, own, std::move(deferred), *described);
}

// `describe(geometry)` returns the Arguments.
int run_described(const Form& form, const auto& describe) {
  record::CollectiveLine described;
  return with_reduction_context(
      form.call, form.comm,
      [&](const std::shared_ptr<Context>& context) {
        reduce_on(context, form, describe(context->geometry), &described);
      },
      form.is_persistent() ? &described : nullptr);
}

}  // namespace

int run_reduction(const Form& form, const Arguments& arguments) {
  return run_described(form, [&](const Geometry&) { return arguments; });
}

int run_scattered(const Form& form, const Arguments& arguments, const Numbers* counts) {
  return run_described(form, [&](const Geometry& geometry) {
    if (counts != nullptr && counts->is_null()) throw Refusal{MPI_ERR_COUNT};
    Arguments whole = arguments;
    whole.count = 0;
    for (int rank = 0; rank < geometry.local.size; ++rank) {
      const MPI_Count count = counts != nullptr ? (*counts)[rank] : arguments.count;
      if (count < 0) throw Refusal{MPI_ERR_COUNT};
      if (rank == geometry.rank) {
        whole.own_first = whole.count;
        whole.own_count = count;
      }
      whole.count += count;
    }
    return whole;
  });
}

int allreduce(const Invocation& call, const void* send, void* receive, MPI_Count count,
              MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  const Arguments arguments{Collective::allreduce, send, receive, count, type, op};
  return with_reduction_context(call, comm, [&](const std::shared_ptr<Context>& context) {
    if (!repeat_short_allreduce(*context, arguments))
      reduce_on(context, {call, comm}, arguments, nullptr);
  });
}

}  // namespace hear::shim::wrap
