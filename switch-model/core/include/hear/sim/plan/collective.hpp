// One collective on one group of ranks: which members send each element, and which receive it.
#pragma once

#include <cstdint>
#include <optional>

#include "hear/sim/program/workload.hpp"

namespace hear::sim {

struct Collective {
  Action action;
  std::uint32_t members;
  std::uint64_t count;  // elements of the whole vector
  std::uint32_t root = 0;
  // If this is not 0, the blocks are interleaved: the elements are `stripe` of each block,
  // round-robin, and then each block's remainder. An element is an index in that order, and a
  // position is an index in the caller's order, block after block.
  std::uint64_t stripe = 0;

  std::uint32_t blocks() const { return has_blocks(action) ? members : 1; }
  std::uint64_t block_elements() const { return count / blocks(); }
  bool is_multicast() const { return action == Action::all_gather || action == Action::broadcast; }

  // The one member that sends an element. None means that every member does.
  std::optional<std::uint32_t> sole_sender(std::uint64_t element) const {
    if (action == Action::all_gather || action == Action::gather) return owner_of(element);
    if (action == Action::broadcast || action == Action::scatter) return root;
    return std::nullopt;
  }
  // The one member that receives an element. None means that every member does.
  std::optional<std::uint32_t> sole_receiver(std::uint64_t element) const {
    if (action == Action::reduce_scatter || action == Action::scatter) return owner_of(element);
    if (action == Action::reduce || action == Action::gather) return root;
    return std::nullopt;
  }
  bool sends(std::uint32_t member, std::uint64_t element) const {
    return sole_sender(element).value_or(member) == member;
  }
  bool receives(std::uint32_t member, std::uint64_t element) const {
    return sole_receiver(element).value_or(member) == member;
  }

  // How many elements come before the blocks' remainders.
  std::uint64_t striped_elements() const {
    return stripe == 0 ? 0 : block_elements() / stripe * stripe * members;
  }

  // Calls visit(first element, its positions) for each run of these elements.
  void for_each_run(Range elements, auto visit) const {
    if (stripe == 0) return visit(elements.begin, elements);
    for (std::uint64_t element = elements.begin; element < elements.end;) {
      const Run run = run_at(element);
      const std::uint64_t length = std::min(run.length, elements.end - element);
      const std::uint64_t position = run.block * block_elements() + run.in_block;
      visit(element, Range{position, position + length});
      element += length;
    }
  }

  // The elements from a position to the end of its run.
  Range run_from(std::uint64_t position) const {
    if (stripe == 0) return {position, count};
    const std::uint64_t block = position / block_elements();
    const std::uint64_t in_block = position % block_elements();
    const std::uint64_t striped = striped_elements() / members;
    const std::uint64_t length = in_block < striped ? stripe : block_elements() - striped;
    const std::uint64_t before = std::min(in_block / stripe * stripe, striped);
    const std::uint64_t first = before * members + block * length;
    return {first + in_block - before, first + length};
  }

 private:
  struct Run {
    std::uint32_t block;
    std::uint64_t in_block;
    std::uint64_t length;  // from the element on
  };

  Run run_at(std::uint64_t element) const {
    const std::uint64_t striped = striped_elements();
    const std::uint64_t before =
        element < striped ? element / (stripe * members) * stripe : striped / members;
    const std::uint64_t length =
        std::max<std::uint64_t>(element < striped ? stripe : block_elements() - before, 1);
    const std::uint64_t in_turn = element - before * members;
    return {static_cast<std::uint32_t>(in_turn / length), before + in_turn % length,
            length - in_turn % length};
  }
  std::uint32_t owner_of(std::uint64_t element) const { return run_at(element).block; }
};

}  // namespace hear::sim
