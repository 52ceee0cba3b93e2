#include "collective/allgather_window.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <random>
#include <string>

#include "base/failure.hpp"
#include "hear/types.hpp"

namespace hear::shim::gather {
namespace {

constexpr std::size_t kFewestBytes = std::size_t{32} << 10;

std::string name_of(std::uint64_t number) {
  return "/hear-" + std::to_string(number);
}

// Creates a shared-memory object, and returns the number in its name, or 0 on failure. The pages
// are allocated now, because running out of them later would raise SIGBUS.
std::uint64_t create(std::size_t bytes) {
  std::random_device source;
  const std::uint64_t number = std::uniform_int_distribution<std::uint64_t>(1)(source);
  const int file = shm_open(name_of(number).c_str(), O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
  if (file < 0) return 0;
  int status = EINTR;
  while (status == EINTR) status = posix_fallocate(file, 0, static_cast<off_t>(bytes));
  close(file);
  if (status != 0) shm_unlink(name_of(number).c_str());
  return status == 0 ? number : 0;
}

std::byte* attach(std::uint64_t number, std::size_t bytes) {
  const int file = number != 0 ? shm_open(name_of(number).c_str(), O_RDWR, 0) : -1;
  if (file < 0) return nullptr;
  struct stat status{};
  const bool is_ours = fstat(file, &status) == 0 && status.st_uid == geteuid() &&
                       status.st_size == static_cast<off_t>(bytes);
  void* memory =
      is_ours ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  close(file);
  return memory != MAP_FAILED ? static_cast<std::byte*>(memory) : nullptr;
}

}  // namespace

bool Window::reserve(std::size_t bytes, const NodeSplit& split, MPI_Comm all) {
  if (bytes <= half_bytes_) return true;
  // Sizes are rounded up, so that a window is seldom made anew.
  const std::size_t step = std::max(std::bit_floor(bytes) / 4, kFewestBytes);
  bytes = round_up(bytes, step);
  if (bytes >= refused_bytes_) return false;
  release();
  // The barrier keeps the object's name short-lived. If a rank were late and the job ended
  // meanwhile, the name would stay in /dev/shm.
  check_raised(HEAR_REAL(Barrier)(all));
  std::uint64_t number = split.rank == 0 ? create(2 * bytes) : 0;
  check(HEAR_REAL(Bcast)(&number, 1, MPI_UINT64_T, 0, split.node));
  memory_ = attach(number, 2 * bytes);
  half_bytes_ = bytes;
  node_barrier(split);
  if (split.rank == 0 && number != 0) shm_unlink(name_of(number).c_str());
  int everywhere = memory_ != nullptr ? 1 : 0;
  check_raised(HEAR_REAL(Allreduce)(MPI_IN_PLACE, &everywhere, 1, MPI_INT, MPI_MIN, all));
  if (everywhere != 0 && memory_ != nullptr) return true;
  release();
  refused_bytes_ = bytes;
  return false;
}

void Window::release() {
  if (memory_ != nullptr) munmap(memory_, 2 * half_bytes_);
  memory_ = nullptr;
  half_bytes_ = 0;
}

void node_barrier(const NodeSplit& split) {
  send_held_messages();
  std::atomic_thread_fence(std::memory_order_seq_cst);
  check(HEAR_REAL(Barrier)(split.node));
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace hear::shim::gather
