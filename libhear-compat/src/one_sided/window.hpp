// A window as the program sees it. The library serves none of its memory to the network.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "one_sided/epochs.hpp"

namespace hear::shim::one_sided {

// The values of the predefined attributes. The program gets pointers to them.
struct Attributes {
  void* base;
  MPI_Aint bytes;
  int unit_bytes;
  int flavor;
  int model = MPI_WIN_UNIFIED;
};

class Window final : public ErrorTarget {
 public:
  // `library_window` is the library's shared-memory window for that flavor, and else an empty one.
  // `allocation` is the segment's memory, if it is to go with the window.
  Window(Context& parent, MPI_Win library_window, int flavor, const Segment& own,
         std::shared_ptr<void> allocation);

  int raise(const char* call, const Refusal& refusal) const override;

  // `open` and `close` are collective. `close` leaves freeing the library's window to the caller.
  void open();
  void close();
  // Call it after the library has freed its window, and so has run the attributes' callbacks.
  void note_freed();

  // With `has_request`, returns what ends when the access is complete at the origin.
  OperationPtr start(const Access& access, bool has_request);
  void attach(const void* base, MPI_Aint bytes);
  void detach(const void* base);

  bool is_shared() const { return attributes.flavor == MPI_WIN_FLAVOR_SHARED; }
  // What this process can address of a rank's memory, in a window that is not shared.
  Segment reachable_segment(int rank) const;
  // The caller frees it.
  MPI_Group copy_of_group() const;
  // The window's ranks for the members of one of the program's groups.
  std::vector<int> ranks_of(MPI_Group group) const;
  // A communicator whose errors are returned and not raised.
  MPI_Comm private_comm() const { return context_->private_comm; }

  MPI_Win const handle;
  Attributes attributes;

 private:
  const std::shared_ptr<Context> context_;
  const Segment own_;
  std::shared_ptr<void> allocation_;
  const std::shared_ptr<Target> target_;
  std::deque<Memory> shared_memory_;  // of each rank, in a shared-memory window
  MPI_Group group_ = MPI_GROUP_NULL;
  std::atomic<bool> is_freed_ = false;

 public:
  Epochs epochs;
};

// The windows of this process. One that reaches another job is the library's own, and is null here.
void remember_window(MPI_Win handle, std::shared_ptr<Window> window);
std::optional<std::shared_ptr<Window>> find_window(MPI_Win handle);
// After the library has freed the handle, which it may since have given to another window.
void forget_window(MPI_Win handle, const Window* window);

}  // namespace hear::shim::one_sided
