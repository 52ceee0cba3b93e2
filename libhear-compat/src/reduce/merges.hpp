// The order in which a sealed reduction combines the ranks' values. It is that of recursive
// doubling, so a reduce, an allreduce and each of their forms give the same bits.
#pragma once

#include <bit>

namespace hear::shim {

// The total of ranks `first` to `middle` is combined with that of `middle` to `end`, if any.
struct Merge {
  int first;
  int middle;
  int end;
};

inline int merge_levels(int ranks) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(ranks)));
}

// The merge that takes in `rank`. Level 0 pairs off the first ranks until a power of two is left.
inline Merge merge_at(int level, int rank, int ranks) {
  const int pairs = ranks - static_cast<int>(std::bit_floor(static_cast<unsigned>(ranks)));
  const auto first_rank_of = [&](int leaf) { return leaf < pairs ? 2 * leaf : leaf + pairs; };
  const int leaf = rank < 2 * pairs ? rank / 2 : rank - pairs;
  if (level == 0) return {first_rank_of(leaf), first_rank_of(leaf) + 1, first_rank_of(leaf + 1)};
  const int first = leaf >> level << level;
  const int half = 1 << (level - 1);
  return {first_rank_of(first), first_rank_of(first + half), first_rank_of(first + 2 * half)};
}

}  // namespace hear::shim
