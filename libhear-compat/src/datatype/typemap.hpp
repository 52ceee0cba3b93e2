// Where the bytes of a datatype lie, as a tree of loops and lists that needs no library to walk.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/real.hpp"

namespace hear::shim {

// Offsets from a buffer's address: of its first byte, and past its last.
struct Bounds {
  MPI_Aint lower = 0;
  MPI_Aint upper = 0;
};

// `count` runs of `bytes` bytes each, the first at `offset` and each `stride` after the one before.
struct Runs {
  MPI_Aint offset;
  std::size_t bytes;
  std::size_t count;
  MPI_Aint stride;
};

// Copies `count` runs of `bytes` bytes, which is not zero.
void copy_strided(std::byte* to, MPI_Aint to_stride, const std::byte* from, MPI_Aint from_stride,
                  std::size_t bytes, std::size_t count);

// A typemap is immutable, and may outlive its datatype. A position is an offset into the packed
// form of any number of elements, which is their bytes in the datatype's order with nothing between
// them.
class Typemap {
 public:
  static constexpr std::size_t kRun = SIZE_MAX;
  // One item of a list: a run of bytes, or an earlier node.
  struct Entry {
    MPI_Aint displacement;
    std::size_t end;   // the packed bytes of the list, up to and including this entry
    std::size_t node;  // or kRun
  };
  // A list of entries, `count` times, `stride` bytes apart.
  struct Node {
    std::size_t first_entry;
    std::size_t entries;
    std::size_t count;
    MPI_Aint stride;
  };
  // The last node is one element. A datatype without bytes has no node.
  struct Tree {
    std::vector<Node> nodes;
    std::vector<Entry> entries;
  };

  // Refuses a tree that is not well formed, or whose offsets overflow, with MPI_ERR_TYPE.
  // `signature` has the same basic elements in the same order, each of them at offset 0.
  Typemap(Tree tree, MPI_Aint extent, MPI_Datatype basic,
          std::shared_ptr<const Typemap> signature = nullptr);

  std::size_t size() const { return size_; }
  MPI_Aint extent() const { return extent_; }
  Bounds true_bounds() const { return true_bounds_; }
  // The bounds of `count` elements. Empty if the bounds or the packed size overflow.
  std::optional<Bounds> true_bounds(std::size_t count) const;
  // The one predefined type that all of it is made of, or else MPI_DATATYPE_NULL. A pair type such
  // as MPI_SHORT_INT counts as one.
  MPI_Datatype basic_type() const { return basic_; }
  // Whether the packed form of `count` elements is the memory from `true_bounds().lower` on.
  bool is_contiguous(std::size_t count) const {
    return is_one_run_ && (count <= 1 || extent_ == static_cast<MPI_Aint>(size_));
  }

  // Copy the bytes from `position` on, between elements at `base` and `packed`.
  void pack(const std::byte* base, std::size_t position, std::span<std::byte> packed) const;
  void unpack(std::span<const std::byte> packed, std::byte* base, std::size_t position) const;

  // Calls visit(Runs) for `bytes` bytes from `position` on, in order.
  template <typename Visit>
  void for_each_run(std::size_t position, std::size_t bytes, Visit&& visit) const {
    if (bytes == 0) return;
    if (is_contiguous(2)) return visit(Runs{advance(true_bounds_.lower, position, 1), bytes, 1, 0});
    Node elements = tree_.nodes.back();
    elements.stride = extent_;
    walk(elements, 0, position, bytes, visit);
  }
  // The offset of the byte at this position. The size must not be zero.
  MPI_Aint offset_of(std::size_t position) const;
  // Whether a basic element begins before this position and ends after it. False for a typemap
  // without a signature, as one that was parsed is.
  bool cuts_basic_element(std::size_t position) const {
    return signature_ && signature_->offset_of(position) != 0;
  }

  // The bytes from which another rank of the job can `parse` this typemap.
  std::vector<std::byte> serialize() const;
  // Refuses bytes that `serialize` did not write with MPI_ERR_TYPE; see also `predefined_from`.
  // `comm` is any communicator that returns its errors.
  static std::shared_ptr<const Typemap> parse(std::span<const std::byte> bytes, MPI_Comm comm);

 private:
  // A sum on the way to an offset may overflow even though the offset does not.
  static MPI_Aint advance(MPI_Aint offset, std::size_t steps, MPI_Aint stride) {
    return static_cast<MPI_Aint>(static_cast<std::size_t>(offset) +
                                 steps * static_cast<std::size_t>(stride));
  }

  template <typename Visit>
  void walk(const Node& node, MPI_Aint origin, std::size_t position, std::size_t bytes,
            Visit& visit) const;

  Tree tree_;
  MPI_Aint extent_;
  MPI_Datatype basic_;
  std::shared_ptr<const Typemap> signature_;
  std::size_t size_ = 0;
  Bounds true_bounds_;
  bool is_one_run_ = true;
};

// The typemap of a committed datatype, which is kept until the datatype is freed. Refuses any other
// handle with MPI_ERR_TYPE. `comm` is any communicator that returns its errors.
std::shared_ptr<const Typemap> typemap_of(MPI_Datatype type, MPI_Comm comm);

template <typename Visit>
void Typemap::walk(const Node& node, MPI_Aint origin, std::size_t position, std::size_t bytes,
                   Visit& visit) const {
  const Entry* const first = &tree_.entries[node.first_entry];
  const Entry* const last = first + node.entries - 1;
  const std::size_t list_bytes = last->end;
  const Entry* entry = first;
  if (position > 0) {
    origin = advance(origin, position / list_bytes, node.stride);
    position %= list_bytes;
    entry = std::partition_point(first, last, [&](const Entry& e) { return e.end <= position; });
  }
  std::size_t skipped = position - (entry == first ? 0 : entry[-1].end);
  const bool is_strided = first == last && first->node == kRun;
  while (bytes > 0) {
    const MPI_Aint offset = advance(origin, 1, entry->displacement);
    if (is_strided && skipped == 0 && bytes >= list_bytes) {
      const std::size_t count = bytes / list_bytes;
      visit(Runs{offset, list_bytes, count, node.stride});
      origin = advance(origin, count, node.stride);
      bytes -= count * list_bytes;
      continue;
    }
    const std::size_t step = std::min(entry->end - position, bytes);
    if (entry->node == kRun) {
      visit(Runs{advance(offset, skipped, 1), step, 1, 0});
    } else {
      walk(tree_.nodes[entry->node], offset, skipped, step, visit);
    }
    bytes -= step;
    skipped = 0;
    position = entry->end;
    if (entry++ == last) {
      entry = first;
      position = 0;
      origin = advance(origin, 1, node.stride);
    }
  }
}

}  // namespace hear::shim
