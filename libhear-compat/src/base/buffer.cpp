#include "base/buffer.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <new>

#include "base/options.hpp"
#include "hear/types.hpp"

namespace hear::shim {
namespace {

constexpr std::size_t kPageBytes = 4096;
constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;

struct Pool {
  std::mutex mutex;
  std::multimap<std::size_t, std::byte*> idle;  // by capacity
};

Pool& pool() {
  static Pool& kPool = *new Pool;
  return kPool;
}

}  // namespace

void Buffer::lease(std::size_t bytes) {
  {
    const std::lock_guard lock(pool().mutex);
    if (const auto found = pool().idle.lower_bound(bytes); found != pool().idle.end()) {
      capacity_ = found->first;
      data_ = found->second;
      pool().idle.erase(found);
      return;
    }
  }
  // A huge page spares the TLB, and the kernel's pinning when it copies between processes.
  const std::size_t page = bytes >= kHugePageBytes / 2 ? kHugePageBytes : kPageBytes;
  data_ = static_cast<std::byte*>(std::aligned_alloc(page, round_up(bytes, page)));
  if (data_ == nullptr) throw std::bad_alloc();
  capacity_ = round_up(bytes, page);
  if (page == kHugePageBytes) madvise(data_, capacity_, MADV_HUGEPAGE);
}

void Buffer::give_back() {
  const std::lock_guard lock(pool().mutex);
  auto& idle = pool().idle;
  // Inserting it first among its size makes the next lease take it while it is still in the cache.
  idle.emplace_hint(idle.lower_bound(capacity_), capacity_, data_);
  // A block in flight holds up to three buffers, and a sealed exchange a few more.
  if (idle.size() > 3 * options().blocks_in_flight + 8) {
    std::free(idle.begin()->second);
    idle.erase(idle.begin());
  }
}

}  // namespace hear::shim
