// Starting, completing and freeing requests, the library's and the shim's alike.
#include <sched.h>

#include <algorithm>
#include <vector>

#include "base/failure.hpp"
#include "message/point_to_point.hpp"
#include "runtime/progress.hpp"
#include "runtime/record_hooks.hpp"
#include "runtime/requests.hpp"
#include "runtime/tasks.hpp"

namespace hear::shim {
namespace {

// The library's own wait would move no message on, and would spin on the core that a helper thread
// needs. `test` sets its flag once the wait is over.
template <typename Test, typename Wait>
int wait_by(const Test& test, const Wait& wait) {
  for (int done = 0; any_task_pending() || messages_pending();) {
    await_messages();
    const int result = test(&done);
    if (result != MPI_SUCCESS || done != 0) return result;
  }
  return wait();
}

void help_with_all(int count, const MPI_Request* requests) {
  for (int i = 0; i < count && any_task_pending() && requests != nullptr; ++i)
    help_with(requests[i]);
}

// Polling must leave a core that it shares to the helper thread.
template <typename Test>
int poll_by(const MPI_Request* requests, const int* done, const Test& test) {
  if (messages_pending()) catch_up_on_messages();
  const int result = record::poll(static_cast<const void*>(requests), test,
                                  [&](int tested) { return tested != MPI_SUCCESS || *done != 0; });
  if (result == MPI_SUCCESS && *done == 0 && any_task_pending()) sched_yield();
  return result;
}

// A copy of requests that a call looks at without completing them, as the program's may be const.
struct Inspected {
  Inspected(int count, const MPI_Request* given)
      : copy(given, given != nullptr ? given + std::max(count, 0) : given),
        requests(copy.empty() ? const_cast<MPI_Request*>(given) : copy.data()),
        awaited(count, requests, Awaited::Completes::no) {}

  std::vector<MPI_Request> copy;
  MPI_Request* requests;
  Awaited awaited;
};

int start(const char* call, MPI_Request* request) {
  const record::Call recorded;
  bool ours = false;
  const int result = guarded(call, MPI_COMM_NULL,
                             [&] { ours = request != nullptr && start_persistent(*request); });
  return ours || result != MPI_SUCCESS ? result : HEAR_REAL(Start)(request);
}

}  // namespace
}  // namespace hear::shim

using namespace hear::shim;

HEAR_WRAP(MPI_Start, MPI_Request* request) {
  return start("MPI_Start", request);
}

HEAR_WRAP(MPI_Startall, int count, MPI_Request requests[]) {
  if (count <= 0 || requests == nullptr) return HEAR_REAL(Startall)(count, requests);
  int result = MPI_SUCCESS;
  for (int i = 0; i < count && result == MPI_SUCCESS; ++i)
    result = start("MPI_Startall", &requests[i]);
  return result;
}

HEAR_WRAP(MPI_Request_free, MPI_Request* request) {
  MPI_Request running = MPI_REQUEST_NULL;
  if (request != nullptr && forget_persistent(*request, &running) && running != MPI_REQUEST_NULL) {
    HEAR_REAL(Request_free)(&running);
  }
  return HEAR_REAL(Request_free)(request);
}

HEAR_WRAP(MPI_Cancel, MPI_Request* request) {
  const Awaited awaited(1, request);
  if (request != nullptr) cancel(*request);
  return HEAR_REAL(Cancel)(request);
}

HEAR_WRAP(MPI_Request_get_status, MPI_Request request, int* done, MPI_Status* status) {
  const record::Call recorded;
  const Awaited awaited(1, &request);
  return Awaited::one_result(poll_by(
      &request, done, [&] { return HEAR_REAL(Request_get_status)(request, done, status); }));
}

#if HEAR_HAS_MPI_Request_get_status_all
HEAR_WRAP(MPI_Request_get_status_all, int count,
          decltype(array_parameter_of(&PMPI_Request_get_status_all)) requests, int* done,
          MPI_Status statuses[]) {
  const record::Call recorded;
  const Inspected inspected(count, requests);
  const int result = poll_by(requests, done, [&] {
    return HEAR_REAL(Request_get_status_all)(count, inspected.requests, done, statuses);
  });
  return inspected.awaited.many_results(result, done != nullptr && *done != 0 ? count : 0, nullptr,
                                        statuses);
}
#endif

#if HEAR_HAS_MPI_Request_get_status_any
HEAR_WRAP(MPI_Request_get_status_any, int count,
          decltype(array_parameter_of(&PMPI_Request_get_status_any)) requests, int* index,
          int* done, MPI_Status* status) {
  const record::Call recorded;
  const Inspected inspected(count, requests);
  return Awaited::one_result(poll_by(requests, done, [&] {
    return HEAR_REAL(Request_get_status_any)(count, inspected.requests, index, done, status);
  }));
}
#endif

#if HEAR_HAS_MPI_Request_get_status_some
HEAR_WRAP(MPI_Request_get_status_some, int count,
          decltype(array_parameter_of(&PMPI_Request_get_status_some)) requests, int* done,
          int indices[], MPI_Status statuses[]) {
  const record::Call recorded;
  const Inspected inspected(count, requests);
  const int result = poll_by(requests, done, [&] {
    return HEAR_REAL(Request_get_status_some)(count, inspected.requests, done, indices, statuses);
  });
  return inspected.awaited.many_results(result, done != nullptr ? *done : 0, indices, statuses);
}
#endif

#if HEAR_HAS_MPIX_Request_is_complete
HEAR_WRAP(MPIX_Request_is_complete, MPI_Request request) {
  const Awaited awaited(1, &request);
  return HEAR_NEXT(PMPIX_Request_is_complete)(request);
}
#endif

HEAR_WRAP(MPI_Wait, MPI_Request* request, MPI_Status* status) {
  const record::Call recorded;
  const Awaited awaited(1, request);
  help_with_all(1, request);
  return Awaited::one_result(
      wait_by([&](int* done) { return HEAR_REAL(Test)(request, done, status); },
              [&] { return HEAR_REAL(Wait)(request, status); }));
}

HEAR_WRAP(MPI_Waitall, int count, MPI_Request requests[], MPI_Status statuses[]) {
  const record::Call recorded;
  const Awaited awaited(count, requests);
  help_with_all(count, requests);
  const auto test = [&](int* done) {
    // A test looks at every request, which is too much to do for each message of a long list.
    constexpr int kManyRequests = 64;
    if (count > kManyRequests) catch_up_on_messages();
    return HEAR_REAL(Testall)(count, requests, done, statuses);
  };
  const int result = wait_by(test, [&] { return HEAR_REAL(Waitall)(count, requests, statuses); });
  return awaited.many_results(result, count, nullptr, statuses);
}

HEAR_WRAP(MPI_Waitany, int count, MPI_Request requests[], int* index, MPI_Status* status) {
  const record::Call recorded;
  const Awaited awaited(count, requests);
  return Awaited::one_result(
      wait_by([&](int* done) { return HEAR_REAL(Testany)(count, requests, index, done, status); },
              [&] { return HEAR_REAL(Waitany)(count, requests, index, status); }));
}

HEAR_WRAP(MPI_Waitsome, int count, MPI_Request requests[], int* done, int indices[],
          MPI_Status statuses[]) {
  const record::Call recorded;
  if (done == nullptr) return HEAR_REAL(Waitsome)(count, requests, done, indices, statuses);
  const Awaited awaited(count, requests);
  const auto test = [&](int* any) {
    const int tested = HEAR_REAL(Testsome)(count, requests, done, indices, statuses);
    *any = *done;
    return tested;
  };
  const int result =
      wait_by(test, [&] { return HEAR_REAL(Waitsome)(count, requests, done, indices, statuses); });
  return awaited.many_results(result, *done, indices, statuses);
}

HEAR_WRAP(MPI_Test, MPI_Request* request, int* done, MPI_Status* status) {
  const record::Call recorded;
  const Awaited awaited(1, request);
  return Awaited::one_result(
      poll_by(request, done, [&] { return HEAR_REAL(Test)(request, done, status); }));
}

HEAR_WRAP(MPI_Testall, int count, MPI_Request requests[], int* done, MPI_Status statuses[]) {
  const record::Call recorded;
  const Awaited awaited(count, requests);
  const int result =
      poll_by(requests, done, [&] { return HEAR_REAL(Testall)(count, requests, done, statuses); });
  return awaited.many_results(result, count, nullptr, statuses);
}

HEAR_WRAP(MPI_Testany, int count, MPI_Request requests[], int* index, int* done,
          MPI_Status* status) {
  const record::Call recorded;
  const Awaited awaited(count, requests);
  return Awaited::one_result(poll_by(
      requests, done, [&] { return HEAR_REAL(Testany)(count, requests, index, done, status); }));
}

HEAR_WRAP(MPI_Testsome, int count, MPI_Request requests[], int* done, int indices[],
          MPI_Status statuses[]) {
  const record::Call recorded;
  if (done == nullptr) return HEAR_REAL(Testsome)(count, requests, done, indices, statuses);
  const Awaited awaited(count, requests);
  const int result = poll_by(requests, done, [&] {
    return HEAR_REAL(Testsome)(count, requests, done, indices, statuses);
  });
  return awaited.many_results(result, *done, indices, statuses);
}
