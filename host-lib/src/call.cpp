#include "hear/call.hpp"

#include <string>

#include "hear/error.hpp"

namespace hear {
namespace {

std::string describe(const Slice& slice) {
  return std::to_string(slice.count) + " elements from " + std::to_string(slice.offset);
}

bool overlap(const std::byte* first, std::size_t first_bytes, const std::byte* second,
             std::size_t second_bytes) {
  const auto left = reinterpret_cast<std::uintptr_t>(first);
  const auto right = reinterpret_cast<std::uintptr_t>(second);
  return left < right + second_bytes && right < left + first_bytes;
}

}  // namespace

Communicator::Communicator(const Secret& secret, std::uint32_t rank, std::uint32_t ranks,
                           int seal_key_bits)
    : sealer_(secret, rank, ranks, seal_key_bits),
      key_(make_pad_key(secret)),
      rank_(rank),
      ranks_(ranks) {
  if (ranks > kMaxRanks) refuse("ranks: at most " + std::to_string(kMaxRanks) + " are supported");
  if (rank >= ranks) {
    refuse("rank: " + std::to_string(rank) + " is not below " + std::to_string(ranks) + " ranks");
  }
}

void Communicator::require_usable() const {
  if (retired_.load(std::memory_order_relaxed)) {
    throw Error(Failure::authentication, "a verification failed under this key; make a new one");
  }
}

Sealer& Communicator::sealer() {
  require_usable();
  return sealer_;
}

Pads Communicator::next_pads() {
  require_usable();
  const std::uint64_t number = next_call_.fetch_add(1, std::memory_order_relaxed);
  if (number >= kMaxCalls) {
    throw Error(Failure::exhausted, "this key has no call numbers left; make a new one");
  }
  return {*key_, number, rank_, ranks_};
}

void Communicator::decrypt(const Scheme& scheme, const Pads& pads, const Slice& slice,
                           Contributors contributors, const std::byte* wire, const std::byte* carry,
                           std::byte* result) {
  try {
    scheme.decrypt(pads, slice, contributors, wire, carry, result);
  } catch (const Error& error) {
    if (error.failure() == Failure::authentication) retired_ = true;
    throw;
  }
}

namespace {
Communicator& checked(Communicator& communicator, const Scheme& scheme) {
  if (scheme.request().ranks != communicator.ranks()) {
    refuse("ranks: the plan is for " + std::to_string(scheme.request().ranks) +
           ", but the communicator has " + std::to_string(communicator.ranks()));
  }
  if (scheme.plan().rounds.size() > Call::kMaxRounds) refuse("scheme: it has too many rounds");
  return communicator;
}
}  // namespace

Call::Call(Communicator& communicator, const Scheme& scheme)
    : communicator_(communicator),
      scheme_(scheme),
      pads_(checked(communicator, scheme).next_pads()) {}

[[gnu::always_inline]] inline const Round& Call::checked_round(const Slice& slice,
                                                               bool sealed) const {
  communicator_.require_usable();
  const auto& rounds = scheme_.plan().rounds;
  if (slice.round >= rounds.size()) {
    refuse("round: the plan has only " + std::to_string(rounds.size()));
  }
  const std::size_t total = scheme_.request().count;
  if (slice.offset > total || slice.count > total - slice.offset) {
    refuse("range: " + describe(slice) + " run past the call's " + std::to_string(total));
  }
  const Round& round = rounds[slice.round];
  if (round.sealed != sealed) {
    refuse(sealed ? "round: it is not sealed; encrypt and decrypt it"
                  : "round: it is sealed, so its lanes are plaintext; contribute and seal them");
  }
  if (round.granule > 1 &&
      (slice.offset % round.granule != 0 ||
       (slice.count % round.granule != 0 && slice.offset + slice.count != total))) {
    refuse("range: " + describe(slice) + " must start at a multiple of " +
           std::to_string(round.granule) + ", and end at one or at the last element");
  }
  return round;
}

[[gnu::always_inline]] inline void Call::check_buffers(const Slice& slice, const std::byte* in,
                                                       std::size_t in_bytes, const std::byte* carry,
                                                       const std::byte* out,
                                                       std::size_t out_bytes) const {
  if (slice.count == 0) return;
  if (in == nullptr || out == nullptr || (slice.round > 0 && carry == nullptr)) {
    refuse("buffer: it is null");
  }
  const auto& rounds = scheme_.plan().rounds;
  const Round& round = rounds[slice.round];
  const bool in_place = in == out && in_bytes == out_bytes && round.planes.size() == 1 &&
                        round.planes[0].lane_bits % 8 == 0 && round.planes[0].group_elements == 1;
  const std::size_t carry_bytes =
      slice.round > 0 ? rounds[slice.round - 1].result_size(slice.count) : 0;
  if ((!in_place && overlap(in, in_bytes, out, out_bytes)) ||
      (carry_bytes > 0 && overlap(carry, carry_bytes, out, out_bytes))) {
    refuse("buffer: the output overlaps an input; use a separate one");
  }
}

void Call::to_lanes(const Slice& slice, bool sealed, const std::byte* values,
                    const std::byte* carry, std::byte* wire) {
  const Round& round = checked_round(slice, sealed);
  check_buffers(slice, values, slice.count * info(scheme_.request().dtype).bytes, carry, wire,
                round.bytes(slice.count));
  if (slice.count == 0) return;
  scheme_.admit(slice, values, carry);
  {
    const std::lock_guard lock(mutex_);
    if (!encrypted_[slice.round].insert(slice.offset, slice.offset + slice.count)) {
      throw Error(Failure::reuse, "range: some of the " + describe(slice) +
                                      " are already encrypted in this call; start a new call");
    }
  }
  scheme_.encrypt(pads_, slice, values, carry, wire);
}

void Call::from_lanes(const Slice& slice, bool sealed, Contributors contributors,
                      const std::byte* wire, const std::byte* carry, std::byte* result) {
  const Round& round = checked_round(slice, sealed);
  check_buffers(slice, wire, round.bytes(slice.count), carry, result,
                round.result_size(slice.count));
  if (contributors.first > contributors.last || contributors.last >= pads_.ranks()) {
    refuse("contributors: they must be a run of ranks below " + std::to_string(pads_.ranks()));
  }
  if (slice.count == 0) return;
  communicator_.decrypt(scheme_, pads_, slice, contributors, wire, carry, result);
}

void Call::encrypt(const Slice& slice, const std::byte* values, const std::byte* carry,
                   std::byte* wire) {
  to_lanes(slice, false, values, carry, wire);
}

void Call::contribute(const Slice& slice, const std::byte* values, const std::byte* carry,
                      std::byte* lanes) {
  to_lanes(slice, true, values, carry, lanes);
}

void Call::decrypt(const Slice& slice, Contributors contributors, const std::byte* wire,
                   const std::byte* carry, std::byte* result) {
  from_lanes(slice, false, contributors, wire, carry, result);
}

void Call::conclude(const Slice& slice, Contributors contributors, const std::byte* lanes,
                    const std::byte* carry, std::byte* result) {
  from_lanes(slice, true, contributors, lanes, carry, result);
}

Envelope Call::envelope(const Slice& slice, std::uint32_t sender, std::uint32_t receiver,
                        std::uint32_t hop) const {
  return {sender, receiver, pads_.call(), slice.offset, (slice.round + 1) << 32 | hop};
}

}  // namespace hear
