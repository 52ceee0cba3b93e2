// The messages of one range of a sealed round.
//
// A rank's own message is a sealed message of its lanes. A merged message starts with the number of
// the rank that sealed it, in kMergerBytes bytes. A sealed message of the combined lanes of
// consecutive ranks follows.
#pragma once

#include <span>

#include "hear/api/reduction.hpp"

namespace hear::api {

class SealedRange {
 public:
  SealedRange(Communicator& communicator, Call& call, const Round& round, Slice slice);

  void seal_own(In lanes, Out out) const;
  // Opens the parts, combines them and seals the result for their whole run.
  void merge(std::span<const Part> parts, Out out) const;
  // Opens the part, and writes what the round yields for its ranks.
  void conclude(const Part& part, const std::byte* carry, Out result) const;

 private:
  // Opens the parts, and calls use(their combined lanes).
  void reduce(std::span<const Part> parts, const auto& use) const;
  bool is_merged(const Part& part) const;
  // Refuses a part of the wrong size.
  std::size_t messages_in(const Part& part) const;
  Envelope own_envelope(std::uint32_t rank) const;
  Envelope merged_envelope(std::uint32_t merger, Contributors ranks) const;
  void open(const Part& part, std::size_t index, std::byte* lanes) const;

  Communicator& communicator_;
  Call& call_;
  const Round& round_;
  Slice slice_;
  std::size_t message_bytes_;
};

}  // namespace hear::api
