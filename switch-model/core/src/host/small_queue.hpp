#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace hear::sim {

// First in, first out. Unlike std::deque it takes little more memory than its items, which matters
// where each of a million hosts has several.
template <typename T>
class SmallQueue {
 public:
  bool empty() const { return items_.empty(); }
  const T& front() const { return items_[first_]; }
  const T& back() const { return items_.back(); }
  void push(T item) { items_.push_back(std::move(item)); }

  // Erases only once half of the items are gone, so that each item moves once on average.
  void pop() {
    if (2 * ++first_ < items_.size()) return;
    items_.erase(items_.begin(),
                 items_.begin() + static_cast<std::ptrdiff_t>(std::exchange(first_, 0)));
    items_.shrink_to_fit();
  }

 private:
  std::vector<T> items_;
  std::size_t first_ = 0;
};

}  // namespace hear::sim
