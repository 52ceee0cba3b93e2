#include "message/chopping.hpp"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <utility>

#include "base/options.hpp"
#include "base/threads.hpp"
#include "hear/types.hpp"

namespace hear::shim {
namespace {

constexpr std::size_t kLeastChunkBytes = 4096;
// Below this, waking a thread costs more than it saves.
constexpr std::size_t kLeastSegmentBytes = 16384;

class Workers {
 public:
  bool try_to_run(std::size_t count, const std::function<void(std::size_t)>& work) {
    std::unique_lock lock(mutex_);
    if (work_ != nullptr) return false;
    for (; workers_ + 1 < std::min(count, options().threads); ++workers_) {
      start_thread([this] { serve(); }).detach();
    }
    work_ = &work;
    next_ = 0;
    count_ = unfinished_ = count;
    offered_.notify_all();
    take_part(lock);
    finished_.wait(lock, [&] { return unfinished_ == 0; });
    work_ = nullptr;
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return true;
  }

 private:
  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      offered_.wait(lock, [&] { return next_ < count_; });
      take_part(lock);
    }
  }

  void take_part(std::unique_lock<std::mutex>& lock) {
    while (next_ < count_) {
      const std::size_t index = next_++;
      std::exception_ptr failure;
      lock.unlock();
      try {
        (*work_)(index);
      } catch (const std::exception&) {
        failure = std::current_exception();
      }
      lock.lock();
      if (failure) failure_ = failure;
      if (--unfinished_ == 0) finished_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable offered_;
  std::condition_variable finished_;
  const std::function<void(std::size_t)>* work_ = nullptr;
  std::size_t workers_ = 0;
  std::size_t next_ = 0;
  std::size_t count_ = 0;
  std::size_t unfinished_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

Body chop(std::uint64_t bytes) {
  const Options& chosen = options();
  const std::uint64_t chunks = std::max<std::uint64_t>(
      chosen.chunks > 0 ? chosen.chunks : ceil_div(bytes, chosen.chunk_bytes * chosen.threads), 1);
  const std::uint64_t chunk_bytes =
      std::clamp(ceil_div(bytes, chunks), kLeastChunkBytes, kMostChunkBytes);
  return {.chunk_bytes = chunk_bytes,
          .segments = static_cast<std::uint32_t>(
              std::clamp<std::size_t>(chunk_bytes / kLeastSegmentBytes, 1, chosen.threads))};
}

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  static Workers& kWorkers = *new Workers;
  if (count > 1 && kWorkers.try_to_run(count, work)) return;
  for (std::size_t index = 0; index < count; ++index) work(index);
}

}  // namespace hear::shim
