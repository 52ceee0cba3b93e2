// Homomorphic reductions: the MPI library, or a switch behind it, reduces ciphertext.
//
// A long vector goes in blocks, and a window of steps is in flight. Under a scheme of two rounds,
// step k carries the first round of block k and the second of block k - window. So a block's scale
// has arrived when its data is due, and the whole vector waits for only one first round.
#include <cstring>
#include <list>
#include <optional>

#include "base/buffer.hpp"
#include "base/failure.hpp"
#include "base/options.hpp"
#include "hear/error.hpp"
#include "reduce/reduction.hpp"
#include "reduce/sealed_reduction.hpp"
#include "reduce/transfer.hpp"

namespace hear::shim {
namespace {

// A sealed first round, in pieces that each hold all its planes.
class Pieces final : public Items {
 public:
  static constexpr std::size_t kElements = 4096;

  Pieces(const Round& round, std::size_t elements) : round_(round), elements_(elements) {}

  std::size_t count() const { return ceil_div(elements_, kElements); }
  std::size_t elements_in(std::size_t piece) const {
    return std::min(kElements, elements_ - piece * kElements);
  }
  std::size_t offset(std::size_t piece) const override {
    return round_.bytes(std::min(piece * kElements, elements_));
  }
  void combine(Range pieces, const std::byte* lower, std::byte* higher) const override {
    for (std::size_t piece = pieces.begin; piece < pieces.end; ++piece) {
      const std::size_t skipped = offset(piece) - offset(pieces.begin);
      round_.combine(higher + skipped, lower + skipped, elements_in(piece));
    }
  }

 private:
  const Round& round_;
  std::size_t elements_;
};

// What the steps of one reduction share.
class Pipeline {
 public:
  Pipeline(CollectiveCall& in, const Route& by, const Reduction& of)
      : collective(in),
        route(by),
        reduction(of),
        rounds(route.scheme->plan().rounds),
        value_bytes(info(route.scheme->request().dtype).bytes),
        call(collective.keys(), *route.scheme),
        exchange(collective, reduction.count * value_bytes),
        blocks_(ceil_div(reduction.count, route.block_elements)),
        window_(std::min(options().blocks_in_flight, blocks_)),
        lead_(rounds.size() > 1 ? window_ : 0),
        carry_bytes_(
            lead_ > 0 ? rounds[0].result_size(std::min(route.block_elements, reduction.count)) : 0),
        carries_(std::min(lead_ + 1, blocks_) * carry_bytes_) {}

  std::size_t window() const { return window_; }
  std::size_t steps() const { return blocks_ + lead_; }

  // What a step carries of the first of two rounds, and of the last round. Either may be empty.
  Slice scales_of(std::size_t step) const {
    return lead_ > 0 && step < blocks_ ? slice(0, step) : Slice{};
  }
  Slice data_of(std::size_t step) const {
    return step >= lead_ ? slice(rounds.size() - 1, step - lead_) : Slice{};
  }

  const std::byte* values(const Slice& slice) const {
    return reduction.input + slice.offset * value_bytes;
  }
  // Where the first round's result for a block is kept until the block's second round has ended.
  std::byte* carry(const Slice& slice) const {
    return carries_.data() + slice.offset / route.block_elements % (lead_ + 1) * carry_bytes_;
  }

  CollectiveCall& collective;
  const Route& route;
  const Reduction& reduction;
  const std::vector<Round>& rounds;
  const std::size_t value_bytes;
  Call call;
  SealedExchange exchange;  // for a first round that is sealed

 private:
  Slice slice(std::size_t round, std::size_t block) const {
    const std::size_t first = block * route.block_elements;
    return {round, first, std::min(route.block_elements, reduction.count - first)};
  }

  std::size_t blocks_;
  std::size_t window_;
  std::size_t lead_;  // steps from a block's first round to its last
  std::size_t carry_bytes_;
  Buffer carries_;
};

// One step of the pipeline. The constructor encrypts it and starts the library's reduction, and
// `finish` decrypts it.
class PipelineStep {
 public:
  PipelineStep(Pipeline& pipeline, std::size_t index)
      : pipeline_(pipeline),
        data_(pipeline.data_of(index)),
        scales_(pipeline.scales_of(index)),
        data_bytes_(pipeline.rounds.back().bytes(data_.count)),
        wire_(data_bytes_ + (has_masked_scales() ? pipeline.rounds[0].bytes(scales_.count) : 0)) {
    const Reduction& reduction = pipeline.reduction;
    if (data_.count > 0) encrypt(data_, reduction.collective, wire_.data());
    const std::size_t data_transfers = transfers_.size();
    // Every rank needs the scales. Where it also gets the data, they join the data's library call.
    if (has_masked_scales()) encrypt(scales_, Collective::allreduce, wire_.data() + data_bytes_);
    const bool rounds_go_apart =
        data_.count > 0 && (has_sealed_scales() || transfers_.size() > data_transfers);
    const bool nonblocking =
        !pipeline.collective.is_blocking || pipeline.window() > 1 || rounds_go_apart;
    for (Transfer& transfer : transfers_)
      transfer.start(pipeline.collective, reduction.root, nonblocking);
  }

  Task<> finish() {
    if (has_sealed_scales()) {
      Task<> scales = reduce_sealed_scales();
      co_await scales;
    }
    for (Transfer& transfer : transfers_) {
      if (LibraryRequest* request = transfer.request()) {
        pipeline_.collective.complete(*request);
        co_await request->completed;
      }
      transfer.finish(pipeline_.collective);
    }
    if (has_masked_scales()) {
      pipeline_.call.decrypt(scales_, pipeline_.call.everyone(), wire_.data() + data_bytes_,
                             nullptr, pipeline_.carry(scales_));
    }
    decrypt_kept_data();
  }

 private:
  bool has_sealed_scales() const { return scales_.count > 0 && pipeline_.rounds[0].sealed; }
  bool has_masked_scales() const { return scales_.count > 0 && !pipeline_.rounds[0].sealed; }
  const std::byte* carry_into(const Slice& slice) const {
    return slice.round > 0 ? pipeline_.carry(slice) : nullptr;
  }

  // Encrypts the slice into `lanes`, and adds its planes to the transfers. `lanes` must directly
  // follow the lanes of the earlier transfers.
  void encrypt(const Slice& slice, Collective collective, std::byte* lanes) {
    pipeline_.call.encrypt(slice, pipeline_.values(slice), carry_into(slice), lanes);
    const std::vector<Plane>& planes = pipeline_.rounds[slice.round].planes;
    for (std::size_t index = 0; index < planes.size(); ++index) {
      const WireType& type = pipeline_.route.wire_types[slice.round][index];
      const std::size_t bytes = planes[index].bytes(slice.count);
      if (transfers_.empty() || !transfers_.back().extend(type, collective, bytes)) {
        transfers_.emplace_back(type, collective, std::span(lanes, bytes));
      }
      lanes += bytes;
    }
  }

  Task<> reduce_sealed_scales() {
    const Round& round = pipeline_.rounds[0];
    Call& call = pipeline_.call;
    const Pieces pieces(round, scales_.count);
    const Buffer lanes(pieces.offset(pieces.count()));
    const auto for_each_piece = [&](const auto& visit) {
      for (std::size_t piece = 0; piece < pieces.count(); ++piece) {
        const std::size_t done = piece * Pieces::kElements;
        visit(Slice{0, scales_.offset + done, pieces.elements_in(piece)}, done,
              lanes.data() + pieces.offset(piece));
      }
    };
    for_each_piece([&](Slice slice, std::size_t, std::byte* piece) {
      call.contribute(slice, pipeline_.values(slice), nullptr, piece);
    });
    Task<> reducing = sealed_allreduce(pipeline_.exchange, pieces, pieces.count(), lanes.data());
    co_await reducing;
    // Ranks that passed different counts find that out in the first block. If that block was
    // accepted, the length is authenticated, so a later mismatch is tampering.
    if (pipeline_.exchange.lengths_differ()) {
      if (scales_.offset == 0) throw Refusal{counts_differ("a reduction")};
      throw Error(Failure::authentication, "a sealed message of a reduction failed authentication");
    }
    pipeline_.exchange.next_block();
    for_each_piece([&](Slice slice, std::size_t done, const std::byte* piece) {
      call.conclude(slice, call.everyone(), piece, nullptr,
                    pipeline_.carry(scales_) + round.result_size(done));
    });
  }

  void decrypt_kept_data() {
    const Reduction& reduction = pipeline_.reduction;
    const Range kept = reduction.kept_of({data_.offset, data_.offset + data_.count});
    if (kept.size() == 0) return;
    Call& call = pipeline_.call;
    Contributors from = call.everyone();
    if (pipeline_.route.key.prefix) {
      from.last =
          pipeline_.collective.keys().rank() - (reduction.collective == Collective::exscan ? 1 : 0);
    }
    const std::size_t value_bytes = pipeline_.value_bytes;
    std::byte* target = reduction.output + (kept.begin - reduction.kept.begin) * value_bytes;
    if (kept.size() == data_.count) {
      return call.decrypt(data_, from, wire_.data(), carry_into(data_), target);
    }
    const Buffer whole(data_.count * value_bytes);
    call.decrypt(data_, from, wire_.data(), carry_into(data_), whole.data());
    std::memcpy(target, whole.data() + (kept.begin - data_.offset) * value_bytes,
                kept.size() * value_bytes);
  }

  Pipeline& pipeline_;
  Slice data_;
  Slice scales_;
  std::size_t data_bytes_;
  Buffer wire_;  // the data, and then masked scales
  std::list<Transfer> transfers_;
};

// Leaks the steps that are left after a failure. The library may still be reducing them, and would
// otherwise send and overwrite whatever their buffers were next used for.
class StepsInFlight {
 public:
  StepsInFlight() = default;
  ~StepsInFlight() {
    if (steps_->empty()) delete steps_;
  }
  StepsInFlight(const StepsInFlight&) = delete;
  StepsInFlight& operator=(const StepsInFlight&) = delete;

  std::list<PipelineStep>& operator*() const { return *steps_; }

 private:
  std::list<PipelineStep>* steps_ = new std::list<PipelineStep>;
};

}  // namespace

Task<int> run_offloaded(CollectiveCall& call, const Route& route, const Reduction& reduction) {
  Pipeline pipeline(call, route, reduction);
  std::optional<CallOrder::Ticket> ticket = call.join_call_order();
  if (ticket) co_await ticket->is_first;
  const StepsInFlight steps;
  std::list<PipelineStep>& in_flight = *steps;
  for (std::size_t started = 0; started < pipeline.steps() || !in_flight.empty();) {
    while (started < pipeline.steps() && in_flight.size() < pipeline.window())
      in_flight.emplace_back(pipeline, started++);
    if (ticket && started == pipeline.steps()) ticket->release();
    Task<> oldest = in_flight.front().finish();
    co_await oldest;
    in_flight.pop_front();
  }
  co_return MPI_SUCCESS;
}

}  // namespace hear::shim
