// The bytes of a file that one rank reads or writes in one call.
#pragma once

#include <memory>
#include <optional>

#include "io/file.hpp"

namespace hear::shim {

// What the other ranks learn of a region.
struct Outline {
  MPI_Offset begin = 0;
  MPI_Offset end = 0;
  std::size_t runs = 0;  // none if the rank leaves its part to the library
};

// A position counts the region's own bytes, and an offset the file's.
class Region {
 public:
  Region() = default;
  // `bytes` bytes of the view from its etype number `first`. Empty unless the shim can place them,
  // and each lies after the one before.
  static std::optional<Region> in_view(const View& view, MPI_Offset first, std::size_t bytes);

  std::size_t bytes() const { return bytes_; }
  const Outline& outline() const { return outline_; }
  bool is_contiguous() const {
    return static_cast<std::size_t>(outline_.end - outline_.begin) == bytes_;
  }
  MPI_Offset offset_of(std::size_t position) const {
    return displacement_ + filetype_->offset_of(skipped_ + position);
  }
  std::size_t bytes_before(MPI_Offset offset) const;
  // Drops what lies at this offset and after it.
  void cut_at(MPI_Offset offset);

  // Calls visit(Runs), with offsets in the file.
  template <typename Visit>
  void for_each_run(std::size_t position, std::size_t bytes, const Visit& visit) const {
    filetype_->for_each_run(skipped_ + position, bytes, [&](Runs runs) {
      runs.offset += displacement_;
      visit(runs);
    });
  }

 private:
  std::shared_ptr<const Typemap> filetype_;
  MPI_Offset displacement_ = 0;
  std::size_t skipped_ = 0;  // the bytes of the view before the region
  std::size_t bytes_ = 0;
  Outline outline_;
};

// The offset after the last byte, of runs that ascend.
inline MPI_Aint end_of(const Runs& runs) {
  return runs.offset + static_cast<MPI_Aint>(runs.count - 1) * runs.stride +
         static_cast<MPI_Aint>(runs.bytes);
}

}  // namespace hear::shim
