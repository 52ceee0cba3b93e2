#include "runtime/completion.hpp"

#include <algorithm>
#include <string>
#include <utility>

namespace hear::shim {
namespace {

MPI_Status* status_at(MPI_Status* statuses, int index) {
  return statuses != MPI_STATUSES_IGNORE ? statuses + index : MPI_STATUS_IGNORE;
}

bool has_ended(const ShimRequest& request) {
  return request.is_active() && request.operation->ended.is_set();
}

int raise(const char* call, const std::shared_ptr<const ErrorTarget>& target,
          const Refusal& refusal) {
  return target ? target->raise(call, refusal)
                : hand_to_error_handler(call, MPI_COMM_NULL, refusal);
}

// Returns the request's error, and sets `failed` to its owner if there is one.
int conclude(ShimRequest& request, MPI_Request& handle, MPI_Status* status, Completes completes,
             std::shared_ptr<const ErrorTarget>& failed) {
  if (!request.is_in_use) return MPI_ERR_REQUEST;
  if (!request.is_active()) {
    Outcome{}.write_to(status);
    if (status != MPI_STATUS_IGNORE) status->MPI_ERROR = MPI_SUCCESS;
    return MPI_SUCCESS;
  }
  const Outcome outcome = request.operation->outcome;
  outcome.write_to(status);
  record::if_on([&] {
    record::note_outcome(request.recorded, outcome);
    record::note_complete(std::exchange(request.recorded, {}));
  });
  if (outcome.error != MPI_SUCCESS && !failed) failed = request.errors;
  if (completes == Completes::yes && request.persistent) {
    request.operation.reset();
  } else if (completes == Completes::yes) {
    free_request(request);
    handle = MPI_REQUEST_NULL;
  }
  return outcome.error;
}

}  // namespace

int report_one(const char* call, ShimRequest& request, MPI_Request& handle, MPI_Status* status,
               Completes completes) {
  std::shared_ptr<const ErrorTarget> failed;
  const int error = conclude(request, handle, status, completes, failed);
  return error == MPI_SUCCESS ? error : raise(call, failed, Refusal(error));
}

RequestList::RequestList(const char* call, int count, const MPI_Request* handles,
                         Completes completes)
    : call_(call),
      count_(count),
      handles_(const_cast<MPI_Request*>(handles)),
      completes_(completes) {
  for (int index = 0; index < count; ++index) {
    ShimRequest* request =
        handles[index] != MPI_REQUEST_NULL ? find_request(handles[index]) : nullptr;
    if (request != nullptr) {
      if (own_.empty()) own_.reserve(count - index);
      own_.push_back({index, request});
    } else {
      library_indices_.push_back(index);
      library_handles_.push_back(handles[index]);
    }
  }
  library_statuses_.resize(library_handles_.size());
}

bool RequestList::any_may_have_ended() {
  const std::uint64_t events = events_so_far();
  return std::exchange(events_seen_, events) != events;
}

bool RequestList::is_any_active() const {
  return std::ranges::any_of(own_, [](const Own& own) { return own.request->is_active(); });
}

void RequestList::return_library_handles() {
  for (std::size_t i = 0; i < library_handles_.size() && completes_ == Completes::yes; ++i)
    handles_[library_indices_[i]] = library_handles_[i];
}

void RequestList::report(const Own& own, MPI_Status* status) {
  const int error = conclude(*own.request, handles_[own.index], status, completes_, first_failed_);
  if (error != MPI_SUCCESS) failures_.emplace_back(status, error);
  if (status != MPI_STATUS_IGNORE) status->MPI_ERROR = error;
}

// If one of the library's requests has failed too, the library has already raised the error and
// filled in the statuses.
void RequestList::raise_failures(int count, MPI_Status* statuses) {
  if (failures_.empty() || result != MPI_SUCCESS) return;
  if (statuses != MPI_STATUSES_IGNORE) {
    for (int i = 0; i < count; ++i) statuses[i].MPI_ERROR = MPI_SUCCESS;
    for (const auto& [status, error] : failures_) status->MPI_ERROR = error;
  }
  Refusal refusal(MPI_ERR_IN_STATUS);
  refusal.cause = failures_.front().second;
  result = raise(call_, first_failed_, refusal);
}

bool RequestList::test_all(TestAll library, MPI_Status* statuses) {
  for (; own_ended_ < own_.size(); ++own_ended_) {
    const ShimRequest& request = *own_[own_ended_].request;
    if (request.is_active() && !has_ended(request)) return false;
  }
  if (!library_handles_.empty()) {
    int done = 0;
    result = library(static_cast<int>(library_handles_.size()), library_handles_.data(), &done,
                     library_statuses_.data());
    if (result == MPI_SUCCESS && done == 0) return false;
    return_library_handles();
    for (std::size_t i = 0; i < library_indices_.size() && statuses != MPI_STATUSES_IGNORE; ++i)
      statuses[library_indices_[i]] = library_statuses_[i];
  }
  for (const Own& own : own_) report(own, status_at(statuses, own.index));
  raise_failures(count_, statuses);
  return true;
}

bool RequestList::test_any(TestAny library, int& index, MPI_Status* status) {
  if (any_may_have_ended()) {
    const auto ended =
        std::ranges::find_if(own_, [](const Own& own) { return has_ended(*own.request); });
    if (ended != own_.end()) {
      index = ended->index;
      result = report_one(call_, *ended->request, handles_[index], status, completes_);
      return true;
    }
  }
  int done = 1;
  index = MPI_UNDEFINED;
  if (!library_handles_.empty()) {
    result = library(static_cast<int>(library_handles_.size()), library_handles_.data(), &index,
                     &done, status);
  }
  if (result != MPI_SUCCESS || index != MPI_UNDEFINED) {
    return_library_handles();
    if (index >= 0 && index < std::ssize(library_indices_)) index = library_indices_[index];
    return true;
  }
  if (done == 0 || is_any_active()) return false;
  Outcome{}.write_to(status);
  return true;
}

bool RequestList::test_some(TestSome library, int& count, int* indices, MPI_Status* statuses) {
  int of_library = MPI_UNDEFINED;
  if (!library_handles_.empty()) {
    result = library(static_cast<int>(library_handles_.size()), library_handles_.data(),
                     &of_library, indices, statuses);
  }
  count = of_library != MPI_UNDEFINED ? of_library : 0;
  if (count > 0) return_library_handles();
  for (int i = 0; i < count; ++i) indices[i] = library_indices_[indices[i]];
  if (any_may_have_ended()) {
    for (const Own& own : own_) {
      if (!has_ended(*own.request)) continue;
      indices[count] = own.index;
      report(own, status_at(statuses, count++));
    }
  }
  raise_failures(count, statuses);
  if (count == 0 && of_library == MPI_UNDEFINED && !is_any_active()) count = MPI_UNDEFINED;
  return count != 0 || result != MPI_SUCCESS;
}

}  // namespace hear::shim
