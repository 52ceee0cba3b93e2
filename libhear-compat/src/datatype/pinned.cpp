#include "datatype/pinned.hpp"

#include <mutex>
#include <unordered_map>

namespace hear::shim {
namespace {

template <typename Handle>
class Pins {
 public:
  Pins(Handle null, int (*release)(Handle*)) : null_(null), release_(release) {}

  void pin(Handle handle) {
    const std::lock_guard lock(mutex_);
    ++entries_[handle].pins;
  }

  void unpin(Handle handle) {
    std::unique_lock lock(mutex_);
    if (--entries_.at(handle).pins > 0) return;
    const int frees = entries_.extract(handle).mapped().frees;
    lock.unlock();
    for (int i = 0; i < frees; ++i) {
      Handle copy = handle;
      release_(&copy);
    }
  }

  int free(Handle* handle) {
    std::unique_lock lock(mutex_);
    const auto found = handle != nullptr ? entries_.find(*handle) : entries_.end();
    if (found == entries_.end()) {
      lock.unlock();
      return release_(handle);
    }
    ++found->second.frees;
    *handle = null_;
    return MPI_SUCCESS;
  }

 private:
  struct Entry {
    int pins = 0;
    int frees = 0;
  };

  Handle null_;
  int (*release_)(Handle*);
  std::mutex mutex_;
  std::unordered_map<Handle, Entry> entries_;
};

Pins<MPI_Datatype>& types() {
  static auto& kPins = *new Pins<MPI_Datatype>(MPI_DATATYPE_NULL, HEAR_REAL(Type_free));
  return kPins;
}

Pins<MPI_Op>& ops() {
  static auto& kPins = *new Pins<MPI_Op>(MPI_OP_NULL, HEAR_REAL(Op_free));
  return kPins;
}

}  // namespace

Pinned::Pinned(MPI_Datatype type, MPI_Op op) : type_(type), op_(op) {
  types().pin(type_);
  ops().pin(op_);
}

Pinned::~Pinned() {
  types().unpin(type_);
  ops().unpin(op_);
}

int free_type_when_unpinned(MPI_Datatype* type) {
  return types().free(type);
}

int free_op_when_unpinned(MPI_Op* op) {
  return ops().free(op);
}

}  // namespace hear::shim
