#include "io/region.hpp"

namespace hear::shim {

std::optional<Region> Region::in_view(const View& view, MPI_Offset first, std::size_t bytes) {
  // Sums of offsets below this cannot overflow.
  constexpr MPI_Offset kLargestOffset = MPI_Offset{1} << 61;
  MPI_Offset skipped = 0;
  if (!view.filetype || view.filetype->size() == 0 || bytes == 0 || bytes % view.etype_bytes != 0 ||
      __builtin_mul_overflow(first, view.etype_bytes, &skipped) || skipped < 0 ||
      view.displacement < 0 || view.displacement > kLargestOffset) {
    return std::nullopt;
  }
  Region region;
  region.filetype_ = view.filetype;
  region.displacement_ = view.displacement;
  region.skipped_ = static_cast<std::size_t>(skipped);
  region.bytes_ = bytes;
  const std::optional<Bounds> reach =
      view.filetype->true_bounds((region.skipped_ + bytes - 1) / view.filetype->size() + 1);
  if (!reach || reach->lower < 0 || reach->upper > kLargestOffset) return std::nullopt;

  Outline& outline = region.outline_;
  outline.begin = outline.end = region.offset_of(0);
  bool ascends = true;
  region.for_each_run(0, bytes, [&](const Runs& runs) {
    ascends = ascends && runs.offset >= outline.end &&
              (runs.count == 1 || runs.stride >= static_cast<MPI_Aint>(runs.bytes));
    outline.end = end_of(runs);
    outline.runs += runs.count;
  });
  return ascends ? std::optional(region) : std::nullopt;
}

std::size_t Region::bytes_before(MPI_Offset offset) const {
  if (offset <= outline_.begin) return 0;
  if (offset >= outline_.end) return bytes_;
  std::size_t low = 0;
  for (std::size_t high = bytes_; low < high;) {
    const std::size_t middle = low + (high - low) / 2;
    if (offset_of(middle) < offset) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

void Region::cut_at(MPI_Offset offset) {
  bytes_ = bytes_before(offset);
  outline_ =
      bytes_ > 0 ? Outline{outline_.begin, offset_of(bytes_ - 1) + 1, outline_.runs} : Outline{};
}

}  // namespace hear::shim
