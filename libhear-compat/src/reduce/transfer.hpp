// One reduction by the MPI library, in place, of adjacent ciphertext lanes of one wire type.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "base/buffer.hpp"
#include "reduce/reduction.hpp"
#include "reduce/wire_types.hpp"
#include "runtime/context.hpp"

namespace hear::shim {

class Transfer {
 public:
  // A reduce-scatter goes as an allreduce, of which each rank decrypts its part.
  Transfer(const WireType& type, Collective collective, std::span<std::byte> lanes);

  // Takes on lanes that follow its own in memory, if one library call can reduce both.
  bool extend(const WireType& type, Collective collective, std::size_t bytes);

  // `root` is for a reduce.
  void start(const Channel& channel, int root, bool nonblocking);
  // Waits until the lanes hold the result.
  void finish();

 private:
  std::size_t units() const { return lanes_.size() / type_.bytes; }
  const void* reduce_input(std::span<const std::byte> data, int rank, int root);

  const WireType& type_;
  Collective collective_;
  std::span<std::byte> lanes_;
  std::optional<Buffer> widened_;
  std::optional<Buffer> root_input_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

}  // namespace hear::shim
