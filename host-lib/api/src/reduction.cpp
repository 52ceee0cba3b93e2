#include "hear/api/reduction.hpp"

#include <algorithm>
#include <utility>

namespace hear::api {
namespace {

// Room for plaintext, wiped on release. A small one lives on the stack.
class Scratch {
 public:
  explicit Scratch(std::size_t bytes)
      : large_(bytes > kSmallBytes ? std::make_unique_for_overwrite<std::byte[]>(bytes) : nullptr),
        bytes_(large_ ? large_.get() : small_, bytes) {}
  ~Scratch() { wipe(bytes_.data(), bytes_.size()); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  Out bytes() const { return bytes_; }
  std::byte* data() const { return bytes_.data(); }

 private:
  static constexpr std::size_t kSmallBytes = 4096;
  std::byte small_[kSmallBytes];
  std::unique_ptr<std::byte[]> large_;
  Out bytes_;
};

std::string describe(Contributors ranks) {
  return "ranks " + std::to_string(ranks.first) + " to " + std::to_string(ranks.last);
}

}  // namespace

Reduction::Reduction(std::shared_ptr<Member> member, const PublicPlan& plan)
    : member_(std::move(member)), plan_(plan) {
  restart(plan);
}

void Reduction::restart(const PublicPlan& plan) {
  // Whatever a caller can mend comes first, and leaves the present call as it was.
  Communicator& communicator = member_->communicator();
  if (plan.request().ranks != member_->ranks()) {
    refuse("ranks: the plan is for " + std::to_string(plan.request().ranks) +
           ", but the communicator has " + std::to_string(member_->ranks()));
  }
  for (std::size_t round = 0; round + 1 < plan.rounds(); ++round) {
    const std::size_t bytes = plan.request().count * plan.plan().rounds[round].result_bytes;
    if (carries_.at(round).size() < bytes) carries_[round].resize(bytes);
  }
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
  return carries_[round].data() + offset * plan_.plan().rounds[round].result_bytes;
}

const std::byte* Reduction::carry_into(Slice slice) {
  if (slice.round == 0) return nullptr;
  if (next_round(slice.offset, slice.count) < slice.round) {
    refuse("round: decrypt round " + std::to_string(slice.round - 1) + " of this range first");
  }
  return carry_from(slice.round - 1, slice.offset);
}

// A carry speaks for its contributors alone: another rank's infinity would be lost or invented.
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
  if (!round.sealed) return own.encrypt(slice, values, carry, wire.data());

  if (values != nullptr) require_apart({values, in_bytes}, wire);
  const Scratch lanes(round.bytes(slice.count));
  own.contribute(slice, values, carry, lanes.data());
  member_->communicator().sealer().seal(own.envelope(slice, rank, kEveryRank, 0), lanes.bytes(),
                                        wire.data());
}

void Reduction::decrypt(Slice slice, Contributors contributors, In wire, Dtype dtype, Out result) {
  const Round& round = plan_.round_of(slice);
  const std::size_t out_bytes = value_bytes(dtype, slice.count);
  if (contributors.first > contributors.last || contributors.last >= member_->ranks()) {
    refuse("contributors: they must be a run of ranks below " + std::to_string(member_->ranks()));
  }
  const std::size_t messages = round.sealed ? contributors.count() : 1;
  require_bytes("ciphertext", wire.size(), messages * plan_.wire_bytes(slice.round, slice.count));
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
  Sealer& sealer = member_->communicator().sealer();
  const std::size_t message_bytes = wire.size() / contributors.count();
  const Scratch total(round.bytes(slice.count));
  const Scratch operand(contributors.count() > 1 ? round.bytes(slice.count) : 0);
  for (std::uint32_t i = 0; i < contributors.count(); ++i) {
    sealer.open(own.envelope(slice, contributors.first + i, kEveryRank, 0),
                wire.subspan(i * message_bytes, message_bytes), (i == 0 ? total : operand).data());
    if (i > 0) round.combine(total.data(), operand.data(), slice.count);
  }
  own.conclude(slice, contributors, total.data(), carry, result.data());
}

// The carry changes only once the whole step has succeeded, and only where no thread reads it yet.
void Reduction::advance(Slice slice, Contributors contributors, In wire, const std::byte* carry) {
  const Scratch yielded(slice.count * plan_.round_of(slice).result_bytes);
  finish(slice, contributors, wire, carry, yielded.bytes());
  const std::lock_guard lock(mutex_);
  require_agreed(contributors);
  if (!decrypted_[slice.round].insert(slice.offset, slice.offset + slice.count)) {
    refuse("range: round " + std::to_string(slice.round) +
           " is already decrypted for some of it; go on to the next round");
  }
  agreed_ = contributors;
  std::ranges::copy(yielded.bytes(), carry_from(slice.round, slice.offset));
}

}  // namespace hear::api
