#include "hear/range_set.hpp"

#include <iterator>

namespace hear {

bool RangeSet::insert_anywhere(std::uint64_t begin, std::uint64_t end) {
  if (begin == end) return true;
  if (begin < prefix_end_) return false;
  if (!others_) others_ = std::make_unique<std::map<std::uint64_t, std::uint64_t>>();
  const auto after = others_->lower_bound(begin);
  const auto before = after == others_->begin() ? others_->end() : std::prev(after);
  if (after != others_->end() && after->first < end) return false;
  if (before != others_->end() && before->second > begin) return false;

  const bool joins_after = after != others_->end() && after->first == end;
  const std::uint64_t joined_end = joins_after ? after->second : end;
  if (begin == prefix_end_) {
    prefix_end_ = joined_end;
  } else if (before != others_->end() && before->second == begin) {
    before->second = joined_end;
  } else {
    others_->emplace(begin, joined_end);
  }
  if (joins_after) others_->erase(after);
  return true;
}

bool RangeSet::contains(std::uint64_t begin, std::uint64_t end) const {
  if (begin == end || end <= prefix_end_) return true;
  if (!others_) return false;
  const auto after = others_->upper_bound(begin);
  return after != others_->begin() && std::prev(after)->second >= end;
}

}  // namespace hear
