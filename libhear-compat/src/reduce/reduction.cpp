#include "reduce/reduction.hpp"

#include "base/failure.hpp"
#include "base/options.hpp"
#include "collective/blocks.hpp"
#include "collective/forms.hpp"
#include "datatype/layout.hpp"
#include "runtime/record_hooks.hpp"

namespace hear::shim {
namespace {

int misplaced_in_place(Collective collective) {
  return collective == Collective::allreduce ? MPI_ERR_BUFFER : kMisplacedInPlace;
}

// What the library says to one buffer as both input and output: MPI_SUCCESS or an error class.
int error_for_aliases(const Reduction& reduction) {
  if (reduction.count == 0 || reduction.input == MPI_BOTTOM || !library_checks_aliases())
    return MPI_SUCCESS;
  if (!kIsOpenMpi) return MPI_ERR_BUFFER;
  if (reduction.collective == Collective::reduce) return MPI_ERR_ARG;
  return reduction.collective == Collective::allreduce && reduction.count > 1 ? MPI_ERR_BUFFER
                                                                              : MPI_SUCCESS;
}

// With a datatype of absolute addresses, null is MPI_BOTTOM.
bool may_be_null(MPI_Datatype type) {
  MPI_Count begin = 0;
  MPI_Count extent = 0;
  check(PMPI_Type_get_true_extent_x(type, &begin, &extent));
  return begin != 0 || extent == 0;
}

bool is_short_allreduce(const Route& route, const Reduction& reduction) {
  return reduction.collective == Collective::allreduce && route.short_units > 0;
}

[[gnu::always_inline]] inline void run_short(Context& context, Communicator& keys,
                                             const Route& route, const void* input, void* output,
                                             bool comm_raises_errors) {
  alignas(64) std::byte wire[kShortWireBytes];
  const WireType& type = route.wire_types.back()[0];
  context.call_order.wait_until_idle();
  keys.reduce_whole(*route.scheme, static_cast<const std::byte*>(input), wire,
                    static_cast<std::byte*>(output), [&] {
                      const int status = HEAR_REAL(Allreduce)(MPI_IN_PLACE, wire, route.short_units,
                                                              type.type, type.op, context.comm);
                      if (status != MPI_SUCCESS) throw_library_failure(status, comm_raises_errors);
                    });
}

}  // namespace

Reduction::Reduction(const Arguments& arguments, const Geometry& geometry)
    : collective(arguments.collective),
      input(static_cast<const std::byte*>(arguments.send)),
      output(static_cast<std::byte*>(arguments.receive)),
      count(arguments.count),
      type(arguments.type),
      op(arguments.op),
      root(arguments.root) {
  const bool inter = geometry.remote.size > 0;
  if (inter && route_key().prefix) throw Refusal{MPI_ERR_COMM};
  bool receives = collective != Collective::exscan || geometry.rank > 0;
  if (collective == Collective::reduce) {
    contributes = !inter || (root != MPI_ROOT && root != MPI_PROC_NULL);
    receives = root == (inter ? MPI_ROOT : geometry.rank);
    if (contributes && (root < 0 || root >= (inter ? geometry.remote : geometry.local).size)) {
      throw Refusal{MPI_ERR_ROOT};
    }
    if (!contributes && !receives) {  // the standard ignores this rank's other arguments
      count = 0;
      type = MPI_INT;
      op = MPI_SUM;
      return;
    }
  }
  if (arguments.count < 0) throw Refusal{MPI_ERR_COUNT};
  if (receives) kept = {0, count};
  if (collective == Collective::reduce_scatter) {
    kept.begin = arguments.own_first;
    kept.end = kept.begin + arguments.own_count;
  }
  const bool checks_in_place = kIsOpenMpi || count > 0;
  if (contributes && arguments.send == MPI_IN_PLACE) {
    if (checks_in_place && (inter || (collective == Collective::reduce && !receives)))
      throw Refusal{misplaced_in_place(collective)};
    input = output;
  }
  if (checks_in_place && receives && arguments.receive == MPI_IN_PLACE)
    throw Refusal{misplaced_in_place(collective)};
  is_aliased = arguments.send == arguments.receive && !inter &&
               (receives || collective == Collective::exscan);
}

const std::shared_ptr<const Route>& route_for(Context& context, const RouteKey& key) {
  CollectiveState& state = state_of(context);
  for (const auto& known : state.routes) {
    if (known && known->key == key) return known;
  }
  // A lone rank sends nothing, and no switch reduces across an intercommunicator. The shim cannot
  // order its collectives among the program's on a communicator that was keyed late.
  const Geometry& geometry = context.geometry;
  const bool only_sealed = geometry.local.size == 1 || geometry.is_inter() || context.keyed_late;
  auto made = std::make_shared<const Route>(key, geometry.local.size, only_sealed);
  return state.routes[state.next_route++ % state.routes.size()] = std::move(made);
}

void check_usable(const Reduction& reduction, const Route& route) {
  // The handle of a derived datatype or a user operation may have come to mean another.
  if (!route.scheme) require_library_accepts(reduction.type, reduction.op);
  const auto check_buffer = [&](const std::byte* buffer) {
    if (buffer == nullptr && !may_be_null(reduction.type)) throw Refusal{MPI_ERR_BUFFER};
    require_host_memory(buffer);
  };
  if (reduction.contributes && reduction.count > 0) check_buffer(reduction.input);
  if (reduction.kept.size() > 0) check_buffer(reduction.output);
  if (!reduction.is_aliased) return;
  if (const int error = error_for_aliases(reduction); error != MPI_SUCCESS) throw Refusal{error};
}

bool repeat_short_allreduce(Context& context, const Arguments& arguments) {
  CollectiveState* state = context.collectives.get();
  if (state == nullptr || record::is_on() || arguments.send == arguments.receive ||
      arguments.send == nullptr || arguments.receive == nullptr ||
      arguments.receive == MPI_IN_PLACE) {
    return false;
  }
  const RouteKey key{arguments.type, arguments.op, static_cast<std::size_t>(arguments.count)};
  for (const auto& route : state->routes) {
    if (!route || route->key != key) continue;
    if (!route->needs_only_encrypting) return false;
    const bool in_place = arguments.send == MPI_IN_PLACE;
    if (!in_place) require_host_memory(arguments.send);
    require_host_memory(arguments.receive);
    run_short(context, state->keys, *route, in_place ? arguments.receive : arguments.send,
              arguments.receive, /*comm_raises_errors=*/true);
    return true;
  }
  return false;
}

void run_and_wait(const std::shared_ptr<Context>& context, const Route& route,
                  const Reduction& reduction) {
  if (!is_short_allreduce(route, reduction) || may_start_in_nodes(route, reduction))
    return run_blocking(context, [&](CollectiveCall& call) { return run(call, route, reduction); });
  // A short allreduce takes no operation index, because a rank in `repeat_short_allreduce` takes
  // none.
  route.count_in_report(reduction.count * info(route.scheme->request().dtype).bytes);
  run_short(*context, state_of(*context).keys, route, reduction.input, reduction.output,
            /*comm_raises_errors=*/true);
}

Task<int> run(CollectiveCall& call, const Route& route, const Reduction& reduction) {
  if (reduction.count == 0) return ended_task();
  if (may_start_in_nodes(route, reduction)) {
    if (call.is_blocking) find_shares(*call.context);
    if (has_shares(*call.context)) return run_node_first(call, route, reduction);
  }
  return run_encrypted(call, route, reduction);
}

Task<int> run_encrypted(CollectiveCall& call, const Route& route, const Reduction& reduction) {
  call.is_reported = false;  // it counts under its scheme
  if (!route.homomorphic()) return run_sealed(call, route, reduction);
  route.count_in_report(reduction.count * info(route.scheme->request().dtype).bytes);
  if (!call.is_blocking || !is_short_allreduce(route, reduction))
    return run_offloaded(call, route, reduction);
  run_short(*call.context, call.keys(), route, reduction.input, reduction.output,
            call.comm_raises_errors);
  return ended_task();
}

}  // namespace hear::shim
