#include "hear/api/reduction.hpp"

#include <algorithm>
#include <utility>

#include "scratch.hpp"
#include "sealed_range.hpp"

namespace hear::api {
namespace {

std::string describe(Contributors ranks) {
  return "ranks " + std::to_string(ranks.first) + " to " + std::to_string(ranks.last);
}

}  // namespace

Reduction::Reduction(std::shared_ptr<Member> member, const PublicPlan& plan)
    : member_(std::move(member)), plan_(plan) {
  restart(plan);
}

void Reduction::restart(const PublicPlan& plan) {
  // The checks that a caller can recover from come first, so that their failure leaves the present
  // call unchanged.
  Communicator& communicator = member_->communicator();
  if (plan.request().ranks != member_->ranks()) {
    refuse("ranks: the plan is for " + std::to_string(plan.request().ranks) +
           ", but the communicator has " + std::to_string(member_->ranks()));
  }
  for (std::size_t round = 0; round + 1 < plan.rounds(); ++round) {
    const std::size_t bytes = plan.plan().rounds[round].result_size(plan.request().count);
    if (carries_.at(round).size() < bytes) carries_[round].resize(bytes);
  }
  const std::size_t block = plan.plan().scale_block;
  const std::size_t blocks = block == 0 ? 0 : ceil_div(plan.request().count, block);
  declared_.assign(blocks, 0);
  call_.reset();
  plan_ = plan;
  decrypted_ = {};
  agreed_.reset();
  call_.emplace(communicator, plan_.scheme());
}

Call& Reduction::call() {
  member_->require_key();
  if (!call_) refuse("call: it failed to start; make a new key");
  return *call_;
}

std::uint64_t Reduction::number() {
  return call().envelope({}, 0, 0, 0).tag;
}

std::size_t Reduction::next_round(std::size_t offset, std::size_t count) {
  plan_.round_of({0, offset, count});
  const std::lock_guard lock(mutex_);
  std::size_t round = 0;
  while (round + 1 < plan_.rounds() && decrypted_[round].contains(offset, offset + count)) ++round;
  return round;
}

std::optional<Contributors> Reduction::agreed() {
  const std::lock_guard lock(mutex_);
  return agreed_;
}

std::size_t Reduction::value_bytes(Dtype dtype, std::size_t count) const {
  if (dtype != plan_.request().dtype) {
    refuse("dtype: the plan is for " + name(plan_.request().dtype) + ", not " + name(dtype));
  }
  return count * info(dtype).bytes;
}

std::byte* Reduction::carry_from(std::size_t round, std::size_t offset) {
  return carries_[round].data() + plan_.plan().rounds[round].result_size(offset);
}

const std::byte* Reduction::carry_into(Slice slice) {
  if (slice.round == 0) return nullptr;
  if (next_round(slice.offset, slice.count) < slice.round) {
    refuse("round: decrypt round " + std::to_string(slice.round - 1) + " of this range first");
  }
  return carry_from(slice.round - 1, slice.offset);
}

void Reduction::require_run(Contributors contributors) const {
  if (contributors.first > contributors.last || contributors.last >= member_->ranks()) {
    refuse("contributors: they must be a run of ranks below " + std::to_string(member_->ranks()));
  }
}

// The first round's result is valid only for the ranks that contributed to it. With other
// contributors, the sum could lose a rank's infinity, or show one that none of them has.
void Reduction::require_agreed(Contributors contributors) const {
  if (agreed_ && (agreed_->first != contributors.first || agreed_->last != contributors.last)) {
    refuse("contributors: this call began with " + describe(*agreed_) + "; keep to them");
  }
}

void Reduction::encrypt(Slice slice, Dtype dtype, const std::byte* values, Out wire) {
  Call& own = call();
  const Round& round = plan_.round_of(slice);
  const std::size_t in_bytes = value_bytes(dtype, slice.count);
  wire = room_for(plan_.wire_bytes(slice.round, slice.count), wire);
  const std::byte* carry = carry_into(slice);
  const std::uint32_t rank = member_->rank();
  if (slice.round > 0) {
    const Contributors ranks = agreed().value_or(everyone());
    if (rank < ranks.first || rank > ranks.last) {
      refuse("contributors: this call began with " + describe(ranks) + ", so only they can go on");
    }
  }
  if (!declared_.empty()) return encrypt_within_bounds(slice, values, carry, wire);
  if (!round.sealed) return own.encrypt(slice, values, carry, wire.data());

  if (values != nullptr) require_apart({values, in_bytes}, wire);
  const Scratch lanes(round.bytes(slice.count));
  own.contribute(slice, values, carry, lanes.data());
  SealedRange(member_->communicator(), own, round, slice).seal_own(lanes.bytes(), wire);
}

// The quantum of `scaled` leaves room only for the magnitudes that the ranks declared in the first
// round. A larger value could overflow the sum undetected.
void Reduction::encrypt_within_bounds(Slice slice, const std::byte* values, const std::byte* carry,
                                      Out wire) {
  const std::size_t block = plan_.plan().scale_block;
  std::vector<std::uint64_t> bounds;
  // The call refuses null values, and a range that starts inside a block.
  if (values != nullptr && slice.offset % block == 0) bounds = plan_.scheme().bounds(slice, values);
  std::uint64_t* declared = declared_.data() + slice.offset / block;
  for (std::size_t i = 0; slice.round > 0 && i < bounds.size(); ++i) {
    if (bounds[i] > declared[i]) {
      throw Error(Failure::value, "the block at element " +
                                      std::to_string(slice.offset + i * block) +
                                      " is larger than in the first round; give both the same");
    }
  }
  call().encrypt(slice, values, carry, wire.data());
  if (slice.round == 0) std::ranges::copy(bounds, declared);
}

void Reduction::merge(Slice slice, std::span<const Part> parts, Out wire) {
  Call& own = call();
  const Round& round = plan_.round_of(slice);
  if (parts.empty()) refuse("parts: give one or more");
  for (std::size_t i = 0; i < parts.size(); ++i) {
    require_run(parts[i].ranks);
    if (i > 0 && parts[i].ranks.first != parts[i - 1].ranks.last + 1) {
      refuse("parts: " + describe(parts[i].ranks) + " do not follow " +
             describe(parts[i - 1].ranks) + "; give adjacent runs in rank order");
    }
  }
  if (!round.sealed) {
    std::vector<In> operands(parts.size());
    std::ranges::transform(parts, operands.begin(), &Part::wire);
    return plan_.combine_all(slice.round, slice.count, operands, wire);
  }
  wire = room_for(kMergerBytes + plan_.wire_bytes(slice.round, slice.count), wire);
  SealedRange(member_->communicator(), own, round, slice).merge(parts, wire);
}

void Reduction::decrypt(Slice slice, Contributors contributors, In wire, Dtype dtype, Out result) {
  const Round& round = plan_.round_of(slice);
  const std::size_t out_bytes = value_bytes(dtype, slice.count);
  require_run(contributors);
  if (!round.sealed) require_bytes("ciphertext", wire.size(), round.bytes(slice.count));
  const std::byte* carry = carry_into(slice);
  if (slice.round + 1 < plan_.rounds()) return advance(slice, contributors, wire, carry);
  if (slice.round > 0) {
    const std::lock_guard lock(mutex_);
    require_agreed(contributors);
  }
  finish(slice, contributors, wire, carry, room_for(out_bytes, result));
}

void Reduction::finish(Slice slice, Contributors contributors, In wire, const std::byte* carry,
                       Out result) {
  Call& own = call();
  const Round& round = plan_.round_of(slice);
  if (!round.sealed) return own.decrypt(slice, contributors, wire.data(), carry, result.data());

  require_apart(wire, result);
  SealedRange(member_->communicator(), own, round, slice)
      .conclude({contributors, wire}, carry, result);
}

// The carry changes only once the whole step has succeeded, and only where no thread reads it yet.
void Reduction::advance(Slice slice, Contributors contributors, In wire, const std::byte* carry) {
  const Scratch yielded(plan_.round_of(slice).result_size(slice.count));
  finish(slice, contributors, wire, carry, yielded.bytes());
  const std::lock_guard lock(mutex_);
  require_agreed(contributors);
  if (!decrypted_[slice.round].insert(slice.offset, slice.offset + slice.count)) {
    refuse("range: round " + std::to_string(slice.round) +
           " is already decrypted for some of it; go on to the next round");
  }
  if (!agreed_) call_->agree_on(contributors);
  agreed_ = contributors;
  std::ranges::copy(yielded.bytes(), carry_from(slice.round, slice.offset));
}

}  // namespace hear::api
