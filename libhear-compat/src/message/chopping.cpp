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

class Crew {
 public:
  void run(std::size_t count, const std::function<void(std::size_t)>& work) {
    std::unique_lock lock(mutex_);
    for (; workers_ + 1 < std::min(count, options().threads); ++workers_) {
      start_thread([this] { serve(); }).detach();
    }
    work_ = &work;
    next_ = 0;
    count_ = unfinished_ = count;
    offered_.notify_all();
    take_part(lock);
    finished_.wait(lock, [&] { return unfinished_ == 0; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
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

void chop(Head& head) {
  const Options& chosen = options();
  const std::uint64_t chunks =
      chosen.chunks > 0 ? chosen.chunks : ceil_div(head.bytes, chosen.chunk_bytes * chosen.threads);
  head.chunk_bytes = std::clamp(ceil_div(head.bytes, chunks), kLeastChunkBytes, kMostChunkBytes);
  head.segments = std::clamp<std::size_t>(head.chunk_bytes / kLeastSegmentBytes, 1, chosen.threads);
}

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  if (count == 1) return work(0);
  static Crew& kCrew = *new Crew;
  kCrew.run(count, work);
}

}  // namespace hear::shim
