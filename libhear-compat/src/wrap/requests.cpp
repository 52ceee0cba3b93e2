// A call whose arguments are malformed goes to the library, which refuses it before it looks at a
// request.
#include "wrap/requests.hpp"

#include "runtime/completion.hpp"

namespace hear::shim::wrap {
namespace {

ShimRequest* find_at(const MPI_Request* handle) {
  return handle != nullptr ? find_request(*handle) : nullptr;
}

// On MPICH, a null status is not an ignored one.
bool is_missing(const MPI_Status* status) {
  return status == nullptr && status != MPI_STATUS_IGNORE;
}

bool is_malformed(int count, const MPI_Request* handles, const MPI_Status* statuses,
                  const auto*... results) {
  return count <= 0 || handles == nullptr || is_missing(statuses) || ((results == nullptr) || ...);
}

bool is_pending(const ShimRequest& request) {
  return request.is_active() && !request.operation->ended.is_set();
}

// Runs rounds until `test(list)` holds. With nothing of the shim's to move on, the library waits.
int wait_until(const Invocation& call, int count, MPI_Request* handles, const auto& test) {
  const record::Call recorded;
  send_held_messages();
  RequestList list(call.name, count, handles, Completes::yes);
  if (!list.has_shim_requests() && !has_pending_work()) return call.forward();
  progress_until([&] { return test(list); });
  return list.result;
}

// Returns whether `test()` holds, at once or else after the rounds that get something done.
bool look(const void* key, bool involves_shim, const auto& test) {
  send_held_messages();
  const auto look_once = [&] {
    if (test()) return true;
    if (!involves_shim && !has_pending_work()) return false;
    catch_up();
    return test();
  };
  return record::poll(key, look_once, [](bool found) { return found; });
}

int test_one(const Invocation& call, MPI_Request* handle, int* done, MPI_Status* status,
             Completes completes, const void* key) {
  if (is_malformed(1, handle, status, done)) return call.forward();
  const record::Call recorded;
  ShimRequest* request = find_request(*handle);
  int result = MPI_SUCCESS;
  const bool found = look(key, request != nullptr, [&] {
    if (request == nullptr) return (result = call.forward()) != MPI_SUCCESS || *done != 0;
    if (is_pending(*request)) return false;
    result = report_one(call.name, *request, *handle, status, completes);
    return true;
  });
  if (request != nullptr) *done = found ? 1 : 0;
  return result;
}

int test_list(const Invocation& call, int count, const MPI_Request* handles, Completes completes,
              int* done, const auto& test) {
  const record::Call recorded;
  RequestList list(call.name, count, handles, completes);
  const bool found =
      look(static_cast<const void*>(handles), list.has_shim_requests(), [&] { return test(list); });
  if (done != nullptr) *done = found ? 1 : 0;
  return list.result;
}

int start_one(const char* call, MPI_Request* handle) {
  ShimRequest* request = find_at(handle);
  if (request == nullptr) return HEAR_REAL(Start)(handle);
  const record::Call recorded;
  const auto begin = [&] {
    if (!request->persistent || request->is_active()) throw Refusal{MPI_ERR_REQUEST};
    request->operation = request->persistent->start();
    record::if_on([&] { request->recorded = record::take_started(); });
  };
  return request->errors ? guarded(call, *request->errors, begin)
                         : guarded(call, MPI_COMM_NULL, begin);
}

Task<> record_when_ended(OperationPtr operation, record::Started started) {
  co_await operation->ended;
  record::note_outcome(started, operation->outcome);
}

}  // namespace

int start(const Invocation& call, MPI_Request* handle) {
  return start_one(call.name, handle);
}

int startall(const Invocation& call, int count, MPI_Request* handles) {
  if (count <= 0 || handles == nullptr) return call.forward();
  int result = MPI_SUCCESS;
  for (int i = 0; i < count && result == MPI_SUCCESS; ++i) {
    result = find_request(handles[i]) != nullptr ? start_one(call.name, &handles[i])
                                                 : HEAR_REAL(Startall)(1, &handles[i]);
  }
  return result;
}

int request_free(const Invocation& call, MPI_Request* handle) {
  ShimRequest* request = find_at(handle);
  if (request == nullptr) return call.forward();
  if (!request->is_in_use)
    return hand_to_error_handler(call.name, MPI_COMM_NULL, Refusal{MPI_ERR_REQUEST});
  if (request->is_active() && request->recorded.receive != 0)
    in_background([&] { return record_when_ended(request->operation, request->recorded); });
  free_request(*request);
  *handle = MPI_REQUEST_NULL;
  return MPI_SUCCESS;
}

int cancel(const Invocation& call, MPI_Request* handle) {
  const ShimRequest* request = find_at(handle);
  if (request == nullptr) return call.forward();
  if (request->is_active()) request->operation->cancel();
  return MPI_SUCCESS;
}

int wait(const Invocation& call, MPI_Request* handle, MPI_Status* status) {
  if (is_malformed(1, handle, status)) return call.forward();
  ShimRequest* request = find_request(*handle);
  if (request == nullptr) {
    return wait_until(call, 1, handle, [&](RequestList& list) {
      int done = 0;
      list.result = HEAR_REAL(Test)(handle, &done, status);
      return list.result != MPI_SUCCESS || done != 0;
    });
  }
  const record::Call recorded;
  send_held_messages();
  if (request->is_active()) request->operation->wait();
  return report_one(call.name, *request, *handle, status, Completes::yes);
}

int waitall(const Invocation& call, int count, MPI_Request* handles, MPI_Status* statuses) {
  if (is_malformed(count, handles, statuses)) return call.forward();
  return wait_until(call, count, handles,
                    [&](RequestList& list) { return list.test_all(HEAR_REAL(Testall), statuses); });
}

int waitany(const Invocation& call, int count, MPI_Request* handles, int* index,
            MPI_Status* status) {
  if (is_malformed(count, handles, status, index)) return call.forward();
  return wait_until(call, count, handles, [&](RequestList& list) {
    return list.test_any(HEAR_REAL(Testany), *index, status);
  });
}

int waitsome(const Invocation& call, int count, MPI_Request* handles, int* done, int* indices,
             MPI_Status* statuses) {
  if (is_malformed(count, handles, statuses, done, indices)) return call.forward();
  return wait_until(call, count, handles, [&](RequestList& list) {
    return list.test_some(HEAR_REAL(Testsome), *done, indices, statuses);
  });
}

int test(const Invocation& call, MPI_Request* handle, int* done, MPI_Status* status) {
  return test_one(call, handle, done, status, Completes::yes, static_cast<const void*>(handle));
}

int testall(const Invocation& call, int count, MPI_Request* handles, int* done,
            MPI_Status* statuses) {
  if (is_malformed(count, handles, statuses, done)) return call.forward();
  return test_list(call, count, handles, Completes::yes, done,
                   [&](RequestList& list) { return list.test_all(HEAR_REAL(Testall), statuses); });
}

int testany(const Invocation& call, int count, MPI_Request* handles, int* index, int* done,
            MPI_Status* status) {
  if (is_malformed(count, handles, status, index, done)) return call.forward();
  return test_list(call, count, handles, Completes::yes, done, [&](RequestList& list) {
    return list.test_any(HEAR_REAL(Testany), *index, status);
  });
}

int testsome(const Invocation& call, int count, MPI_Request* handles, int* done, int* indices,
             MPI_Status* statuses) {
  if (is_malformed(count, handles, statuses, done, indices)) return call.forward();
  return test_list(call, count, handles, Completes::yes, nullptr, [&](RequestList& list) {
    return list.test_some(HEAR_REAL(Testsome), *done, indices, statuses);
  });
}

int request_is_complete(const Invocation& call, MPI_Request handle) {
  const ShimRequest* request = find_request(handle);
  if (request == nullptr) return call.forward();
  return is_pending(*request) ? 0 : 1;
}

int request_get_status(const Invocation& call, MPI_Request handle, int* done, MPI_Status* status) {
  return test_one(call, &handle, done, status, Completes::no, find_request(handle));
}

// Libraries declare the arrays of the next three with or without const.

#if HEAR_HAS_MPI_Request_get_status_all
int request_get_status_all(const Invocation& call, int count, const MPI_Request* handles, int* done,
                           MPI_Status* statuses) {
  if (is_malformed(count, handles, statuses, done)) return call.forward();
  return test_list(call, count, handles, Completes::no, done, [&](RequestList& list) {
    return list.test_all(
        [](auto... arguments) { return HEAR_REAL(Request_get_status_all)(arguments...); },
        statuses);
  });
}
#endif

#if HEAR_HAS_MPI_Request_get_status_any
int request_get_status_any(const Invocation& call, int count, const MPI_Request* handles,
                           int* index, int* done, MPI_Status* status) {
  if (is_malformed(count, handles, status, index, done)) return call.forward();
  return test_list(call, count, handles, Completes::no, done, [&](RequestList& list) {
    return list.test_any(
        [](auto... arguments) { return HEAR_REAL(Request_get_status_any)(arguments...); }, *index,
        status);
  });
}
#endif

#if HEAR_HAS_MPI_Request_get_status_some
int request_get_status_some(const Invocation& call, int count, const MPI_Request* handles,
                            int* done, int* indices, MPI_Status* statuses) {
  if (is_malformed(count, handles, statuses, done, indices)) return call.forward();
  return test_list(call, count, handles, Completes::no, nullptr, [&](RequestList& list) {
    return list.test_some(
        [](auto... arguments) { return HEAR_REAL(Request_get_status_some)(arguments...); }, *done,
        indices, statuses);
  });
}
#endif

}  // namespace hear::shim::wrap
