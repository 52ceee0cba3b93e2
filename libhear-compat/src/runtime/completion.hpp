// Waits and tests, on any mixture of the shim's requests and the library's.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/requests.hpp"

namespace hear::shim {

// MPI_Request_get_status and its kin leave the requests that they report as they are.
enum class Completes : bool { no, yes };

// Fills in the status of a request that is inactive or has ended, and returns its error, which it
// has handed to the error handler.
int report_one(const char* call, ShimRequest& request, MPI_Request& handle, MPI_Status* status,
               Completes completes);

// The requests of one call. Each test looks once, without a round of progress, and returns whether
// a wait would be over. `result` is then what the call returns.
class RequestList {
 public:
  // The library's functions of the same kind, which get only its own requests.
  using TestAll = int (*)(int count, MPI_Request* requests, int* done, MPI_Status* statuses);
  using TestAny = int (*)(int count, MPI_Request* requests, int* index, int* done,
                          MPI_Status* status);
  using TestSome = int (*)(int count, MPI_Request* requests, int* done, int* indices,
                           MPI_Status* statuses);

  // With Completes::no, it does not write to `handles`.
  RequestList(const char* call, int count, const MPI_Request* handles, Completes completes);

  bool has_shim_requests() const { return !own_.empty(); }

  bool test_all(TestAll library, MPI_Status* statuses);
  bool test_any(TestAny library, int& index, MPI_Status* status);
  bool test_some(TestSome library, int& count, int* indices, MPI_Status* statuses);

  int result = MPI_SUCCESS;

 private:
  struct Own {
    int index;
    ShimRequest* request;
  };

  bool any_may_have_ended();
  bool is_any_active() const;
  void return_library_handles();
  void report(const Own& own, MPI_Status* status);
  void raise_failures(int count, MPI_Status* statuses);

  const char* call_;
  int count_;
  MPI_Request* handles_;
  Completes completes_;
  std::vector<Own> own_;
  std::size_t own_ended_ = 0;  // this many requests at the start of `own_` are known to have ended
  std::uint64_t events_seen_ = UINT64_MAX;
  std::vector<int> library_indices_;
  std::vector<MPI_Request> library_handles_;
  std::vector<MPI_Status> library_statuses_;

  std::vector<std::pair<MPI_Status*, int>> failures_;
  std::shared_ptr<const ErrorTarget> first_failed_;
};

}  // namespace hear::shim
