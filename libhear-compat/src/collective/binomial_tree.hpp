// A rank's place in a binomial tree.
#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "runtime/context.hpp"

namespace hear::shim {

// A position is a rank minus the root's, modulo the size, so every subtree is a run of positions.
class BinomialTree {
 public:
  struct Subtree {
    int position;
    int size;
  };

  BinomialTree(const Geometry& geometry, int root) : root_(root), ranks_(geometry.local.size) {
    const int position = (geometry.rank - root + ranks_) % ranks_;
    const int reach = position > 0 ? position & -position
                                   : static_cast<int>(std::bit_ceil(static_cast<unsigned>(ranks_)));
    own = {position, std::min(reach, ranks_ - position)};
    for (int distance = 1; distance < own.size; distance *= 2)
      children.push_back({position + distance, std::min(distance, own.size - distance)});
  }

  bool is_root() const { return own.position == 0; }
  int rank_at(int position) const { return (position + root_) % ranks_; }
  int parent() const { return rank_at(own.position & (own.position - 1)); }

  Subtree own{};
  std::vector<Subtree> children;  // by position

 private:
  int root_;
  int ranks_;
};

}  // namespace hear::shim
