#include "wrap/one_sided.hpp"

#include "one_sided/guard.hpp"
#include "runtime/record_hooks.hpp"
#include "runtime/requests.hpp"
#include "wrap/spawn.hpp"

namespace hear::shim::wrap {
namespace {

using namespace one_sided;
using Completion = Epochs::Completion;

// Where a request-based call wants its request. The program may wrongly have passed null.
struct WantedRequest {
  WantedRequest() = default;
  WantedRequest(MPI_Request* given) : is_wanted(true), place(given) {}

  bool is_wanted = false;
  MPI_Request* place = nullptr;
};

// `describe(comm)` returns the Access. A recording counts the call, and takes it for computation.
template <typename Describe>
int start_access(const Invocation& call, MPI_Win handle, WantedRequest request,
                 const Describe& describe) {
  const auto sealed = [&](const std::shared_ptr<Window>& window) {
    if (request.is_wanted) output(request.place) = MPI_REQUEST_NULL;
    record::if_on(record::note_unrecordable);
    OperationPtr operation = window->start(describe(window->private_comm()), request.is_wanted);
    if (request.is_wanted) *request.place = make_request(window, std::move(operation));
  };
  return with_window(call, handle, sealed, [&] { return forward_exposed(call); });
}

int transfer(const Invocation& call, MPI_Win handle, Kind kind, const LocalBuffer& data,
             const LocalBuffer& result, const TargetBuffer& target, MPI_Op op,
             WantedRequest request = {}) {
  return start_access(call, handle, request, [&](MPI_Comm comm) {
    return make_access(kind, data, result, target, op, comm);
  });
}

// The program may compute for long afterwards, so nothing is left held back.
template <typename Body>
int synchronise(const Invocation& call, MPI_Win handle, const Body& body) {
  return with_window(call, handle, [&](const std::shared_ptr<Window>& window) {
    body(*window);
    send_held_messages();
  });
}

}  // namespace

int put(const Invocation& call, const void* data, MPI_Count count, MPI_Datatype type, int rank,
        MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Win handle) {
  return transfer(call, handle, Kind::put, {data, count, type}, {},
                  {rank, displacement, target_count, target_type}, MPI_REPLACE);
}

int get(const Invocation& call, void* result, MPI_Count count, MPI_Datatype type, int rank,
        MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Win handle) {
  return transfer(call, handle, Kind::get, {}, {result, count, type},
                  {rank, displacement, target_count, target_type}, MPI_NO_OP);
}

int accumulate(const Invocation& call, const void* data, MPI_Count count, MPI_Datatype type,
               int rank, MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
               MPI_Op op, MPI_Win handle) {
  return transfer(call, handle, Kind::accumulate, {data, count, type}, {},
                  {rank, displacement, target_count, target_type}, op);
}

int get_accumulate(const Invocation& call, const void* data, MPI_Count count, MPI_Datatype type,
                   void* result, MPI_Count result_count, MPI_Datatype result_type, int rank,
                   MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                   MPI_Op op, MPI_Win handle) {
  return transfer(call, handle, Kind::get_accumulate, {data, count, type},
                  {result, result_count, result_type},
                  {rank, displacement, target_count, target_type}, op);
}

int fetch_and_op(const Invocation& call, const void* data, void* result, MPI_Datatype type,
                 int rank, MPI_Aint displacement, MPI_Op op, MPI_Win handle) {
  return transfer(call, handle, Kind::get_accumulate, {data, 1, type}, {result, 1, type},
                  {rank, displacement, 1, type}, op);
}

int compare_and_swap(const Invocation& call, const void* data, const void* expected, void* result,
                     MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Win handle) {
  return start_access(call, handle, {}, [&](MPI_Comm comm) {
    return make_compare_and_swap(data, expected, result, {rank, displacement, 1, type}, comm);
  });
}

int rput(const Invocation& call, const void* data, MPI_Count count, MPI_Datatype type, int rank,
         MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Win handle,
         MPI_Request* request) {
  return transfer(call, handle, Kind::put, {data, count, type}, {},
                  {rank, displacement, target_count, target_type}, MPI_REPLACE, request);
}

int rget(const Invocation& call, void* result, MPI_Count count, MPI_Datatype type, int rank,
         MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Win handle,
         MPI_Request* request) {
  return transfer(call, handle, Kind::get, {}, {result, count, type},
                  {rank, displacement, target_count, target_type}, MPI_NO_OP, request);
}

int raccumulate(const Invocation& call, const void* data, MPI_Count count, MPI_Datatype type,
                int rank, MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                MPI_Op op, MPI_Win handle, MPI_Request* request) {
  return transfer(call, handle, Kind::accumulate, {data, count, type}, {},
                  {rank, displacement, target_count, target_type}, op, request);
}

int rget_accumulate(const Invocation& call, const void* data, MPI_Count count, MPI_Datatype type,
                    void* result, MPI_Count result_count, MPI_Datatype result_type, int rank,
                    MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                    MPI_Op op, MPI_Win handle, MPI_Request* request) {
  return transfer(call, handle, Kind::get_accumulate, {data, count, type},
                  {result, result_count, result_type},
                  {rank, displacement, target_count, target_type}, op, request);
}

int win_fence(const Invocation& call, int assertions, MPI_Win handle) {
  return synchronise(call, handle, [&](Window& window) { window.epochs.fence(assertions); });
}

int win_post(const Invocation& call, MPI_Group group, int assertions, MPI_Win handle) {
  return synchronise(call, handle, [&](Window& window) {
    window.epochs.post(window.ranks_of(group), assertions);
  });
}

int win_start(const Invocation& call, MPI_Group group, int assertions, MPI_Win handle) {
  return synchronise(call, handle, [&](Window& window) {
    window.epochs.start(window.ranks_of(group), assertions);
  });
}

int win_complete(const Invocation& call, MPI_Win handle) {
  return synchronise(call, handle, [&](Window& window) { window.epochs.complete(); });
}

int win_wait(const Invocation& call, MPI_Win handle) {
  return synchronise(call, handle, [&](Window& window) { window.epochs.wait(); });
}

int win_test(const Invocation& call, MPI_Win handle, int* has_ended) {
  return synchronise(call, handle, [&](Window& window) {
    int& flag = output(has_ended);
    flag = window.epochs.test() ? 1 : 0;
  });
}

int win_lock(const Invocation& call, int lock_type, int rank, int assertions, MPI_Win handle) {
  return synchronise(call, handle,
                     [&](Window& window) { window.epochs.lock(lock_type, rank, assertions); });
}

int win_unlock(const Invocation& call, int rank, MPI_Win handle) {
  return synchronise(call, handle, [&](Window& window) { window.epochs.unlock(rank); });
}

int win_lock_all(const Invocation& call, int assertions, MPI_Win handle) {
  return synchronise(call, handle, [&](Window& window) { window.epochs.lock_all(assertions); });
}

int win_unlock_all(const Invocation& call, MPI_Win handle) {
  return synchronise(call, handle, [&](Window& window) { window.epochs.unlock_all(); });
}

int win_flush(const Invocation& call, int rank, MPI_Win handle) {
  return synchronise(call, handle,
                     [&](Window& window) { window.epochs.flush(rank, Completion::remote); });
}

int win_flush_local(const Invocation& call, int rank, MPI_Win handle) {
  return synchronise(call, handle,
                     [&](Window& window) { window.epochs.flush(rank, Completion::local); });
}

int win_flush_all(const Invocation& call, MPI_Win handle) {
  return synchronise(call, handle,
                     [&](Window& window) { window.epochs.flush_all(Completion::remote); });
}

int win_flush_local_all(const Invocation& call, MPI_Win handle) {
  return synchronise(call, handle,
                     [&](Window& window) { window.epochs.flush_all(Completion::local); });
}

int win_sync(const Invocation& call, MPI_Win handle) {
  return synchronise(call, handle, [](Window&) {
    progress_or_yield();
    order_loads_and_stores();
  });
}

}  // namespace hear::shim::wrap
