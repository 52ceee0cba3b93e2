#include "wrap/barrier.hpp"

#include "message/messages.hpp"
#include "runtime/requests.hpp"
#include "wrap/guards.hpp"

namespace hear::shim::wrap {
namespace {

using ContextPtr = std::shared_ptr<Context>;

// A communicator that reaches another job has the library's barrier.
int with_barrier_context(const Invocation& call, MPI_Comm comm, const auto& body,
                         record::CollectiveLine* persistent = nullptr) {
  const ContextPtr* known = cached_context(comm);
  if (known == nullptr || (*known)->keyed_late) {
    send_held_messages();
    if (known != nullptr) (*known)->call_order.wait_until_idle();
    return call.forward();
  }
  const auto noted_body = [&](const ContextPtr& context) {
    record::if_on([&] { record::note_barrier(*context); });
    body(context);
  };
  return with_context(call, comm, noted_body, persistent);
}

Task<Outcome> outcome_of(Task<int> task) {
  const int error = co_await task;
  co_return Outcome{.error = error};
}

// `start(operation)` calls the task of a barrier or an agreement.
OperationPtr start_collective_task(const char* call, Context& context, const auto& start) {
  return operation_of(
      call, in_background([&] { return outcome_of(start(context.next_operation(false))); }));
}

OperationPtr start_barrier(const char* call, const ContextPtr& context) {
  return start_collective_task(
      call, *context, [&](std::uint64_t operation) { return shim::barrier(context, operation); });
}

}  // namespace

int barrier(const Invocation& call, MPI_Comm comm) {
  return with_barrier_context(call, comm, [](const ContextPtr& context) {
    send_held_messages();
    const int error = shim::barrier(context, context->next_operation()).get();
    if (error != MPI_SUCCESS) throw Refusal{error};
  });
}

int ibarrier(const Invocation& call, MPI_Comm comm, MPI_Request* request) {
  return with_barrier_context(call, comm, [&](const ContextPtr& context) {
    MPI_Request& handle = output(request);
    handle = make_request(context, start_barrier(call.name, context));
  });
}

// Ranks may start persistent collectives in different orders, so each has a context of its own.
int barrier_init(const Invocation& call, MPI_Comm comm, MPI_Info, MPI_Request* request) {
  record::CollectiveLine described;
  const auto make = [&](const ContextPtr& context) {
    MPI_Request& handle = output(request);
    handle =
        make_persistent(context, [name = call.name, own = make_duplicate(*context), described] {
          record::if_on([&] { record::note_collective(*own, described); });
          return start_barrier(name, own);
        });
  };
  return with_barrier_context(call, comm, make, &described);
}

int comm_agree(const Invocation& call, MPI_Comm comm, int* flag) {
  return with_context(call, comm, [&](const ContextPtr& context) {
    int& agreed = output(flag);
    send_held_messages();
    const int error = agree(context, context->next_operation(), agreed).get();
    if (error != MPI_SUCCESS) throw Refusal{error};
  });
}

int comm_iagree(const Invocation& call, MPI_Comm comm, int* flag, MPI_Request* request) {
  return with_context(call, comm, [&](const ContextPtr& context) {
    int& agreed = output(flag);
    MPI_Request& handle = output(request);
    handle = make_request(context,
                          start_collective_task(call.name, *context, [&](std::uint64_t operation) {
                            return agree(context, operation, agreed);
                          }));
  });
}

}  // namespace hear::shim::wrap
