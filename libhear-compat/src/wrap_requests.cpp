#include <sched.h>

#include <unordered_map>

#include "failure.hpp"
#include "pinned.hpp"
#include "requests.hpp"

namespace hear::shim {
namespace {

constexpr int kCompletionTag = 2;

// A reduction that runs after its call has returned.
struct Deferred {
  Deferred(const char* name, std::shared_ptr<Context> owner, std::shared_ptr<const Route> chosen,
           const Reduction& what)
      : call(name), context(std::move(owner)), route(std::move(chosen)), reduction(what) {
    if (!route->scheme) pinned.emplace(reduction.type, reduction.op);
  }

  const char* call;
  std::shared_ptr<Context> context;
  std::shared_ptr<const Route> route;
  Reduction reduction;
  std::optional<Pinned> pinned;
};

void enqueue(const std::shared_ptr<Deferred>& deferred, MPI_Request request,
             std::function<void()> complete) {
  submit(
      deferred->context->queue, deferred->call, request,
      [deferred] { run(deferred->context->queued(), *deferred->route, deferred->reduction); },
      std::move(complete));
}

std::shared_ptr<const Route> usable_route(Context& context, const Reduction& reduction) {
  std::shared_ptr<const Route> route = context.route(reduction.route_key());
  check_usable(reduction, *route);
  return route;
}

int empty_status(void*, MPI_Status* status) {
  status->MPI_SOURCE = MPI_ANY_SOURCE;
  status->MPI_TAG = MPI_ANY_TAG;
  PMPI_Status_set_cancelled(status, 0);
  return PMPI_Status_set_elements(status, MPI_BYTE, 0);
}

// A persistent reduction's request is a persistent receive of an empty message, which its task
// sends to its own rank at the end.
struct Persistent {
  std::mutex mutex;
  std::unordered_map<MPI_Request, std::shared_ptr<Deferred>> reductions;
  std::atomic<bool> any = false;
};

Persistent& persistent() {
  static Persistent& kPersistent = *new Persistent;
  return kPersistent;
}

int own_private_rank(const Context& context) {
  return context.geometry.local.first + context.geometry.rank;
}

void started(MPI_Request request) {
  if (!persistent().any.load(std::memory_order_acquire)) return;
  const std::lock_guard lock(persistent().mutex);
  const auto found = persistent().reductions.find(request);
  if (found == persistent().reductions.end()) return;
  enqueue(found->second, request, [context = found->second->context] {
    check(HEAR_REAL(Send)(nullptr, 0, MPI_BYTE, own_private_rank(*context), kCompletionTag,
                          context->private_comm()));
  });
}

void freeing(MPI_Request request) {
  if (!persistent().any.load(std::memory_order_acquire)) return;
  std::unique_lock lock(persistent().mutex);
  const auto removed = persistent().reductions.extract(request);
  lock.unlock();
}

// Polling must leave a core that it shares to the helper thread.
int polled(int status, const int* done) {
  if (status == MPI_SUCCESS && *done == 0 && any_task_pending()) sched_yield();
  return status;
}

}  // namespace

MPI_Request start_nonblocking(const char* call, const std::shared_ptr<Context>& context,
                              const Reduction& reduction) {
  const auto deferred =
      std::make_shared<Deferred>(call, context, usable_route(*context, reduction), reduction);
  MPI_Request request = MPI_REQUEST_NULL;
  check(PMPI_Grequest_start(
      empty_status, [](void*) { return MPI_SUCCESS; }, [](void*, int) { return MPI_SUCCESS; },
      nullptr, &request));
  enqueue(deferred, request, [request] { check(PMPI_Grequest_complete(request)); });
  return request;
}

// Ranks may start persistent reductions in different orders, so each has a context of its own.
MPI_Request make_persistent(const char* call, MPI_Comm comm, Context& context,
                            const Reduction& reduction) {
  std::shared_ptr<const Route> route = usable_route(context, reduction);
  const std::shared_ptr<Context> own = make_child(context, context.next_child(), comm);
  MPI_Request request = MPI_REQUEST_NULL;
  check(HEAR_REAL(Recv_init)(nullptr, 0, MPI_BYTE, own_private_rank(*own), kCompletionTag,
                             own->private_comm(), &request));
  const std::lock_guard lock(persistent().mutex);
  persistent().reductions[request] =
      std::make_shared<Deferred>(call, own, std::move(route), reduction);
  persistent().any = true;
  return request;
}

}  // namespace hear::shim

using namespace hear::shim;

HEAR_WRAP(MPI_Start, MPI_Request* request) {
  const int status = HEAR_REAL(Start)(request);
  if (status != MPI_SUCCESS) return status;
  return guarded("MPI_Start", MPI_COMM_NULL, [&] { started(*request); });
}

HEAR_WRAP(MPI_Startall, int count, MPI_Request requests[]) {
  const int status = HEAR_REAL(Startall)(count, requests);
  if (status != MPI_SUCCESS) return status;
  return guarded("MPI_Startall", MPI_COMM_NULL, [&] { std::for_each_n(requests, count, started); });
}

HEAR_WRAP(MPI_Request_free, MPI_Request* request) {
  if (request != nullptr) freeing(*request);
  return HEAR_REAL(Request_free)(request);
}

HEAR_WRAP(MPI_Wait, MPI_Request* request, MPI_Status* status) {
  if (any_task_pending() && request != nullptr) help_with(*request);
  return HEAR_REAL(Wait)(request, status);
}

HEAR_WRAP(MPI_Waitall, int count, MPI_Request requests[], MPI_Status statuses[]) {
  for (int i = 0; i < count && any_task_pending() && requests != nullptr; ++i)
    help_with(requests[i]);
  return HEAR_REAL(Waitall)(count, requests, statuses);
}

HEAR_WRAP(MPI_Waitany, int count, MPI_Request requests[], int* index, MPI_Status* status) {
  for (int done = 0; any_task_pending(); sched_yield()) {
    const int result = HEAR_REAL(Testany)(count, requests, index, &done, status);
    if (result != MPI_SUCCESS || done != 0) return result;
  }
  return HEAR_REAL(Waitany)(count, requests, index, status);
}

HEAR_WRAP(MPI_Waitsome, int count, MPI_Request requests[], int* done, int indices[],
          MPI_Status statuses[]) {
  for (; any_task_pending(); sched_yield()) {
    const int result = HEAR_REAL(Testsome)(count, requests, done, indices, statuses);
    if (result != MPI_SUCCESS || *done != 0) return result;
  }
  return HEAR_REAL(Waitsome)(count, requests, done, indices, statuses);
}

HEAR_WRAP(MPI_Test, MPI_Request* request, int* done, MPI_Status* status) {
  return polled(HEAR_REAL(Test)(request, done, status), done);
}

HEAR_WRAP(MPI_Testall, int count, MPI_Request requests[], int* done, MPI_Status statuses[]) {
  return polled(HEAR_REAL(Testall)(count, requests, done, statuses), done);
}

HEAR_WRAP(MPI_Testany, int count, MPI_Request requests[], int* index, int* done,
          MPI_Status* status) {
  return polled(HEAR_REAL(Testany)(count, requests, index, done, status), done);
}

HEAR_WRAP(MPI_Testsome, int count, MPI_Request requests[], int* done, int indices[],
          MPI_Status statuses[]) {
  return polled(HEAR_REAL(Testsome)(count, requests, done, indices, statuses), done);
}
