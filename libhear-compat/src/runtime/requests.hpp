// The requests of protected calls. Each is a generalized request of the MPI library, so that it
// mixes with the library's own in every wait and test.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "runtime/context.hpp"

namespace hear::shim {

// How an operation ended.
struct Outcome {
  int source = MPI_ANY_SOURCE;
  int tag = MPI_ANY_TAG;
  std::size_t bytes = 0;
  int error = MPI_SUCCESS;
  bool cancelled = false;

  // Leaves MPI_ERROR alone, as calls with one status do. `status` may be MPI_STATUS_IGNORE.
  void write_to(MPI_Status* status) const;
};

// The shim's side of one request. Copies share it.
class Promise {
 public:
  // An error will go to the handler of `comm`. In a recording, the request stands for what this
  // thread's call has started so far.
  Promise(const char* call, MPI_Comm comm);

  MPI_Request request() const;
  // Once. The library may then give the handle to another request.
  void fulfil(const Outcome& outcome = {}) const;

  struct State;

 private:
  std::shared_ptr<State> state_;
};

// A request that runs `start` at each MPI_Start, and stands for the request which that returns.
MPI_Request make_persistent(const std::shared_ptr<Context>& context,
                            std::function<MPI_Request()> start);
// These two are false if the request is not one of those.
bool start_persistent(MPI_Request request);
bool forget_persistent(MPI_Request request, MPI_Request* running);

// The requests of one wait or test, as the library must see them: while this lives, each running
// persistent request is replaced by the one that it stands for.
class Awaited {
 public:
  // Whether the call frees the requests that it reports as done.
  enum class Completes : bool { no, yes };

  Awaited(int count, MPI_Request* requests, Completes completes = Completes::yes);
  ~Awaited();
  Awaited(const Awaited&) = delete;
  Awaited& operator=(const Awaited&) = delete;

  // The library would send a generalized request's error to MPI_COMM_WORLD's handler, so it is told
  // of none. These take what the library returned, and add them.
  static int one_result(int result);
  // `indices` names the request of each status, and is null if they are in order.
  int many_results(int result, int count, const int* indices, MPI_Status* statuses) const;

 private:
  MPI_Request* requests_;
  Completes completes_;
  std::vector<MPI_Request> before_;
  std::vector<std::pair<int, MPI_Request>> replaced_;
};

}  // namespace hear::shim
