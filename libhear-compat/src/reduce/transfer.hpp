// One reduction by the MPI library, in place, of adjacent ciphertext lanes of one wire type.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "base/buffer.hpp"
#include "reduce/reduction.hpp"
#include "reduce/wire_types.hpp"

namespace hear::shim {

class Transfer {
 public:
  // A reduce-scatter goes as an allreduce, of which each rank decrypts its part.
  Transfer(const WireType& type, Collective collective, std::span<std::byte> lanes);

  // Takes on lanes that follow its own in memory, if one library call can reduce both.
  bool extend(const WireType& type, Collective collective, std::size_t bytes);

  // `root` is for a reduce.
  void start(const CollectiveCall& call, int root, bool nonblocking);
  // Null if `start` blocked.
  LibraryRequest* request() { return request_ ? &*request_ : nullptr; }
  // Call it once the request has completed. The lanes then hold the result.
  void finish(const CollectiveCall& call);

 private:
  std::size_t units() const { return lanes_.size() / type_.bytes; }
  const void* reduce_input(std::span<const std::byte> data, int rank, int root);

  const WireType& type_;
  Collective collective_;
  std::span<std::byte> lanes_;
  std::optional<Buffer> widened_;
  std::optional<Buffer> root_input_;
  std::optional<LibraryRequest> request_;
};

}  // namespace hear::shim
