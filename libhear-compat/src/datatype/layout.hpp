// The program's data, seen as the bytes of its packed form.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "base/real.hpp"

namespace hear::shim {

// The program's addresses may be offsets from MPI_BOTTOM, which is null.
std::byte* moved(const void* base, MPI_Aint bytes);

// These take whole elements. `comm` is any communicator that returns its errors.
void pack(const std::byte* elements, std::size_t count, MPI_Datatype type,
          std::span<std::byte> packed, MPI_Comm comm);
void unpack(std::span<const std::byte> packed, std::byte* elements, std::size_t count,
            MPI_Datatype type, MPI_Comm comm);

// How the datatype was made: MPI_COMBINER_NAMED for a predefined one.
int combiner_of(MPI_Datatype type);

// Ends the job if the pointer is known to be a GPU's.
void require_host_memory(const void* pointer);

// A buffer, a count and a datatype, which it keeps alive. Copies refer to the same memory.
class Layout {
 public:
  Layout() = default;
  // Refuses what the standard does not allow.
  Layout(const void* buffer, MPI_Count count, MPI_Datatype type, MPI_Comm comm);
  explicit Layout(std::span<std::byte> memory) : base_(memory.data()), bytes_(memory.size()) {}

  std::size_t bytes() const { return bytes_; }
  // Null unless the packed form is the memory itself.
  std::byte* contiguous() const { return scattered_ ? nullptr : base_; }
  // The error class for receiving a message of this length here, or MPI_SUCCESS.
  int verdict_on_message(std::size_t message_bytes) const {
    return message_bytes > bytes_ ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
  }
  // A packed copy in memory of its own.
  Layout snapshot() const;

 private:
  friend class Cursor;
  struct Scattered;

  std::byte* base_ = nullptr;
  std::size_t bytes_ = 0;
  std::shared_ptr<const Scattered> scattered_;
  std::shared_ptr<std::byte[]> owned_;
};

// Reads or writes any range of a layout. It holds one packed element, for ranges that cut one.
class Cursor {
 public:
  explicit Cursor(Layout layout) : layout_(std::move(layout)) {}

  const Layout& layout() const { return layout_; }
  // Returns where the bytes are: in the program's memory, or else in `scratch`.
  const std::byte* read(std::size_t offset, std::span<std::byte> scratch);
  void copy_out(std::size_t offset, std::span<std::byte> out);
  // Drops what lies past the end. The last element written may be held back until `flush`.
  void write(std::size_t offset, std::span<const std::byte> data);
  void flush();
  // Zeroes the first bytes, and flushes.
  void wipe(std::size_t bytes);

 private:
  void for_each_piece(std::size_t offset, std::size_t bytes, const auto& whole, const auto& cut);

  Layout layout_;
  std::vector<std::byte> element_;
  std::size_t held_ = SIZE_MAX;  // which element that is
  bool changed_ = false;
};

// Returns MPI_ERR_TRUNCATE if `to` is the shorter.
int copy(const Layout& from, const Layout& to);

}  // namespace hear::shim
