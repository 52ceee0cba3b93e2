// MPI_Finalize, and the attributes of MPI_COMM_SELF, whose callbacks it runs.
//
// MPICH turns its locks off before it runs them. A callback that communicates would then race with
// the shim's threads. So the shim runs the callbacks first, and then stops its threads.
#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "base/failure.hpp"
#include "runtime/finalize.hpp"
#include "runtime/progress.hpp"
#include "runtime/record_hooks.hpp"
#include "runtime/sessions.hpp"
#include "runtime/tasks.hpp"

namespace hear::shim {
namespace {

#if defined(OPEN_MPI)
constexpr bool kLibraryLocksInFinalize = true;
#else
constexpr bool kLibraryLocksInFinalize = false;
#endif

std::atomic<bool> finalize_was_called = false;

struct SelfAttributes {
  std::mutex mutex;
  std::vector<int> keys;  // in the order of setting
};

SelfAttributes& self_attributes() {
  static SelfAttributes& kAttributes = *new SelfAttributes;
  return kAttributes;
}

// Takes what the library returned for the call that set the attribute.
int attribute_set(int result, MPI_Comm comm, int key) {
  if (result != MPI_SUCCESS || comm != MPI_COMM_SELF) return result;
  const std::lock_guard lock(self_attributes().mutex);
  std::vector<int>& keys = self_attributes().keys;
  if (std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
  return result;
}

int delete_attribute(MPI_Comm comm, int key) {
  const int result = HEAR_REAL(Comm_delete_attr)(comm, key);
  if (result != MPI_SUCCESS || comm != MPI_COMM_SELF) return result;
  const std::lock_guard lock(self_attributes().mutex);
  std::erase(self_attributes().keys, key);
  return result;
}

std::optional<int> last_self_key() {
  const std::lock_guard lock(self_attributes().mutex);
  const std::vector<int>& keys = self_attributes().keys;
  return keys.empty() ? std::nullopt : std::optional(keys.back());
}

// In reverse order, as MPI_Finalize would. A callback may delete other attributes.
void delete_self_attributes() {
  while (const std::optional<int> key = last_self_key()) {
    // The attribute would stay, and the library would run its callback a second time.
    if (delete_attribute(MPI_COMM_SELF, *key) != MPI_SUCCESS)
      abort_job("MPI_Finalize", "the delete callback of an attribute of MPI_COMM_SELF failed");
  }
}

}  // namespace

void prepare_library_finalize() {
  if (kLibraryLocksInFinalize || !finalize_was_called || !only_world_is_open()) return;
  delete_self_attributes();
  stop_helpers();
  dismiss_watchdog();
}

}  // namespace hear::shim

using namespace hear::shim;

HEAR_WRAP(MPI_Comm_set_attr, MPI_Comm comm, int key, void* value) {
  return attribute_set(HEAR_REAL(Comm_set_attr)(comm, key, value), comm, key);
}

HEAR_WRAP(MPI_Attr_put, MPI_Comm comm, int key, void* value) {
  return attribute_set(HEAR_REAL(Comm_set_attr)(comm, key, value), comm, key);
}

#if !defined(OPEN_MPI)
// MPICH's Fortran bindings call this in place of the two above.
// NOLINTNEXTLINE(readability-identifier-naming): the name is MPICH's.
extern "C" [[gnu::visibility("default")]] int MPII_Comm_set_attr(MPI_Comm comm, int key,
                                                                 void* value, int value_kind) {
  static auto* const kReal =
      reinterpret_cast<decltype(&MPII_Comm_set_attr)>(dlsym(RTLD_NEXT, "MPII_Comm_set_attr"));
  if (kReal == nullptr) end_process("the MPI library has no MPII_Comm_set_attr; rebuild the shim");
  return attribute_set(kReal(comm, key, value, value_kind), comm, key);
}
#endif

HEAR_WRAP(MPI_Comm_delete_attr, MPI_Comm comm, int key) {
  return delete_attribute(comm, key);
}

HEAR_WRAP(MPI_Attr_delete, MPI_Comm comm, int key) {
  return delete_attribute(comm, key);
}

HEAR_WRAP(MPI_Finalize, void) {
  record::if_on([] { guarded("MPI_Finalize", MPI_COMM_WORLD, record::finish); });
  finalize_was_called = true;
  prepare_library_finalize();
  return HEAR_REAL(Finalize)();
}
