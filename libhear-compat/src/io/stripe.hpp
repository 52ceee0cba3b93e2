// A stretch of a file in memory, in which an aggregator puts the ranks' small runs together.
#pragma once

#include <span>

#include "base/buffer.hpp"
#include "io/descriptor.hpp"
#include "io/region.hpp"

namespace hear::shim {

inline constexpr std::size_t kStripeBytes = std::size_t{1} << 20;
// Runs that are closer than this on average cost more in system calls than in messages.
inline constexpr std::size_t kFineSpacingBytes = std::size_t{32} << 10;

// Runs have offsets in the file, and must ascend inside the stripe. Functions that return an int
// return MPI_SUCCESS or an error class.
class Stripe {
 public:
  explicit Stripe(Descriptor& file) : file_(file) {}

  // Starts afresh, on the kStripeBytes from this offset.
  void move_to(MPI_Offset begin);

  void put(std::span<const Runs> list, const std::byte* packed);
  // Writes what was put. With `may_rewrite_gaps`, many gaps are read and written back.
  int store(bool may_rewrite_gaps);

  // The first call reads the stripe.
  int get(std::span<const Runs> list, std::byte* packed);

 private:
  // From `from` on, the first byte that was put, or was not; `end_` if there is none.
  std::size_t find(std::size_t from, bool was_put) const;
  bool has_many_gaps() const;
  int fill_gaps();
  int write(std::size_t from, std::size_t to) const;

  Descriptor& file_;
  MPI_Offset begin_ = 0;
  Buffer data_{kStripeBytes};
  Buffer marks_{kStripeBytes};  // before `end_`, all ones for each byte that was put, and else zero
  std::size_t end_ = 0;         // after the last byte that was put
  bool is_loaded_ = false;
};

}  // namespace hear::shim
