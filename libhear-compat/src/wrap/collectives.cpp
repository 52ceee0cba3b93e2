#include "wrap/collectives.hpp"

#include <utility>

#include "collective/collectives.hpp"
#include "wrap/guards.hpp"

namespace hear::shim::wrap {
namespace {

// `plan(context)` checks the arguments and returns the Deferred. `note(context)` records the call.
int run_planned(const Form& form, const auto& plan, const auto& note) {
  record::CollectiveLine described;
  const auto body = [&](const std::shared_ptr<Context>& context) {
    if (form.lacks_request()) throw Refusal{MPI_ERR_ARG};
    Deferred deferred = plan(*context);
    record::if_on([&] { note(*context); });
    if (form.is_blocking()) return run_blocking(context, deferred);
    if (form.is_persistent()) {
      const auto own = std::make_shared<PersistentContext>(*context, /*needs_library_comm=*/false);
      *form.request =
          make_persistent_collective(form.call.name, context, own, std::move(deferred), described);
    } else {
      *form.request = start_nonblocking(form.call.name, context, std::move(deferred));
    }
  };
  return with_context(form.call, form.comm, body, form.is_persistent() ? &described : nullptr);
}

template <auto Plan, auto Note>
int run(const Form& form, const auto&... arguments) {
  return run_planned(
      form, [&](Context& context) { return Plan(context, arguments...); },
      [&](Context& context) { Note(context, arguments...); });
}

}  // namespace

int run_broadcast(const Form& form, const Blocks& data, int root) {
  return run<plan_broadcast, record::note_broadcast>(form, data, root);
}

int run_gather(const Form& form, const Blocks& sent, const Blocks& received, int root) {
  return run<plan_gather, record::note_gather>(form, sent, received, root);
}

int run_scatter(const Form& form, const Blocks& sent, const Blocks& received, int root) {
  return run<plan_scatter, record::note_scatter>(form, sent, received, root);
}

int run_allgather(const Form& form, const Blocks& sent, const Blocks& received) {
  return run<plan_allgather, record::note_allgather>(form, sent, received);
}

int run_alltoall(const Form& form, const Blocks& sent, const Blocks& received) {
  return run<plan_alltoall, record::note_alltoall>(form, sent, received);
}

int run_among_neighbours(const Form& form, const Blocks& sent, const Blocks& received) {
  return run<plan_neighbours, record::note_neighbours>(form, form.comm, sent, received);
}

}  // namespace hear::shim::wrap
