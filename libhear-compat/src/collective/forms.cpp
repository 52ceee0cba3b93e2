#include "collective/forms.hpp"

#include <utility>

#include "runtime/requests.hpp"

namespace hear::shim {
namespace {

// What a pending collective keeps alive. Both the request and the task hold it, so the last holder
// is usually a thread of the program. That matters because freeing a communicator or a datatype
// runs the program's callbacks.
struct Pending {
  std::shared_ptr<Context> context;
  std::shared_ptr<const void> comm;
  std::shared_ptr<const Deferred> deferred;
  bool is_persistent = false;
};

Task<Outcome> run_pending(std::shared_ptr<const Pending> given) {
  // A coroutine's parameters outlive its body. This local is released before the operation ends.
  const std::shared_ptr<const Pending> pending = std::move(given);
  CollectiveCall call(pending->context, /*blocks=*/false);
  call.comm_raises_errors = !pending->is_persistent;
  Task<int> task = (*pending->deferred)(call);
  const int error = co_await task;
  co_return Outcome{.error = error};
}

OperationPtr start(const char* name, const std::shared_ptr<const Pending>& pending) {
  OperationPtr operation = operation_of(name, in_background([&] { return run_pending(pending); }));
  Operation* started = operation.get();
  return {std::make_shared<std::pair<OperationPtr, std::shared_ptr<const Pending>>>(
              std::move(operation), pending),
          started};
}

}  // namespace

MPI_Request start_nonblocking(const char* name, const std::shared_ptr<Context>& context,
                              Deferred deferred) {
  const auto pending = std::make_shared<const Pending>(
      Pending{context, context->hold_comm(), std::make_shared<Deferred>(std::move(deferred))});
  return make_request(context, start(name, pending));
}

PersistentContext::PersistentContext(Context& parent, bool needs_library_comm) {
  if (needs_library_comm) parent.call_order.wait_until_idle();
  context = make_duplicate(parent, needs_library_comm ? make_private(parent.comm) : MPI_COMM_NULL);
}

PersistentContext::~PersistentContext() {
  drop_messages(*context);
  MPI_Comm comm = context->comm;
  if (comm != MPI_COMM_NULL) HEAR_REAL(Comm_free)(&comm);
}

MPI_Request make_persistent_collective(const char* name, const std::shared_ptr<Context>& parent,
                                       const std::shared_ptr<PersistentContext>& own,
                                       Deferred deferred, const record::CollectiveLine& described) {
  const auto pending = std::make_shared<const Pending>(
      Pending{own->context, own, std::make_shared<Deferred>(std::move(deferred)), true});
  return make_persistent(parent, [name, pending, described] {
    record::if_on([&] { record::note_collective(*pending->context, described); });
    return start(name, pending);
  });
}

}  // namespace hear::shim
