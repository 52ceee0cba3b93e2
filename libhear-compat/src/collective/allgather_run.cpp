#include "collective/allgather_run.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "base/buffer.hpp"
#include "base/failure.hpp"
#include "hear/error.hpp"
#include "hear/hfp/packing.hpp"
#include "runtime/report.hpp"

namespace hear::shim::gather {
namespace {

constexpr std::size_t kPieceBytesPerRank = std::size_t{128} << 10;
constexpr std::size_t kSmallestPieceBytes = std::size_t{1} << 20;
constexpr std::size_t kLargestPieceBytes = std::size_t{32} << 20;

// A payload starts with a mark. That is the digest of the block lengths as its sender knows them,
// or one of the two values below if the payload was lost on the way. A mark is not authenticated:
// any mark but the receiver's own digest fails the call, so it only decides which error is
// returned.
using Mark = std::uint64_t;
constexpr Mark kAltered = UINT64_MAX;
constexpr Mark kOtherLengths = UINT64_MAX - 1;

Mark mark_at(const std::byte* marks, std::size_t index = 0) {
  return hfp::load<Mark>(marks, index);
}

// The slices of a piece are held in the program's memory, or else in the window, which has a mark
// for each, then the slices node by node, and then the payloads.
class Runner {
 public:
  explicit Runner(const Job& job)
      : job_(job),
        rank_(job.call.geometry().rank),
        digest_(job.slicing.digest),
        seals_(job.call.has_library_comm()),
        payloads_(job.schedule.payloads),
        starts_(payloads_.size() + 1),
        own_marks_(job.blocks.size(), digest_),
        marks_(reinterpret_cast<std::byte*>(own_marks_.data())) {
    slices_.reserve(job.blocks.size());
    for (const Layout& block : job.blocks) slices_.push_back({Cursor(block)});
    cut();  // the first piece is the largest
  }

  std::size_t wire_bytes() const { return starts_.back(); }

  void use(std::byte* wire, std::byte* scratch) {
    wire_ = wire;
    scratch_ = scratch;
  }

  void begin_piece(std::uint64_t piece) {
    piece_ = piece;
    if (piece > 0) cut();
    if (job_.schedule.in_window) move_into(job_.window.next());
  }

  std::span<std::byte> wire_of(Run payloads) const {
    return {wire_ + starts_[payloads.first], wire_ + starts_[payloads.end]};
  }

  // Any step but an exchange.
  void take(const Step& step) {
    switch (step.action) {
      case Action::pack:
        for (int i = step.out.first; i < step.out.end; ++i) pack(payloads_[i], wire_of({i, i + 1}));
        break;
      case Action::unpack:
        for (int i = step.in.first; i < step.in.end; ++i) unpack(payloads_[i], wire_of({i, i + 1}));
        break;
      case Action::exchange: break;
      case Action::publish: publish(); break;
      case Action::barrier: node_barrier(*job_.nodes); break;
      case Action::collect: collect(); break;
    }
  }

  // After a short message the rest is old scratch memory, which must be neither used nor sent on.
  void check_arrival(const Step& step, const Outcome& arrival) {
    const std::span in = wire_of(step.in);
    Mark mark = arrival.error == MPI_ERR_TRUNCATE ? kOtherLengths : kAltered;
    if (arrival.error == MPI_SUCCESS && arrival.bytes >= sizeof(Mark)) mark = mark_at(in.data());
    const bool has_own_lengths = mark == digest_ || mark == kAltered;
    if (arrival.error == MPI_SUCCESS && arrival.bytes == in.size() && has_own_lengths) return;
    if (arrival.error == MPI_SUCCESS && has_own_lengths && error_ == MPI_SUCCESS)
      say("an all-gather, from rank " + std::to_string(step.from) + ": a message was cut short");
    for (int i = step.in.first; i < step.in.end; ++i)
      write_lost(wire_of({i, i + 1}), has_own_lengths ? kAltered : kOtherLengths);
  }

  int finish() {
    for (int owner = 0; owner < std::ssize(slices_); ++owner) {
      Cursor& cursor = slices_[owner].cursor;
      if (error_ != MPI_SUCCESS && owner != rank_) cursor.wipe(cursor.layout().bytes());
    }
    return error_;
  }

 private:
  struct Slice {
    Cursor cursor;
    std::size_t offset = 0;  // in its block
    std::size_t bytes = 0;
    std::byte* place = nullptr;  // null if it has to be packed
  };

  // Without the library's communicator, the messages that carry the payloads are sealed instead.
  bool is_sealed(const Payload& payload) const { return seals_ && payload.sealer != kNobody; }

  // An empty payload is not sent.
  std::size_t wire_size(const Payload& payload) const {
    const std::size_t bytes = plain_size(payload);
    if (bytes == 0) return 0;
    return sizeof(Mark) + (is_sealed(payload) ? sealed_size(bytes) : bytes);
  }

  void cut() {
    for (Slice& slice : slices_) {
      const Layout& block = slice.cursor.layout();
      const std::size_t stride = job_.slicing.stride(block);
      slice.offset = std::min(piece_ * stride, block.bytes());
      slice.bytes = std::min(stride, block.bytes() - slice.offset);
      slice.place = block.contiguous() != nullptr ? block.contiguous() + slice.offset : nullptr;
    }
    for (std::size_t i = 0; i < payloads_.size(); ++i)
      starts_[i + 1] = starts_[i] + wire_size(payloads_[i]);
  }

  void move_into(std::byte* window) {
    marks_ = window;
    wire_ = window + slices_.size() * sizeof(Mark);
    for (const int owner : job_.placement.order) {
      slices_[owner].place = wire_;
      wire_ += slices_[owner].bytes;
    }
  }

  std::size_t plain_size(const Payload& payload) const {
    std::size_t bytes = 0;
    for (const int owner : payload.owners) bytes += slices_[owner].bytes;
    return bytes;
  }

  // Null unless the payload's slices follow each other in memory, as they always do in the window.
  std::byte* place_of(const Payload& payload) const {
    std::byte* first = nullptr;
    const std::byte* end = nullptr;
    for (const int owner : payload.owners) {
      const Slice& slice = slices_[owner];
      if (slice.bytes == 0) continue;
      if (slice.place == nullptr || (first != nullptr && slice.place != end)) return nullptr;
      if (first == nullptr) first = slice.place;
      end = slice.place + slice.bytes;
    }
    return first;
  }

  Mark mark_of(int owner) const {
    return slices_[owner].bytes > 0 ? mark_at(marks_, owner) : digest_;
  }

  void note(Mark mark) {
    if (mark == digest_ || error_ != MPI_SUCCESS) return;
    error_ = mark == kAltered ? MPI_ERR_OTHER : counts_differ("an all-gather");
  }

  static void write_lost(std::span<std::byte> wire, Mark mark) {
    if (wire.empty()) return;
    std::ranges::fill(wire, std::byte{0});
    hfp::store(wire.data(), 0, mark);
  }

  // Among the payloads that one rank seals, the first owner and the number of owners identify each.
  Envelope envelope_of(const Payload& payload) const {
    const std::uint64_t owners =
        std::uint64_t{payload.owners.size()} << 32 | payload.owners.front();
    return {static_cast<std::uint32_t>(payload.sealer), kEveryRank, job_.call.index, owners,
            digest_ + piece_};
  }

  const std::byte* join(const Payload& payload, std::byte* out) {
    std::byte* next = out;
    for (const int owner : payload.owners) {
      Slice& slice = slices_[owner];
      if (slice.bytes > 0) slice.cursor.copy_out(slice.offset, {next, slice.bytes});
      next += slice.bytes;
    }
    return out;
  }

  void divide(const Payload& payload, const std::byte* plain) {
    for (const int owner : payload.owners) {
      Slice& slice = slices_[owner];
      if (owner != rank_) slice.cursor.write(slice.offset, {plain, slice.bytes});
      plain += slice.bytes;
    }
  }

  // What this rank has lost must not be sealed as if it were data.
  void pack(const Payload& payload, std::span<std::byte> wire) {
    if (wire.empty()) return;
    for (const int owner : payload.owners) {
      if (const Mark mark = mark_of(owner); mark != digest_)
        return write_lost(wire, mark == kAltered ? kAltered : kOtherLengths);
    }
    const std::size_t bytes = plain_size(payload);
    hfp::store(wire.data(), 0, digest_);
    std::byte* body = wire.data() + sizeof(Mark);
    if (!is_sealed(payload)) {
      join(payload, body);
      if (seals_) count_node_local(bytes);
      return;
    }
    const std::byte* plain = place_of(payload);
    if (plain == nullptr) plain = join(payload, scratch_);
    job_.call.keys().sealer().seal(envelope_of(payload), {plain, bytes}, body);
    if (job_.call.is_reported) count_sealed(Traffic::collective, bytes);
  }

  void unpack(const Payload& payload, std::span<const std::byte> wire) {
    if (wire.empty()) return;
    Mark mark = mark_at(wire.data());
    const std::span body = wire.subspan(sizeof(Mark));
    if (mark == digest_ && !is_sealed(payload)) divide(payload, body.data());
    if (mark == digest_ && is_sealed(payload) && !open(payload, body)) mark = kAltered;
    for (const int owner : payload.owners) {
      if (owner != rank_) hfp::store(marks_, owner, mark);
    }
    note(mark);
  }

  bool open(const Payload& payload, std::span<const std::byte> sealed) {
    std::byte* place = place_of(payload);
    try {
      job_.call.keys().sealer().open(envelope_of(payload), sealed,
                                     place != nullptr ? place : scratch_);
    } catch (const Error& error) {
      if (error.failure() != Failure::authentication) throw;
      if (error_ == MPI_SUCCESS)
        say("an all-gather, from rank " + std::to_string(payload.sealer) + ": " + error.what());
      return false;
    }
    if (place == nullptr) divide(payload, scratch_);
    if (job_.schedule.in_window) count_node_local(plain_size(payload));
    return true;
  }

  void publish() {
    Slice& own = slices_[rank_];
    hfp::store(marks_, rank_, digest_);
    if (own.bytes == 0) return;
    own.cursor.copy_out(own.offset, {own.place, own.bytes});
    count_node_local(own.bytes);
  }

  void collect() {
    for (int owner = 0; owner < std::ssize(slices_); ++owner) {
      Slice& slice = slices_[owner];
      note(mark_of(owner));
      if (error_ == MPI_SUCCESS && owner != rank_)
        slice.cursor.write(slice.offset, {slice.place, slice.bytes});
    }
  }

  const Job& job_;
  int rank_;
  Mark digest_;
  bool seals_;
  const std::vector<Payload>& payloads_;
  std::vector<Slice> slices_;        // by owner
  std::vector<std::size_t> starts_;  // of each payload in `wire_`
  std::vector<Mark> own_marks_;
  std::byte* marks_;  // by owner
  std::byte* wire_ = nullptr;
  std::byte* scratch_ = nullptr;
  std::uint64_t piece_ = 0;
  int error_ = MPI_SUCCESS;
};

}  // namespace

Slicing::Slicing(const std::vector<Layout>& blocks) {
  constexpr std::uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
  for (const Layout& block : blocks) {
    total_bytes += block.bytes();
    digest = (digest + block.bytes()) * kOddMultiplier & INT64_MAX;
  }
  const std::size_t piece_bytes =
      std::clamp(blocks.size() * kPieceBytesPerRank, kSmallestPieceBytes, kLargestPieceBytes);
  pieces = std::max<std::size_t>(ceil_div(total_bytes, piece_bytes), 1);
  for (const Layout& block : blocks) {
    plain_bytes += stride(block);
    window_bytes += 2 * sizeof(Mark) + stride(block) + sealed_size(stride(block));
  }
}

Task<int> run(const Job& job) {
  Runner runner(job);
  const Buffer wire(job.schedule.in_window ? 0 : runner.wire_bytes());
  const Buffer scratch(job.schedule.in_window ? 0 : job.slicing.plain_bytes);
  runner.use(wire.data(), scratch.data());
  for (std::uint64_t piece = 0; piece < job.slicing.pieces; ++piece) {
    runner.begin_piece(piece);
    for (const Step& step : job.schedule.steps) {
      runner.take(step);
      if (step.action != Action::exchange) continue;
      const std::span out = runner.wire_of(step.out);
      const std::span in = runner.wire_of(step.in);
      if (out.empty() && in.empty()) continue;
      Task<Outcome> exchange = send_and_receive(job.call, out.empty() ? kNoPeer : step.to, out,
                                                in.empty() ? kNoPeer : step.from, in);
      const Outcome arrival = co_await exchange;
      if (!in.empty()) runner.check_arrival(step, arrival);
    }
  }
  co_return runner.finish();
}

}  // namespace hear::shim::gather
