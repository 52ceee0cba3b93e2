#pragma once

#include <cstdint>
#include <map>
#include <memory>

namespace hear {

// Disjoint half-open ranges. Ranges that arrive in order need no allocation.
class RangeSet {
 public:
  // False, with nothing added, if the range overlaps an earlier one.
  bool insert(std::uint64_t begin, std::uint64_t end) {
    if (begin != prefix_end_ || others_) return insert_anywhere(begin, end);
    prefix_end_ = end;
    return true;
  }
  bool contains(std::uint64_t begin, std::uint64_t end) const;

 private:
  bool insert_anywhere(std::uint64_t begin, std::uint64_t end);

  std::uint64_t prefix_end_ = 0;  // [0, prefix_end_) is in the set
  // Begin to end; no two touch. Made on first need, as even an empty map slows a short call.
  std::unique_ptr<std::map<std::uint64_t, std::uint64_t>> others_;
};

}  // namespace hear
