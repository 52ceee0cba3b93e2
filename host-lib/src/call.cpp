#include "hear/call.hpp"

#include <string>

#include "hear/error.hpp"

namespace hear {
namespace {

std::string describe(Slice slice) {
  return std::to_string(slice.count) + " elements from " + std::to_string(slice.offset);
}

bool overlap(const std::byte* first, std::size_t first_bytes, const std::byte* second,
             std::size_t second_bytes) {
  const auto left = reinterpret_cast<std::uintptr_t>(first);
  const auto right = reinterpret_cast<std::uintptr_t>(second);
  return left < right + second_bytes && right < left + first_bytes;
}

}  // namespace

Communicator::Communicator(const Secret& secret, std::uint32_t rank, std::uint32_t ranks)
    : key_(make_pad_key(secret)), rank_(rank), ranks_(ranks) {
  if (ranks > kMaxRanks) refuse("ranks: at most " + std::to_string(kMaxRanks) + " are supported");
  if (rank >= ranks) {
    refuse("rank: " + std::to_string(rank) + " is not below " + std::to_string(ranks) + " ranks");
  }
}

Pads Communicator::next_pads() {
  const std::uint64_t number = next_call_.fetch_add(1, std::memory_order_relaxed);
  if (number >= kMaxCalls) {
    throw Error(Failure::exhausted, "this key has no call numbers left; make a new one");
  }
  return {*key_, number, rank_, ranks_};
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
    : scheme_(scheme), pads_(checked(communicator, scheme).next_pads()) {}

const Round& Call::checked_round(Slice slice) const {
  const auto& rounds = scheme_.plan().rounds;
  if (slice.round >= rounds.size()) {
    refuse("round: the plan has only " + std::to_string(rounds.size()));
  }
  const std::size_t total = scheme_.request().count;
  if (slice.offset > total || slice.count > total - slice.offset) {
    refuse("range: " + describe(slice) + " run past the call's " + std::to_string(total));
  }
  const Round& round = rounds[slice.round];
  if (round.granule > 1 &&
      (slice.offset % round.granule != 0 ||
       (slice.count % round.granule != 0 && slice.offset + slice.count != total))) {
    refuse("range: " + describe(slice) + " must start at a multiple of " +
           std::to_string(round.granule) + ", and end at one or at the last element");
  }
  return round;
}

void Call::check_buffers(Slice slice, const std::byte* in, std::size_t in_bytes,
                         const std::byte* carry, const std::byte* out,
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
      slice.round > 0 ? slice.count * rounds[slice.round - 1].result_bytes : 0;
  if ((!in_place && overlap(in, in_bytes, out, out_bytes)) ||
      (carry_bytes > 0 && overlap(carry, carry_bytes, out, out_bytes))) {
    refuse("buffer: the output overlaps an input; use a separate one");
  }
}

void Call::encrypt(Slice slice, const std::byte* values, const std::byte* carry, std::byte* wire) {
  const Round& round = checked_round(slice);
  check_buffers(slice, values, slice.count * info(scheme_.request().dtype).bytes, carry, wire,
                round.bytes(slice.count));
  if (slice.count == 0) return;
  scheme_.admit(slice, values);
  {
    const std::lock_guard lock(mutex_);
    if (!encrypted_[slice.round].insert(slice.offset, slice.offset + slice.count)) {
      throw Error(Failure::reuse, "range: some of the " + describe(slice) +
                                      " are already encrypted in this call; start a new call");
    }
  }
  scheme_.encrypt(pads_, slice, values, carry, wire);
}

void Call::decrypt(Slice slice, Contributors contributors, const std::byte* wire,
                   const std::byte* carry, std::byte* result) {
  const Round& round = checked_round(slice);
  check_buffers(slice, wire, round.bytes(slice.count), carry, result,
                slice.count * round.result_bytes);
  if (contributors.first > contributors.last || contributors.last >= pads_.ranks()) {
    refuse("contributors: they must be a run of ranks below " + std::to_string(pads_.ranks()));
  }
  if (slice.count > 0) scheme_.decrypt(pads_, slice, contributors, wire, carry, result);
}

}  // namespace hear
