#include "runtime/requests.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/failure.hpp"
#include "runtime/record_hooks.hpp"
#include "runtime/registry.hpp"

namespace hear::shim {

struct Promise::State {
  const char* call;
  MPI_Comm comm;
  MPI_Request request = MPI_REQUEST_NULL;
  Outcome outcome;
  record::Started recorded;
};

namespace {

using SharedState = std::shared_ptr<Promise::State>;

// The failed requests that the library has asked about, in this thread's current wait or test.
thread_local std::vector<Promise::State> failures;

int query(void* state, MPI_Status* status) {
  const Promise::State& known = **static_cast<SharedState*>(state);
  known.outcome.write_to(status);
  record::if_on([&] { record::note_complete(known.recorded); });
  if (known.outcome.error != MPI_SUCCESS) failures.push_back(known);
  return MPI_SUCCESS;
}

int release(void* state) {
  delete static_cast<SharedState*>(state);
  return MPI_SUCCESS;
}

// The communicator may have been freed since.
int raise(const Promise::State& failure, int error) {
  MPI_Comm comm = find_context(failure.comm) ? failure.comm : MPI_COMM_NULL;
  return hand_to_error_handler(failure.call, comm, Refusal(error));
}

// A persistent request's handle is a persistent receive that is never started.
struct Persistents {
  struct Entry {
    std::shared_ptr<Context> context;
    std::function<MPI_Request()> start;
    MPI_Request running = MPI_REQUEST_NULL;
  };

  std::mutex mutex;
  std::unordered_map<MPI_Request, Entry> entries;
  std::atomic<bool> any = false;
};

Persistents& persistents() {
  static Persistents& kPersistents = *new Persistents;
  return kPersistents;
}

// The entry lasts until its request is freed, and only the request's user touches it.
Persistents::Entry* find_persistent(MPI_Request request) {
  if (!persistents().any.load(std::memory_order_acquire)) return nullptr;
  const std::lock_guard lock(persistents().mutex);
  const auto found = persistents().entries.find(request);
  return found != persistents().entries.end() ? &found->second : nullptr;
}

}  // namespace

void Outcome::write_to(MPI_Status* status) const {
  if (status == MPI_STATUS_IGNORE) return;
  status->MPI_SOURCE = source;
  status->MPI_TAG = tag;
  PMPI_Status_set_cancelled(status, cancelled ? 1 : 0);
  PMPI_Status_set_elements_x(status, MPI_BYTE, static_cast<MPI_Count>(bytes));
}

Promise::Promise(const char* call, MPI_Comm comm)
    : state_(std::make_shared<State>(State{call, comm})) {
  record::if_on([&] { state_->recorded = record::take_started(); });
  check(PMPI_Grequest_start(
      query, release, [](void*, int) { return MPI_SUCCESS; }, new SharedState(state_),
      &state_->request));
}

MPI_Request Promise::request() const {
  return state_->request;
}

void Promise::fulfil(const Outcome& outcome) const {
  state_->outcome = outcome;
  record::if_on([&] { record::note_outcome(state_->recorded, outcome); });
  check(PMPI_Grequest_complete(state_->request));
}

MPI_Request make_persistent(const std::shared_ptr<Context>& context,
                            std::function<MPI_Request()> start) {
  MPI_Request request = MPI_REQUEST_NULL;
  check(HEAR_REAL(Recv_init)(nullptr, 0, MPI_BYTE, 0, 0, context->private_comm(), &request));
  const std::lock_guard lock(persistents().mutex);
  persistents().entries[request] = {context, std::move(start)};
  persistents().any = true;
  return request;
}

bool start_persistent(MPI_Request request) {
  Persistents::Entry* entry = find_persistent(request);
  if (entry == nullptr) return false;
  if (entry->running != MPI_REQUEST_NULL) throw Refusal{MPI_ERR_REQUEST};
  entry->running = entry->start();
  return true;
}

bool forget_persistent(MPI_Request request, MPI_Request* running) {
  if (find_persistent(request) == nullptr) return false;
  std::unique_lock lock(persistents().mutex);
  const auto removed = persistents().entries.extract(request);
  lock.unlock();
  *running = removed.mapped().running;
  return true;
}

Awaited::Awaited(int count, MPI_Request* requests, Completes completes)
    : requests_(requests), completes_(completes) {
  failures.clear();
  if (requests == nullptr || count <= 0) return;
  for (int i = 0; i < count; ++i) {
    const Persistents::Entry* entry = find_persistent(requests[i]);
    if (entry == nullptr || entry->running == MPI_REQUEST_NULL) continue;
    replaced_.emplace_back(i, std::exchange(requests[i], entry->running));
  }
  if (count > 1) before_.assign(requests, requests + count);
}

Awaited::~Awaited() {
  for (const auto& [index, handle] : replaced_) {
    Persistents::Entry* entry = find_persistent(handle);
    if (entry != nullptr) entry->running = requests_[index];
    requests_[index] = handle;
  }
}

int Awaited::one_result(int result) {
  if (failures.empty()) return result;
  const Promise::State failure = failures.back();
  return raise(failure, failure.outcome.error);
}

int Awaited::many_results(int result, int count, const int* indices, MPI_Status* statuses) const {
  if (failures.empty()) return result;
  std::optional<Promise::State> first;
  std::vector<int> errors(std::max(count, 0), MPI_SUCCESS);
  for (int i = 0; i < count; ++i) {
    const int index = indices != nullptr ? indices[i] : i;
    const auto failure =
        before_.empty() ? failures.begin()
                        : std::ranges::find(failures, before_[index], &Promise::State::request);
    const bool reported = completes_ == Completes::no || requests_[index] == MPI_REQUEST_NULL;
    if (failure == failures.end() || !reported) continue;
    errors[i] = failure->outcome.error;
    if (!first) first = *failure;
  }
  if (!first) return result;
  for (int i = 0; i < count && statuses != MPI_STATUSES_IGNORE; ++i) {
    if (result == MPI_SUCCESS || errors[i] != MPI_SUCCESS) statuses[i].MPI_ERROR = errors[i];
  }
  return raise(*first, MPI_ERR_IN_STATUS);
}

}  // namespace hear::shim
