#include "runtime/registry.hpp"

#include <unordered_map>
#include <utility>
#include <vector>

#include "base/failure.hpp"

namespace hear::shim {
namespace {

struct Registry {
  std::mutex mutex;
  std::unordered_map<MPI_Comm, std::shared_ptr<Context>> contexts;
  std::atomic<std::uint64_t> removals = 0;
};

Registry& registry() {
  static Registry& kRegistry = *new Registry;
  return kRegistry;
}

}  // namespace

std::shared_ptr<Context> find_context(MPI_Comm comm) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().contexts.find(comm);
  return found != registry().contexts.end() ? found->second : nullptr;
}

// A thread tends to use one communicator again and again, and then takes no lock.
const std::shared_ptr<Context>* cached_context(MPI_Comm comm) {
  struct Last {
    MPI_Comm comm;
    const std::shared_ptr<Context>* context;
    std::uint64_t removals;
  };
  [[gnu::tls_model("initial-exec")]] thread_local Last last{};
  const std::uint64_t removals = registry().removals.load(std::memory_order_acquire);
  if (last.context != nullptr && last.comm == comm && last.removals == removals)
    return last.context;
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().contexts.find(comm);
  last = {comm, found != registry().contexts.end() ? &found->second : nullptr, removals};
  return last.context;
}

void remember(MPI_Comm comm, std::shared_ptr<Context> context) {
  const std::lock_guard lock(registry().mutex);
  registry().contexts[comm].swap(context);  // the old context is released after the lock
}

void forget(MPI_Comm comm, const Context* context) {
  std::shared_ptr<Context> removed;  // released after the lock
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().contexts.find(comm);
  if (found == registry().contexts.end() || found->second.get() != context) return;
  removed = std::move(found->second);
  registry().contexts.erase(found);
  ++registry().removals;
}

void forget_all(const Session& session) {
  std::vector<std::shared_ptr<Context>> contexts;  // released after the lock
  const std::lock_guard lock(registry().mutex);
  std::erase_if(registry().contexts, [&](const auto& entry) {
    if (entry.second->session.get() != &session) return false;
    contexts.push_back(entry.second);
    return true;
  });
  ++registry().removals;
}

void on_release(MPI_Comm comm, MPI_Comm_delete_attr_function* callback, void* value) {
  int key = MPI_KEYVAL_INVALID;
  check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callback, &key, nullptr));
  check(HEAR_REAL(Comm_set_attr)(comm, key, value));
  check(PMPI_Comm_free_keyval(&key));
}

}  // namespace hear::shim
