// Loaded behind the shim, it shows a test each message of a Sendrecv, and lets it alter one.
// It can also feign a full /dev/shm.
#include "tap.hpp"

#include <dlfcn.h>
#include <mpi.h>
#include <sys/types.h>

#include <atomic>
#include <cerrno>

namespace {

std::atomic<Tap*> installed = nullptr;

}  // namespace

extern "C" void tap_install(Tap* tap) {
  installed = tap;
}

extern "C" int PMPI_Sendrecv(const void* in, int count, MPI_Datatype type, int to, int tag,
                             void* out, int room, MPI_Datatype out_type, int from, int out_tag,
                             MPI_Comm comm, MPI_Status* status) {
  static auto* const kReal = reinterpret_cast<decltype(&PMPI_Sendrecv)>(dlsym(RTLD_NEXT, __func__));
  Tap* tap = type == MPI_BYTE ? installed.load() : nullptr;
  if (tap != nullptr && to != MPI_PROC_NULL) {
    count = static_cast<int>(
        tap->sending(to, {static_cast<const char*>(in), static_cast<std::size_t>(count)}));
  }
  const int error =
      kReal(in, count, type, to, tag, out, room, out_type, from, out_tag, comm, status);
  if (tap != nullptr && from != MPI_PROC_NULL)
    tap->received(from, {static_cast<char*>(out), static_cast<std::size_t>(room)});
  return error;
}

extern "C" int posix_fallocate(int file, off_t offset, off_t bytes) {
  static auto* const kReal =
      reinterpret_cast<int (*)(int, off_t, off_t)>(dlsym(RTLD_NEXT, __func__));
  const Tap* tap = installed;
  return tap != nullptr && tap->shared_memory_is_full ? ENOSPC : kReal(file, offset, bytes);
}
