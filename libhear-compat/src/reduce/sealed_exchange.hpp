// The messages of a sealed reduction.
#pragma once

#include <cstdint>
#include <span>

#include "collective/call.hpp"

namespace hear::shim {

class SealedExchange {
 public:
  // `vector_bytes` is the length of the whole vector, on which the ranks must agree.
  SealedExchange(CollectiveCall& of, std::uint64_t vector_bytes)
      : call(of), vector_bytes_(vector_bytes) {}

  // Sends to one member and receives from one; either may be kNoPeer. `step` tells apart the
  // messages of one block between the same two. A message that fails authentication ends the job.
  Task<> operator()(int to, std::span<std::byte> out, int from, std::span<std::byte> in,
                    std::uint32_t step = 0);
  void next_block() { ++block_; }

  // Whether the ranks' vectors have turned out to differ in length. Nothing that was received may
  // then be used. The rank must still take its remaining steps for the block, since those tell the
  // other ranks.
  bool lengths_differ() const { return lengths_differ_; }

  CollectiveCall& call;

 private:
  Task<> as_messages(int to, std::span<std::byte> out, int from, std::span<std::byte> in);
  Task<> sealed_here(int to, std::span<std::byte> out, int from, std::span<std::byte> in,
                     std::uint32_t step);

  std::uint64_t vector_bytes_;
  std::uint64_t block_ = 0;
  bool lengths_differ_ = false;
};

}  // namespace hear::shim
