// Bounds the memory, and the number of library requests, that transfers of bodies take at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <mutex>
#include <optional>

#include "runtime/engine.hpp"

namespace hear::shim {

// Chunks of one message that are in flight, on either side.
inline constexpr std::size_t kChunkWindow = 4;

class Budget {
 public:
  // A transfer's part of a budget, from when it is granted until it is destroyed.
  class Share {
   public:
    Share(Budget& budget, std::size_t bytes)
        : budget_(budget), bytes_(std::max(bytes, kSmallestShareBytes)) {}
    ~Share();
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;

    // Takes the share if the budget has room now.
    bool try_to_take();
    // Takes the share once all earlier requests have been granted, and then sets `granted`.
    void take(Event& granted);
    // Stops waiting. False if it has been granted already.
    bool withdraw();

   private:
    bool take_if_room();

    Budget& budget_;
    std::size_t bytes_;
    bool is_taken_ = false;
    Event* granted_ = nullptr;
    std::optional<std::list<Share*>::iterator> place_;  // among the waiting
  };

 private:
  static constexpr std::size_t kBytes = std::size_t{8} << 20;
  static constexpr std::size_t kSmallestShareBytes = kBytes / 128;

  std::mutex mutex_;
  std::size_t taken_bytes_ = 0;
  std::list<Share*> waiting_;
};

}  // namespace hear::shim
