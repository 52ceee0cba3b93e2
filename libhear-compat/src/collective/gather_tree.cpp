// A message of the tree has an entry for each rank of a subtree, by position. An entry is the
// length of that rank's block, and the block if it is short.
#include "collective/gather_tree.hpp"

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <span>

#include "base/buffer.hpp"
#include "collective/binomial_tree.hpp"
#include "hear/hfp/packing.hpp"

namespace hear::shim {
namespace {

using Length = std::uint16_t;
constexpr Length kLongestInTree = 1024;
// Values that stand in place of a length: the block is sent directly, or it was lost on the way.
constexpr Length kSentApart = kLongestInTree + 1;
constexpr Length kLost = kLongestInTree + 2;

constexpr int kTreeStep = 0;
constexpr int kApartStep = 1;

bool is_long(const Layout& block) {
  return block.bytes() > kLongestInTree;
}

constexpr std::size_t room_for(int entries) {
  return static_cast<std::size_t>(entries) * (sizeof(Length) + kLongestInTree);
}

// `write_entry`, `write_lost` and `skip` return where the next entry starts.

std::byte* write_entry(const Layout& block, std::byte* entry) {
  hfp::store(entry, 0, is_long(block) ? kSentApart : static_cast<Length>(block.bytes()));
  std::byte* data = entry + sizeof(Length);
  if (is_long(block) || block.bytes() == 0) return data;
  Cursor(block).copy_out(0, {data, block.bytes()});
  return data + block.bytes();
}

std::byte* write_lost(int entries, std::byte* entry) {
  for (int i = 0; i < entries; ++i) hfp::store(entry, i, kLost);
  return entry + entries * sizeof(Length);
}

std::byte* skip(int entries, std::byte* entry) {
  for (int i = 0; i < entries; ++i) {
    const auto length = hfp::load<Length>(entry, 0);
    entry += sizeof(Length) + (length <= kLongestInTree ? length : 0);
  }
  return entry;
}

// Fills `block` from its entry, or starts to receive it from `sender`. Returns an error class.
int take_entry(CollectiveCall& call, std::byte* entry, const Layout& block, int sender,
               std::vector<OperationPtr>& operations) {
  const auto length = hfp::load<Length>(entry, 0);
  if (length <= kLongestInTree) return copy(Layout({entry + sizeof(Length), length}), block);
  if (length == kSentApart || is_long(block)) {
    operations.push_back(call.receive(sender, block, kApartStep));
    return MPI_SUCCESS;
  }
  Cursor(block).wipe(block.bytes());
  return MPI_ERR_OTHER;
}

}  // namespace

Task<int> gather_up_tree(CollectiveCall& call, const RootedBlocks& blocks) {
  const BinomialTree tree(call.geometry(), blocks.root);
  const Buffer entries(room_for(tree.own.size));
  std::vector<OperationPtr> operations;
  std::byte* end = entries.data();
  int error = MPI_SUCCESS;
  if (blocks.own && tree.is_root()) {
    error = copy(*blocks.own, blocks.all[blocks.root]);
  } else if (blocks.own) {
    end = write_entry(*blocks.own, end);
    if (is_long(*blocks.own)) operations.push_back(call.send(blocks.root, *blocks.own, kApartStep));
  }
  for (const BinomialTree::Subtree& child : tree.children) {
    const OperationPtr receiving =
        call.receive(tree.rank_at(child.position), Layout({end, room_for(child.size)}), kTreeStep);
    co_await receiving->ended;
    const Outcome& outcome = receiving->outcome;
    end = outcome.error == MPI_SUCCESS ? end + outcome.bytes : write_lost(child.size, end);
    error = first_error(error, outcome.error);
  }
  if (tree.is_root()) {
    std::byte* entry = entries.data();
    for (int position = 1; position < tree.own.size; ++position, entry = skip(1, entry)) {
      const int rank = tree.rank_at(position);
      error = first_error(error, take_entry(call, entry, blocks.all[rank], rank, operations));
    }
  } else {
    operations.push_back(call.send(tree.parent(), Layout({entries.data(), end}), kTreeStep));
  }
  Task<int> waiting = wait_for_all(operations);
  const int later_error = co_await waiting;
  co_return first_error(error, later_error);
}

Task<int> scatter_down_tree(CollectiveCall& call, const RootedBlocks& blocks) {
  const BinomialTree tree(call.geometry(), blocks.root);
  const Buffer entries(room_for(tree.own.size));
  std::vector<OperationPtr> operations;
  int error = MPI_SUCCESS;
  if (tree.is_root()) {
    std::byte* end = write_entry(Layout(), entries.data());
    for (int position = 1; position < tree.own.size; ++position)
      end = write_entry(blocks.all[tree.rank_at(position)], end);
  } else {
    const OperationPtr receiving =
        call.receive(tree.parent(), Layout({entries.data(), room_for(tree.own.size)}), kTreeStep);
    co_await receiving->ended;
    error = receiving->outcome.error;
    if (error != MPI_SUCCESS) write_lost(tree.own.size, entries.data());
  }
  // The largest subtree has the longest way to go.
  for (const BinomialTree::Subtree& child : tree.children | std::views::reverse) {
    std::byte* first = skip(child.position - tree.own.position, entries.data());
    operations.push_back(call.send(tree.rank_at(child.position),
                                   Layout({first, skip(child.size, first)}), kTreeStep));
  }
  for (int position = 1; tree.is_root() && position < tree.own.size; ++position) {
    const int rank = tree.rank_at(position);
    if (is_long(blocks.all[rank]))
      operations.push_back(call.send(rank, blocks.all[rank], kApartStep));
  }
  if (blocks.own) {
    error = first_error(error, tree.is_root() ? copy(blocks.all[blocks.root], *blocks.own)
                                              : take_entry(call, entries.data(), *blocks.own,
                                                           blocks.root, operations));
  }
  Task<int> waiting = wait_for_all(operations);
  const int later_error = co_await waiting;
  co_return first_error(error, later_error);
}

}  // namespace hear::shim
