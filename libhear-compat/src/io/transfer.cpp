#include "io/transfer.hpp"

#include <algorithm>
#include <deque>

#include "io/stripe.hpp"
#include "message/messages.hpp"
#include "runtime/report.hpp"

namespace hear::shim {
namespace {

// A rank has at most one stripe's data in flight to each aggregator, so this bounds its memory.
constexpr std::size_t kMostAggregators = 64;
constexpr auto kStripe = static_cast<MPI_Offset>(kStripeBytes);

// The runs of `bytes` bytes from `position` on, each by a system call of its own.
int move_own_runs(const Transfer& transfer, std::size_t position, std::size_t bytes) {
  Descriptor& file = transfer.file->descriptor;
  const bool writes = transfer.verb == Verb::write;
  const Cursor memory(transfer.data);
  std::byte* const in_place = transfer.data.contiguous();
  const Buffer scratch(in_place != nullptr ? 0 : bytes);
  const std::span<std::byte> packed(in_place != nullptr ? in_place + position : scratch.data(),
                                    bytes);
  if (writes && in_place == nullptr) memory.copy_out(position, packed);
  int error = MPI_SUCCESS;
  std::byte* next = packed.data();
  transfer.region.for_each_run(position, bytes, [&](const Runs& runs) {
    for (std::size_t i = 0; i < runs.count && error == MPI_SUCCESS; ++i, next += runs.bytes) {
      const MPI_Offset offset = runs.offset + static_cast<MPI_Aint>(i) * runs.stride;
      const Descriptor::Lock lock(file, offset, runs.bytes, writes);
      error =
          writes ? file.write(offset, {next, runs.bytes}) : file.read(offset, {next, runs.bytes});
    }
  });
  if (!writes && in_place == nullptr && error == MPI_SUCCESS) memory.write(position, packed);
  return error;
}

// What a rank reads or writes in one stripe.
struct Share {
  std::size_t list_length = 0;
  std::vector<Runs> list;
  Layout data;
};

std::size_t bytes_in(std::span<const Runs> list) {
  std::size_t bytes = 0;
  for (const Runs& runs : list) bytes += runs.bytes * runs.count;
  return bytes;
}

Layout layout_of(auto* items, std::size_t count) {
  return Layout(std::as_writable_bytes(std::span(items, count)));
}

// In each round every aggregator has one stripe. A rank whose region reaches into it sends three
// messages: the length of its list of runs, the list, and the data, which for a read comes back
// instead. All three go whatever has failed, so that nobody is left waiting.
class TwoPhase {
 public:
  TwoPhase(const Transfer& transfer, const std::vector<Outline>& outlines, std::uint64_t operation)
      : transfer_(transfer),
        context_(transfer.file->context),
        outlines_(outlines),
        operation_(operation),
        rank_(context_->geometry.rank),
        writes_(transfer.verb == Verb::write) {}

  Task<int> run(Outline all, std::vector<int> aggregators) {
    std::optional<Stripe> stripe;
    for (MPI_Offset begin = all.begin / kStripe * kStripe; begin < all.end;) {
      std::optional<MPI_Offset> own;
      for (const int aggregator : aggregators) {
        if (aggregator == rank_) {
          own = begin;
        } else if (reaches(rank_, begin)) {
          offer(aggregator, begin);
        }
        begin += kStripe;
      }
      if (own && *own < all.end) {
        if (!stripe) stripe.emplace(transfer_.file->descriptor);
        Task<> serving = serve(*stripe, *own);
        co_await serving;
      }
      for (const OperationPtr& message : messages_) {
        co_await message->ended;
        note(message->outcome.error);
      }
      messages_.clear();
      offered_.clear();
    }
    co_return error_;
  }

 private:
  enum Step { kToAggregator, kFromAggregator };

  void note(int error) { error_ = first_error(error_, error); }
  bool reaches(int rank, MPI_Offset stripe) const {
    const Outline& outline = outlines_[rank];
    return outline.runs > 0 && outline.begin < stripe + kStripe && outline.end > stripe;
  }
  Address address(int rank, Step step) const {
    return {rank, tag_of(operation_, step), Stream::collectives};
  }

  OperationPtr send_data(Address to, const Layout& data) const {
    count_sealed(Traffic::io, data.bytes());
    if (is_trusted(*context_, to.peer)) count_node_local(data.bytes());
    return start_send(context_, to, data);
  }

  Share share_in(MPI_Offset stripe) const {
    const Region& region = transfer_.region;
    const std::size_t position = region.bytes_before(stripe);
    Share share{
        .data = transfer_.data.slice(position, region.bytes_before(stripe + kStripe) - position)};
    region.for_each_run(position, share.data.bytes(),
                        [&](const Runs& runs) { share.list.push_back(runs); });
    share.list_length = share.list.size();
    return share;
  }

  void offer(int aggregator, MPI_Offset stripe) {
    Share& share = offered_.emplace_back(share_in(stripe));
    const Address to = address(aggregator, kToAggregator);
    messages_.push_back(start_send(context_, to, layout_of(&share.list_length, 1)));
    messages_.push_back(start_send(context_, to, layout_of(share.list.data(), share.list_length)));
    messages_.push_back(
        writes_ ? send_data(to, share.data)
                : start_receive(context_, address(aggregator, kFromAggregator), share.data));
  }

  Task<> serve(Stripe& stripe, MPI_Offset begin) {
    stripe.move_to(begin);
    if (reaches(rank_, begin)) serve_self(stripe, share_in(begin));
    const int ranks = context_->geometry.local.size;
    for (int step = 1; step < ranks; ++step) {
      const int rank = (rank_ + step) % ranks;
      if (!reaches(rank, begin)) continue;
      Task<> serving = serve_other(stripe, rank);
      co_await serving;
    }
    if (writes_) note(stripe.store(transfer_.may_rewrite_gaps));
  }

  void serve_self(Stripe& stripe, const Share& share) {
    const Cursor memory(share.data);
    std::byte* const in_place = share.data.contiguous();
    const Buffer scratch(in_place != nullptr ? 0 : share.data.bytes());
    const std::span<std::byte> packed(in_place != nullptr ? in_place : scratch.data(),
                                      share.data.bytes());
    if (writes_) return stripe.put(share.list, memory.read(0, packed));
    note(stripe.get(share.list, packed.data()));
    if (in_place == nullptr && error_ == MPI_SUCCESS) memory.write(0, packed);
  }

  Task<bool> receive(int rank, Layout into) {
    const OperationPtr message = start_receive(context_, address(rank, kToAggregator), into);
    co_await message->ended;
    note(message->outcome.error);
    co_return message->outcome.error == MPI_SUCCESS;
  }

  Task<> serve_other(Stripe& stripe, int rank) {
    std::size_t length = 0;
    Task<bool> receiving = receive(rank, layout_of(&length, 1));
    co_await receiving;
    std::vector<Runs> list(length);
    receiving = receive(rank, layout_of(list.data(), length));
    const bool has_list = co_await receiving;
    if (!has_list) list.clear();
    std::size_t bytes = bytes_in(list);
    const Buffer packed(bytes);
    if (writes_) {
      receiving = receive(rank, layout_of(packed.data(), bytes));
      const bool has_data = co_await receiving;
      if (has_data) stripe.put(list, packed.data());
      co_return;
    }
    note(stripe.get(list, packed.data()));
    if (error_ != MPI_SUCCESS) bytes = 0;
    const OperationPtr reply =
        send_data(address(rank, kFromAggregator), layout_of(packed.data(), bytes));
    co_await reply->ended;
    note(reply->outcome.error);
  }

  const Transfer& transfer_;
  const std::shared_ptr<Context>& context_;
  const std::vector<Outline>& outlines_;
  const std::uint64_t operation_;
  const int rank_;
  const bool writes_;
  std::deque<Share> offered_;  // this and `messages_` hold only the current round's
  std::vector<OperationPtr> messages_;
  int error_ = MPI_SUCCESS;
};

}  // namespace

Task<int> move_data(const Transfer& transfer, const std::vector<Outline>& outlines,
                    std::uint64_t operation) {
  if (transfer.region.bytes() == 0) co_return MPI_SUCCESS;
  Outline all = transfer.region.outline();
  all.runs = 0;
  std::vector<int> ranks;  // only these are known to have a descriptor
  for (int rank = 0; rank < std::ssize(outlines); ++rank) {
    const Outline& outline = outlines[rank];
    if (outline.runs == 0) continue;
    all = {std::min(all.begin, outline.begin), std::max(all.end, outline.end),
           all.runs + outline.runs};
    ranks.push_back(rank);
  }

  if (static_cast<std::size_t>(all.end - all.begin) / all.runs >= kFineSpacingBytes) {
    int error = MPI_SUCCESS;
    const std::size_t bytes = transfer.region.bytes();
    for (std::size_t done = 0; done < bytes && error == MPI_SUCCESS; done += kStripeBytes) {
      error = move_own_runs(transfer, done, std::min(kStripeBytes, bytes - done));
      co_await NextRound{};
    }
    co_return error;
  }
  std::vector<int> aggregators(std::min(ranks.size(), kMostAggregators));
  for (std::size_t i = 0; i < aggregators.size(); ++i) {
    aggregators[i] = ranks[i * ranks.size() / aggregators.size()];
  }
  TwoPhase two_phase(transfer, outlines, operation);
  Task<int> running = two_phase.run(all, std::move(aggregators));
  co_return co_await running;
}

}  // namespace hear::shim
