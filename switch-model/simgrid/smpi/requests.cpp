// Completing requests, among which may be the model's nonblocking reductions.
#include <algorithm>

#include "interception.hpp"

namespace hear::sim::smpi {
namespace {

// A test that fails takes some time, or a loop of them would never end. The time grows while a rank
// does nothing else, but never outlasts the reduction.
constexpr double kShortestTestSeconds = 1e-7;
constexpr double kTestGrowth = 1.1;
// A wait for either a reduction or a message polls for the message, at intervals of this share of
// the time waited so far.
constexpr double kWaitResolution = 0.01;

// Null for a request of SMPI's.
const PendingReduction* reduction_of(MPI_Request request) {
  const auto& reductions = Job::current().own().reductions;
  const auto found = reductions.find(request);
  return found == reductions.end() ? nullptr : &found->second;
}

bool has_reduction(int count, const MPI_Request* requests) {
  return requests != nullptr && !Job::current().own().reductions.empty() &&
         std::any_of(requests, requests + std::max(count, 0), reduction_of);
}

bool is_finished_reduction(MPI_Request request) {
  const PendingReduction* reduction = reduction_of(request);
  return reduction != nullptr && reduction->has_finished();
}

void clear(MPI_Status* status) {
  if (status == MPI_STATUS_IGNORE) return;
  *status = {};
  status->MPI_SOURCE = MPI_ANY_SOURCE;
  status->MPI_TAG = MPI_ANY_TAG;
}

void complete(MPI_Request* request, MPI_Status* status) {
  Job& job = Job::current();
  job.complete(job.own().reductions.extract(*request).mapped());
  PMPI_Request_free(request);
  clear(status);
}

void let_time_pass() {
  RankState& rank = Job::current().own();
  const bool spins = rank.test_end_s == s4u::Engine::get_clock();
  rank.test_length_s = spins ? rank.test_length_s * kTestGrowth : kShortestTestSeconds;
  Job::current().sleep(rank.test_length_s);
  rank.test_end_s = s4u::Engine::get_clock();
}

// Calls SMPI with the reductions hidden from it.
int on_smpi_requests(int count, MPI_Request* requests, auto smpi_call) {
  std::vector<MPI_Request> others(requests, requests + count);
  std::ranges::replace_if(others, reduction_of, MPI_REQUEST_NULL);
  const int error = smpi_call(others.data());
  for (int index = 0; index < count; ++index) {
    if (reduction_of(requests[index]) == nullptr) requests[index] = others[index];
  }
  return error;
}

// Completes one of the requests, at least one of which is a reduction. `index` is MPI_UNDEFINED if
// none has completed.
int complete_one(int count, MPI_Request* requests, bool waits, int* index, MPI_Status* status) {
  const Unmeasured unmeasured;
  RankState& rank = Job::current().own();
  const double began_s = s4u::Engine::get_clock();
  for (bool has_tested = false;; has_tested = true) {
    MPI_Request* finished = std::find_if(requests, requests + count, is_finished_reduction);
    if (finished != requests + count) {
      *index = static_cast<int>(finished - requests);
      complete(finished, status);
      return MPI_SUCCESS;
    }
    if (has_tested && !waits) return MPI_SUCCESS;
    int has_none_left = 0;
    const int error = on_smpi_requests(count, requests, [&](MPI_Request* others) {
      return SMPI_OWN(MPI_Testany)(count, others, index, &has_none_left, status);
    });
    if (error != MPI_SUCCESS || *index != MPI_UNDEFINED) return error;
    if (std::any_of(requests, requests + count, is_finished_reduction)) continue;
    if (waits && has_none_left != 0) {
      rank.blocked_in = {"MPI_Waitany"};
      Job::current().sleep();
      rank.blocked_in = {};
    } else if (waits) {
      const double waited_s = s4u::Engine::get_clock() - began_s;
      Job::current().sleep(std::max(kShortestTestSeconds, waited_s * kWaitResolution));
    } else {
      let_time_pass();
    }
  }
}

// MPI lets these return fewer requests than have completed.
int complete_some(int count, MPI_Request* requests, bool waits, int* completed, int* indices,
                  MPI_Status* statuses) {
  const int error = complete_one(count, requests, waits, indices,
                                 statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses);
  *completed = indices[0] == MPI_UNDEFINED ? 0 : 1;
  return error;
}

void complete_reductions(int count, MPI_Request* requests) {
  const Unmeasured unmeasured;
  for (MPI_Request* request = requests; request != requests + count; ++request) {
    if (reduction_of(*request) != nullptr) complete(request, MPI_STATUS_IGNORE);
  }
}

bool test_reductions(int count, const MPI_Request* requests) {
  const Unmeasured unmeasured;
  const auto all_finished = [&] {
    return std::all_of(requests, requests + count, [](MPI_Request request) {
      return reduction_of(request) == nullptr || is_finished_reduction(request);
    });
  };
  if (!all_finished()) let_time_pass();
  return all_finished();
}

}  // namespace
}  // namespace hear::sim::smpi

using namespace hear::sim::smpi;

int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  if (!has_reduction(1, request))
    return while_blocked_in({"MPI_Wait"}, [&] { return SMPI_OWN(MPI_Wait)(request, status); });
  const Unmeasured unmeasured;
  complete(request, status);
  return MPI_SUCCESS;
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status status[]) {
  if (has_reduction(count, requests)) complete_reductions(count, requests);
  return while_blocked_in({"MPI_Waitall"},
                          [&] { return SMPI_OWN(MPI_Waitall)(count, requests, status); });
}

int MPI_Waitany(int count, MPI_Request requests[], int* index, MPI_Status* status) {
  if (has_reduction(count, requests)) return complete_one(count, requests, true, index, status);
  return while_blocked_in({"MPI_Waitany"},
                          [&] { return SMPI_OWN(MPI_Waitany)(count, requests, index, status); });
}

int MPI_Waitsome(int incount, MPI_Request requests[], int* outcount, int* indices,
                 MPI_Status status[]) {
  if (has_reduction(incount, requests))
    return complete_some(incount, requests, true, outcount, indices, status);
  return while_blocked_in({"MPI_Waitsome"}, [&] {
    return SMPI_OWN(MPI_Waitsome)(incount, requests, outcount, indices, status);
  });
}

// SMPI leaves the flag of a null request alone if the status is ignored.
int MPI_Test(MPI_Request* request, int* flag, MPI_Status* status) {
  if (flag != nullptr) *flag = 1;
  if (flag == nullptr || !has_reduction(1, request))
    return SMPI_OWN(MPI_Test)(request, flag, status);
  *flag = test_reductions(1, request) ? 1 : 0;
  return *flag != 0 ? MPI_Wait(request, status) : MPI_SUCCESS;
}

int MPI_Testall(int count, MPI_Request* requests, int* flag, MPI_Status* statuses) {
  const auto test = [&](MPI_Request* own) {
    return SMPI_OWN(MPI_Testall)(count, own, flag, statuses);
  };
  if (!has_reduction(count, requests)) return test(requests);
  *flag = 0;
  const int error =
      test_reductions(count, requests) ? on_smpi_requests(count, requests, test) : MPI_SUCCESS;
  if (*flag != 0) complete_reductions(count, requests);
  return error;
}

int MPI_Testany(int count, MPI_Request requests[], int* index, int* flag, MPI_Status* status) {
  if (!has_reduction(count, requests))
    return SMPI_OWN(MPI_Testany)(count, requests, index, flag, status);
  const int error = complete_one(count, requests, false, index, status);
  *flag = *index != MPI_UNDEFINED ? 1 : 0;
  return error;
}

int MPI_Testsome(int incount, MPI_Request requests[], int* outcount, int* indices,
                 MPI_Status status[]) {
  if (has_reduction(incount, requests))
    return complete_some(incount, requests, false, outcount, indices, status);
  return SMPI_OWN(MPI_Testsome)(incount, requests, outcount, indices, status);
}

int MPI_Request_get_status(MPI_Request request, int* flag, MPI_Status* status) {
  if (!has_reduction(1, &request)) return SMPI_OWN(MPI_Request_get_status)(request, flag, status);
  *flag = test_reductions(1, &request) ? 1 : 0;
  if (*flag == 0) return MPI_SUCCESS;
  const Unmeasured unmeasured;
  PendingReduction& reduction = Job::current().own().reductions.at(request);
  Job::current().complete(reduction);
  reduction.kept_bytes = {};  // the program may now change them
  clear(status);
  return MPI_SUCCESS;
}

int MPI_Request_free(MPI_Request* request) {
  if (has_reduction(1, request)) {
    stop_program("rank " + std::to_string(Job::rank()) +
                     " freed the request of a reduction, which MPI does not allow",
                 std::nullopt);
  }
  return SMPI_OWN(MPI_Request_free)(request);
}
