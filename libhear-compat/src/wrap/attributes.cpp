#include "wrap/attributes.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <vector>

#include "base/failure.hpp"

namespace hear::shim::wrap {
namespace {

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

int attribute_deleted(int result, MPI_Comm comm, int key) {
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

}  // namespace

int comm_set_attr(const Invocation& call, MPI_Comm comm, int key, void*) {
  return attribute_set(call.forward(), comm, key);
}

int comm_delete_attr(const Invocation& call, MPI_Comm comm, int key) {
  return attribute_deleted(call.forward(), comm, key);
}

// A callback may delete other attributes.
void delete_self_attributes() {
  while (const std::optional<int> key = last_self_key()) {
    const int result = HEAR_REAL(Comm_delete_attr)(MPI_COMM_SELF, *key);
    // The attribute would stay, and the library would run its callback a second time.
    if (attribute_deleted(result, MPI_COMM_SELF, *key) != MPI_SUCCESS)
      abort_job("MPI_Finalize", "the delete callback of an attribute of MPI_COMM_SELF failed");
  }
}

#if !defined(OPEN_MPI)
// MPICH's Fortran bindings call this in place of MPI_Comm_set_attr.
// NOLINTNEXTLINE(readability-identifier-naming): the name is MPICH's.
extern "C" [[gnu::visibility("default")]] int MPII_Comm_set_attr(MPI_Comm comm, int key,
                                                                 void* value, int value_kind) {
  static auto* const kReal =
      reinterpret_cast<decltype(&MPII_Comm_set_attr)>(dlsym(RTLD_NEXT, "MPII_Comm_set_attr"));
  if (kReal == nullptr) end_process("the MPI library has no MPII_Comm_set_attr; rebuild the shim");
  return attribute_set(kReal(comm, key, value, value_kind), comm, key);
}
#endif

}  // namespace hear::shim::wrap
