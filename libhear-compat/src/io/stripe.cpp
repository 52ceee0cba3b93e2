#include "io/stripe.hpp"

#include <array>
#include <cstring>

namespace hear::shim {
namespace {

constexpr unsigned char kMark = 0xff;

void mark(std::byte* first, const Runs& runs) {
  static constexpr auto kMarks = [] {
    std::array<std::byte, 64> marks{};
    marks.fill(std::byte{kMark});
    return marks;
  }();
  if (runs.bytes <= kMarks.size()) {
    return copy_strided(first, runs.stride, kMarks.data(), 0, runs.bytes, runs.count);
  }
  for (std::size_t i = 0; i < runs.count; ++i) {
    std::memset(first + static_cast<MPI_Aint>(i) * runs.stride, kMark, runs.bytes);
  }
}

}  // namespace

void Stripe::move_to(MPI_Offset begin) {
  begin_ = begin;
  end_ = 0;
  is_loaded_ = false;
}

void Stripe::put(std::span<const Runs> list, const std::byte* packed) {
  if (list.empty()) return;
  const auto end = static_cast<std::size_t>(end_of(list.back()) - begin_);
  if (end > end_) std::memset(marks_.data() + end_, 0, end - end_);
  end_ = std::max(end_, end);
  for (const Runs& runs : list) {
    copy_strided(data_.data() + (runs.offset - begin_), runs.stride, packed,
                 static_cast<MPI_Aint>(runs.bytes), runs.bytes, runs.count);
    mark(marks_.data() + (runs.offset - begin_), runs);
    packed += runs.bytes * runs.count;
  }
}

int Stripe::store(bool may_rewrite_gaps) {
  const std::size_t first = find(0, true);
  if (first == end_) return MPI_SUCCESS;
  const Descriptor::Lock lock(file_, begin_ + static_cast<off_t>(first), end_ - first, true);
  if (may_rewrite_gaps && lock.allows_rewriting() && has_many_gaps()) {
    const int error = fill_gaps();
    return error != MPI_SUCCESS ? error : write(first, end_);
  }
  for (std::size_t from = first; from < end_;) {
    const std::size_t to = find(from, false);
    if (const int error = write(from, to); error != MPI_SUCCESS) return error;
    from = find(to, true);
  }
  return MPI_SUCCESS;
}

int Stripe::get(std::span<const Runs> list, std::byte* packed) {
  if (!is_loaded_ && !list.empty()) {
    const Descriptor::Lock lock(file_, begin_, kStripeBytes, false);
    const int error = file_.read(begin_, {data_.data(), kStripeBytes});
    if (error != MPI_SUCCESS) return error;
    is_loaded_ = true;
  }
  for (const Runs& runs : list) {
    copy_strided(packed, static_cast<MPI_Aint>(runs.bytes), data_.data() + (runs.offset - begin_),
                 runs.stride, runs.bytes, runs.count);
    packed += runs.bytes * runs.count;
  }
  return MPI_SUCCESS;
}

std::size_t Stripe::find(std::size_t from, bool was_put) const {
  const void* found = std::memchr(marks_.data() + from, was_put ? kMark : 0, end_ - from);
  return found != nullptr ? static_cast<const std::byte*>(found) - marks_.data() : end_;
}

bool Stripe::has_many_gaps() const {
  std::size_t next = 0;
  for (std::size_t runs = 0; runs < kStripeBytes / kFineSpacingBytes && next < end_; ++runs) {
    next = find(find(next, true), false);
  }
  return next < end_;
}

int Stripe::fill_gaps() {
  const Buffer before(end_);
  const int error = file_.read(begin_, {before.data(), end_});
  std::byte* const data = data_.data();
  const std::byte* const marks = marks_.data();
  const std::byte* const old = before.data();
  for (std::size_t i = 0, end = end_; i < end; ++i) {
    data[i] = (data[i] & marks[i]) | (old[i] & ~marks[i]);
  }
  return error;
}

int Stripe::write(std::size_t from, std::size_t to) const {
  return file_.write(begin_ + static_cast<off_t>(from), {data_.data() + from, to - from});
}

}  // namespace hear::shim
