// Memory that the ranks of a node share.
//
// The memory is a POSIX mapping and not an MPI window, because MPI_Win_free waits for the other
// ranks, and ranks may free a communicator at different times.
#pragma once

#include <cstddef>

#include "collective/node_split.hpp"

namespace hear::shim::gather {

class Window {
 public:
  Window() = default;
  ~Window() { release(); }
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

  // Collective over `all`, with the same size. False on every rank if any node has no room.
  bool reserve(std::size_t bytes, const NodeSplit& split, MPI_Comm all);

  // Returns the reserved bytes, alternating between two copies, so that a rank may start to fill
  // one while its neighbours still read the other. There must be a `node_barrier` between two
  // calls.
  std::byte* next() { return memory_ + (uses_++ % 2) * half_bytes_; }

 private:
  void release();

  std::byte* memory_ = nullptr;
  std::size_t half_bytes_ = 0;
  std::size_t refused_bytes_ = SIZE_MAX;
  std::size_t uses_ = 0;
};

// A barrier, which also orders what the node's ranks do in the window.
void node_barrier(const NodeSplit& split);

}  // namespace hear::shim::gather
