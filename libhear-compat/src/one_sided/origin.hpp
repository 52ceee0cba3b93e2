// The origin's side of a window: what this rank sends to one other rank in one access epoch.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "one_sided/access.hpp"

namespace hear::shim::one_sided {

// Threads may share an Origin. It must not be destroyed before `wait` has returned.
class Origin {
 public:
  Origin(std::shared_ptr<Context> context, int target_rank)
      : context_(std::move(context)), rank_(target_rank) {}

  // With `has_request`, returns what ends when the access is complete at the origin. If much is
  // outstanding it first waits for the target, which bounds the memory on both sides.
  OperationPtr start(const Access& access, bool has_request);

  // Sends a request that synchronises, whose answer `wait` waits for. A flush is left out if
  // nothing needs one.
  void ask(Kind kind);
  // Waits until all that has been started or asked so far is complete at the origin.
  void wait();
  // Returns the first error of the accesses that have ended since the last call.
  int take_error();

 private:
  struct Pending {
    OperationPtr operation;
    std::size_t reply_bytes = 0;  // fewer mean that the access was out of range
    std::unique_ptr<int> answer;  // of a request that synchronises
  };

  void send_request(Request& request, const Access& access);
  void retire_ended();

  const std::shared_ptr<Context> context_;
  const int rank_;
  std::atomic<std::uint32_t> requests_ = 0;
  std::atomic<std::size_t> unflushed_bytes_ = 0;  // the memory that its accesses may be holding

  std::mutex mutex_;
  std::list<Pending> pending_;
  std::uint64_t retired_ = 0;
  bool needs_flush_ = false;  // a put or an accumulate has been sent since the last `ask`
  int error_ = MPI_SUCCESS;
};

}  // namespace hear::shim::one_sided
