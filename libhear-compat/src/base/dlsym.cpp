// The shim interposes dlsym, to learn of libraries that the program has loaded since it started.
// Apart from its constructors, no function of such a library can be called before a dlsym.
#include <dlfcn.h>

#include <atomic>

#include "base/failure.hpp"
#include "base/interposition.hpp"
#include "base/loaded_object.hpp"

namespace hear::shim {
namespace {

// Allocators and sanitizers call dlsym before anything is ready, so until the shim has been
// initialised, only a lookup of an MPI function may do more than pass the call on.
constinit std::atomic<bool> initialised = false;

Dlsym next_dlsym() {
#if defined(__x86_64__)
  constexpr const char* kFirstVersion = "GLIBC_2.2.5";
#else
  constexpr const char* kFirstVersion = "GLIBC_2.17";
#endif
  if (loader_dlsym == nullptr)
    loader_dlsym = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", kFirstVersion));
  return loader_dlsym;
}

[[gnu::constructor]] void initialise() {
  next_dlsym();
  guard_loaded_objects();
  initialised = true;
}

// The shim is not loaded into a namespace that dlmopen made, and cannot see the objects there.
void refuse_mpi_in_other_namespace(void* handle, const char* name) {
  Lmid_t space = LM_ID_BASE;
  if (dlinfo(handle, RTLD_DI_LMID, &space) != 0 || space == LM_ID_BASE) return;
  if (is_mpi_name(name) || next_dlsym()(handle, "PMPI_Init") != nullptr)
    abort_job(name, "the shim cannot guard an MPI library that dlmopen loaded; use dlopen");
}

// The shim's answer to a dlsym, or null if the loader's own dlsym should answer.
[[gnu::noinline]] void* own_answer(void* handle, const char* name, const void* caller) {
  const bool names_object = handle != RTLD_DEFAULT && handle != RTLD_NEXT;
  const bool seeks_mpi = (name[0] == 'M' || name[0] == 'P') && is_mpi_name(name);
  if (!seeks_mpi && !(names_object && initialised)) return nullptr;
  if (names_object) refuse_mpi_in_other_namespace(handle, name);
  guard_loaded_objects();
  return seeks_mpi && handle != RTLD_DEFAULT ? function_beneath_caller(caller, name) : nullptr;
}

}  // namespace
}  // namespace hear::shim

// The loader takes the meaning of RTLD_NEXT and RTLD_DEFAULT from the return address, so the call
// to its dlsym must be compiled to a jump.
extern "C" [[gnu::visibility("default")]] void* dlsym(void* handle, const char* name) noexcept {
  if (void* answer = hear::shim::own_answer(handle, name, __builtin_return_address(0)))
    return answer;
  return hear::shim::next_dlsym()(handle, name);
}
