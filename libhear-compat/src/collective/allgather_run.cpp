#include "collective/allgather_run.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "base/buffer.hpp"
#include "base/failure.hpp"
#include "hear/error.hpp"
#include "runtime/report.hpp"

namespace hear::shim::gather {
namespace {

constexpr std::size_t kPieceBytesPerRank = std::size_t{128} << 10;
constexpr std::size_t kSmallestPieceBytes = std::size_t{1} << 20;
constexpr std::size_t kLargestPieceBytes = std::size_t{32} << 20;
// A broadcast's envelopes have the top bit alone, and a reduction's have neither.
constexpr std::uint64_t kAllgatherMark = std::uint64_t{3} << 62;

constexpr std::byte kSound{0};
constexpr std::byte kLost{1};

// A parcel in the clear ends in kSound or kLost. An empty one is not sent.
std::size_t wire_size(const Parcel& parcel, std::size_t plain_bytes) {
  if (plain_bytes == 0) return 0;
  return parcel.sealer == kNobody ? plain_bytes + 1 : sealed_size(plain_bytes);
}

// The slices of a piece are held in the program's memory, or else in the window, which has a mark
// for each, then the slices node by node, and then the parcels.
class Runner {
 public:
  explicit Runner(const Job& job)
      : job_(job),
        rank_(job.channel.context.geometry.rank),
        parcels_(job.schedule.parcels),
        starts_(parcels_.size() + 1),
        own_marks_(job.blocks.size(), kSound),
        marks_(own_marks_.data()) {
    slices_.reserve(job.blocks.size());
    for (const Layout& block : job.blocks) slices_.push_back({Cursor(block)});
  }

  bool run() {
    cut();  // the first piece is the largest
    const Buffer wire(job_.schedule.in_window ? 0 : starts_.back());
    const Buffer scratch(job_.schedule.in_window ? 0 : job_.cutting.plain_bytes);
    wire_ = wire.data();
    scratch_ = scratch.data();
    while (true) {
      if (job_.schedule.in_window) move_into(job_.window.next());
      for (const Step& step : job_.schedule.steps) take(step);
      if (++piece_ == job_.cutting.pieces) break;
      cut();
    }
    for (int owner = 0; owner < std::ssize(slices_); ++owner) {
      Cursor& cursor = slices_[owner].cursor;
      if (failed_ && owner != rank_) cursor.wipe(cursor.layout().bytes());
      cursor.flush();
    }
    return !failed_;
  }

 private:
  struct Slice {
    Cursor cursor;
    std::size_t offset = 0;  // in its block
    std::size_t bytes = 0;
    std::byte* place = nullptr;  // null if it has to be packed
  };

  void cut() {
    for (Slice& slice : slices_) {
      const Layout& block = slice.cursor.layout();
      const std::size_t stride = job_.cutting.stride(block);
      slice.offset = std::min(piece_ * stride, block.bytes());
      slice.bytes = std::min(stride, block.bytes() - slice.offset);
      slice.place = block.contiguous() != nullptr ? block.contiguous() + slice.offset : nullptr;
    }
    for (std::size_t i = 0; i < parcels_.size(); ++i)
      starts_[i + 1] = starts_[i] + wire_size(parcels_[i], plain_size(parcels_[i]));
  }

  void move_into(std::byte* window) {
    marks_ = window;
    wire_ = window + slices_.size();
    for (const int owner : job_.placement.order) {
      slices_[owner].place = wire_;
      wire_ += slices_[owner].bytes;
    }
  }

  std::size_t plain_size(const Parcel& parcel) const {
    std::size_t bytes = 0;
    for (const int owner : parcel.owners) bytes += slices_[owner].bytes;
    return bytes;
  }

  std::span<std::byte> wire_of(Run parcels) const {
    return {wire_ + starts_[parcels.first], wire_ + starts_[parcels.end]};
  }

  // Null unless the parcel's slices follow each other in memory, as they always do in the window.
  std::byte* place_of(const Parcel& parcel) const {
    std::byte* first = nullptr;
    const std::byte* end = nullptr;
    for (const int owner : parcel.owners) {
      const Slice& slice = slices_[owner];
      if (slice.bytes == 0) continue;
      if (slice.place == nullptr || (first != nullptr && slice.place != end)) return nullptr;
      if (first == nullptr) first = slice.place;
      end = slice.place + slice.bytes;
    }
    return first;
  }

  bool is_lost(int owner) const { return slices_[owner].bytes > 0 && marks_[owner] != kSound; }

  // Among a sealer's parcels, the first owner and the number of owners tell the rest.
  Envelope envelope_of(const Parcel& parcel, std::size_t bytes) const {
    const std::uint64_t owners = std::uint64_t{parcel.owners.size()} << 32 | parcel.owners.front();
    return {static_cast<std::uint32_t>(parcel.sealer), kEveryRank, owners, job_.number,
            kAllgatherMark | piece_ << 32 | bytes};
  }

  void take(const Step& step) {
    switch (step.action) {
      case Action::wrap:
        for (int i = step.out.first; i < step.out.end; ++i) wrap(parcels_[i], wire_of({i, i + 1}));
        break;
      case Action::unwrap:
        for (int i = step.in.first; i < step.in.end; ++i) unwrap(parcels_[i], wire_of({i, i + 1}));
        break;
      case Action::exchange: exchange(step); break;
      case Action::publish: publish(); break;
      case Action::meet: meet(nodes_of(job_.channel)); break;
      case Action::collect: collect(); break;
    }
  }

  const std::byte* join(const Parcel& parcel, std::byte* out) {
    std::byte* next = out;
    for (const int owner : parcel.owners) {
      Slice& slice = slices_[owner];
      if (slice.bytes > 0) slice.cursor.copy_out(slice.offset, {next, slice.bytes});
      next += slice.bytes;
    }
    return out;
  }

  void divide(const Parcel& parcel, const std::byte* plain) {
    for (const int owner : parcel.owners) {
      Slice& slice = slices_[owner];
      if (owner != rank_) slice.cursor.write(slice.offset, {plain, slice.bytes});
      plain += slice.bytes;
    }
  }

  // What this rank has lost must not be sealed as if it were data. It sends zeros in place of the
  // ciphertext, and those fail in turn.
  void wrap(const Parcel& parcel, std::span<std::byte> wire) {
    if (wire.empty()) return;
    const std::size_t bytes = plain_size(parcel);
    if (std::ranges::any_of(parcel.owners, [&](int owner) { return is_lost(owner); })) {
      std::ranges::fill(wire, std::byte{0});
      wire.back() = kLost;
    } else if (parcel.sealer == kNobody) {
      join(parcel, wire.data());
      wire.back() = kSound;
      count_node_local(bytes);
    } else {
      const std::byte* plain = place_of(parcel);
      if (plain == nullptr) plain = join(parcel, scratch_);
      job_.channel.keys.sealer().seal(envelope_of(parcel, bytes), {plain, bytes}, wire.data());
      if (job_.is_reported) count_sealed(Traffic::collective, bytes);
    }
  }

  void unwrap(const Parcel& parcel, std::span<const std::byte> wire) {
    if (wire.empty()) return;
    const bool in_clear = parcel.sealer == kNobody;
    const bool sound = in_clear ? wire.back() == kSound : open(parcel, wire);
    if (in_clear && sound) divide(parcel, wire.data());
    for (const int owner : parcel.owners) {
      if (owner != rank_) marks_[owner] = sound ? kSound : kLost;
    }
    failed_ |= !sound;
  }

  bool open(const Parcel& parcel, std::span<const std::byte> wire) {
    const std::size_t bytes = plain_size(parcel);
    std::byte* place = place_of(parcel);
    try {
      job_.channel.keys.sealer().open(envelope_of(parcel, bytes), wire,
                                      place != nullptr ? place : scratch_);
    } catch (const Error& error) {
      if (error.failure() != Failure::authentication) throw;
      if (!failed_)
        say("an all-gather, from rank " + std::to_string(parcel.sealer) + ": " + error.what());
      return false;
    }
    if (place == nullptr) divide(parcel, scratch_);
    if (job_.schedule.in_window) count_node_local(bytes);
    return true;
  }

  void exchange(const Step& step) const {
    const std::span out = wire_of(step.out);
    const std::span in = wire_of(step.in);
    if (out.empty() && in.empty()) return;
    const int tag = job_.channel.tag;
    MPI_Status status;
    check(HEAR_REAL(Sendrecv)(
        out.data(), static_cast<int>(out.size()), MPI_BYTE, out.empty() ? MPI_PROC_NULL : step.to,
        tag, in.data(), static_cast<int>(in.size()), MPI_BYTE,
        in.empty() ? MPI_PROC_NULL : step.from, tag, job_.channel.context.private_comm(), &status));
    if (in.empty()) return;
    // After a short message the rest is old scratch memory, which must be neither used nor sent on.
    int received = 0;
    check(HEAR_REAL(Get_count)(&status, MPI_BYTE, &received));
    if (received != std::ssize(in)) std::ranges::fill(in, kLost);
  }

  void publish() {
    Slice& own = slices_[rank_];
    if (own.bytes == 0) return;
    own.cursor.copy_out(own.offset, {own.place, own.bytes});
    marks_[rank_] = kSound;
    count_node_local(own.bytes);
  }

  void collect() {
    for (int owner = 0; owner < std::ssize(slices_); ++owner) {
      Slice& slice = slices_[owner];
      failed_ |= is_lost(owner);
      if (!failed_ && owner != rank_) slice.cursor.write(slice.offset, {slice.place, slice.bytes});
    }
  }

  const Job& job_;
  int rank_;
  const std::vector<Parcel>& parcels_;
  std::vector<Slice> slices_;        // by owner
  std::vector<std::size_t> starts_;  // of each parcel in `wire_`
  std::vector<std::byte> own_marks_;
  std::byte* marks_;  // by owner
  std::byte* wire_ = nullptr;
  std::byte* scratch_ = nullptr;
  std::uint64_t piece_ = 0;
  bool failed_ = false;
};

}  // namespace

Cutting::Cutting(const std::vector<Layout>& blocks) {
  for (const Layout& block : blocks) total_bytes += block.bytes();
  const std::size_t piece_bytes =
      std::clamp(blocks.size() * kPieceBytesPerRank, kSmallestPieceBytes, kLargestPieceBytes);
  pieces = std::max<std::size_t>(ceil_div(total_bytes, piece_bytes), 1);
  for (const Layout& block : blocks) {
    plain_bytes += stride(block);
    window_bytes += 1 + stride(block) + sealed_size(stride(block));
  }
}

bool run(const Job& job) {
  return Runner(job).run();
}

}  // namespace hear::shim::gather
