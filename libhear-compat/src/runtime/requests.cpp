#include "runtime/requests.hpp"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <utility>
#include <vector>

namespace hear::shim {
namespace {

// Requests by handle, with open addressing. Entries are only added, so readers need no lock.
class HandleTable {
 public:
  explicit HandleTable(std::size_t slots) : slots_(slots), shift_(65 - std::bit_width(slots)) {}

  std::size_t slots() const { return slots_.size(); }

  ShimRequest* find(MPI_Request handle) const {
    for (std::size_t slot = first_slot(handle);; slot = (slot + 1) & (slots() - 1)) {
      ShimRequest* request = slots_[slot].load(std::memory_order_acquire);
      if (request == nullptr || request->handle == handle) return request;
    }
  }

  void add(ShimRequest& request) {
    std::size_t slot = first_slot(request.handle);
    while (slots_[slot].load(std::memory_order_relaxed) != nullptr)
      slot = (slot + 1) & (slots() - 1);
    slots_[slot].store(&request, std::memory_order_release);
  }

 private:
  std::size_t first_slot(MPI_Request handle) const {
    constexpr std::uint64_t kGoldenRatio = 0x9E37'79B9'7F4A'7C15;
    return std::hash<MPI_Request>{}(handle)*kGoldenRatio >> shift_;
  }

  std::vector<std::atomic<ShimRequest*>> slots_;
  std::size_t shift_;
};

// A generalized request that is never completed.
MPI_Request new_handle() {
  MPI_Request handle = MPI_REQUEST_NULL;
  check(PMPI_Grequest_start([](void*, MPI_Status*) { return MPI_SUCCESS; },
                            [](void*) { return MPI_SUCCESS; },
                            [](void*, int) { return MPI_SUCCESS; }, nullptr, &handle));
#if defined(OPEN_MPI)
  // Open MPI 5's Fortran bindings take the request of MPI_Ialltoallv and its kin for one of the
  // library's collectives, which is larger, and write to its end. The library has just taken this
  // one from malloc, and nothing else points to it yet.
  constexpr std::size_t kBytesOfLargestRequest = 384;
  const std::size_t bytes = std::max(malloc_usable_size(handle), kBytesOfLargestRequest);
  void* enlarged = std::realloc(handle, bytes);
  if (enlarged == nullptr) throw std::bad_alloc();
  handle = static_cast<MPI_Request>(enlarged);
#endif
  return handle;
}

class RequestPool {
 public:
  ShimRequest* find(MPI_Request handle) const {
    const HandleTable* table = table_.load(std::memory_order_acquire);
    return table != nullptr ? table->find(handle) : nullptr;
  }

  ShimRequest& take() {
    std::unique_lock lock(mutex_);
    if (!idle_.empty()) {
      ShimRequest& request = *idle_.back();
      idle_.pop_back();
      return request;
    }
    lock.unlock();
    MPI_Request handle = new_handle();
    lock.lock();
    return add(handle);
  }

  void give_back(ShimRequest& request) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(&request);
  }

  // Call it only while no other thread is in an MPI call.
  void clear() {
    table_ = nullptr;
    for (ShimRequest& request : all_) {
      PMPI_Grequest_complete(request.handle);
      HEAR_REAL(Request_free)(&request.handle);
    }
    idle_.clear();
    all_.clear();
    tables_.clear();
  }

 private:
  ShimRequest& add(MPI_Request handle) {
    constexpr std::size_t kFewestSlots = 256;
    if (tables_.empty() || 2 * (all_.size() + 1) > tables_.back().slots()) {
      tables_.emplace_back(tables_.empty() ? kFewestSlots : 4 * tables_.back().slots());
      for (ShimRequest& request : all_) tables_.back().add(request);
      table_.store(&tables_.back(), std::memory_order_release);
    }
    ShimRequest& request = all_.emplace_back();
    request.handle = handle;
    tables_.back().add(request);
    return request;
  }

  std::mutex mutex_;
  std::deque<ShimRequest> all_;
  std::vector<ShimRequest*> idle_;
  std::deque<HandleTable> tables_;  // old tables are kept, as a reader may still use one
  std::atomic<const HandleTable*> table_ = nullptr;
};

RequestPool& pool() {
  static RequestPool& kPool = *new RequestPool;
  return kPool;
}

class PersistentFunction final : public Persistent {
 public:
  explicit PersistentFunction(std::function<OperationPtr()> function)
      : function_(std::move(function)) {}
  OperationPtr start() override { return function_(); }

 private:
  std::function<OperationPtr()> function_;
};

ShimRequest& new_request(std::shared_ptr<const ErrorTarget> errors) {
  ShimRequest& request = pool().take();
  request.is_in_use = true;
  request.errors = std::move(errors);
  request.recorded = {};
  return request;
}

}  // namespace

MPI_Request make_request(std::shared_ptr<const ErrorTarget> errors, OperationPtr operation) {
  ShimRequest& request = new_request(std::move(errors));
  request.operation = std::move(operation);
  record::if_on([&] { request.recorded = record::take_started(); });
  return request.handle;
}

MPI_Request make_persistent(std::shared_ptr<const ErrorTarget> errors,
                            std::shared_ptr<Persistent> persistent) {
  ShimRequest& request = new_request(std::move(errors));
  request.persistent = std::move(persistent);
  return request.handle;
}

MPI_Request make_persistent(std::shared_ptr<const ErrorTarget> errors,
                            std::function<OperationPtr()> start) {
  return make_persistent(std::move(errors), std::make_shared<PersistentFunction>(std::move(start)));
}

ShimRequest* find_request(MPI_Request handle) {
  return pool().find(handle);
}

void free_request(ShimRequest& request) {
  request.is_in_use = false;
  request.operation.reset();
  request.persistent.reset();
  request.errors.reset();
  pool().give_back(request);
}

void free_request_handles() {
  pool().clear();
}

}  // namespace hear::shim
