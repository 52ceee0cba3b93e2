// The program's data, seen as the bytes of its packed form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/real.hpp"
#include "datatype/contents.hpp"
#include "datatype/typemap.hpp"

namespace hear::shim {

// The program's addresses may be offsets from MPI_BOTTOM, which is null.
inline std::byte* moved(const void* base, MPI_Aint bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(base) +
                                      static_cast<std::uintptr_t>(bytes));
}

// `pack` and `unpack` take whole elements. `comm` is any communicator that returns its errors.
void pack(const std::byte* elements, std::size_t count, MPI_Datatype type,
          std::span<std::byte> packed, MPI_Comm comm);
void unpack(std::span<const std::byte> packed, std::byte* elements, std::size_t count,
            MPI_Datatype type, MPI_Comm comm);

// Ends the job if the pointer is known to be a GPU's.
void require_host_memory(const void* pointer);

// A buffer, a count and a datatype. It stays valid after the program frees the datatype. Copies
// refer to the same memory.
class Layout {
 public:
  Layout() = default;
  // Refuses what the standard does not allow.
  Layout(const void* buffer, MPI_Count count, MPI_Datatype type, MPI_Comm comm);
  // Refuses only a count that is negative or too large. The caller vouches for the memory.
  Layout(const void* address, MPI_Count count, std::shared_ptr<const Typemap> typemap);
  explicit Layout(std::span<std::byte> memory) : base_(memory.data()), bytes_(memory.size()) {}

  std::size_t bytes() const { return bytes_; }
  // The data's address if it is contiguous in memory, and otherwise null.
  std::byte* contiguous() const { return scattered_ ? nullptr : base_; }
  // The error class for receiving a message of this length here, or MPI_SUCCESS.
  int error_for_message(std::size_t message_bytes) const {
    if (message_bytes > bytes_) return MPI_ERR_TRUNCATE;
    return scattered_ && message_bytes < bytes_ ? error_for_short_message(message_bytes)
                                                : MPI_SUCCESS;
  }
  // These bytes of the packed form, less any that lie past its end.
  Layout slice(std::size_t offset, std::size_t bytes) const;
  // A packed copy in memory of its own.
  Layout snapshot() const;

 private:
  friend class Cursor;

  // Sets the length, and the address if the data is contiguous. Returns whether it is.
  bool place(MPI_Count count, const Typemap& typemap);
  int error_for_short_message(std::size_t message_bytes) const;

  std::byte* base_ = nullptr;
  std::size_t bytes_ = 0;
  std::shared_ptr<const Typemap> scattered_;  // null if it is contiguous
  std::size_t skipped_ = 0;                   // where a slice of scattered data begins
  std::shared_ptr<std::byte[]> owned_;
};

// Reads or writes any range of a layout. Threads may share one, for ranges that do not overlap.
class Cursor {
 public:
  explicit Cursor(Layout layout) : layout_(std::move(layout)) {}

  const Layout& layout() const { return layout_; }
  // Returns where the bytes are: in the program's memory, or else in `scratch`.
  const std::byte* read(std::size_t offset, std::span<std::byte> scratch) const {
    if (!layout_.scattered_) return layout_.base_ + offset;
    layout_.scattered_->pack(layout_.base_, layout_.skipped_ + offset, scratch);
    return scratch.data();
  }
  void copy_out(std::size_t offset, std::span<std::byte> out) const;
  // Drops what lies past the end.
  void write(std::size_t offset, std::span<const std::byte> data) const;
  // Zeroes the first bytes.
  void wipe(std::size_t bytes) const;

 private:
  Layout layout_;
};

// Returns MPI_ERR_TRUNCATE if `to` is the shorter.
int copy(const Layout& from, const Layout& to);

}  // namespace hear::shim
