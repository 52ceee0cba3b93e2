#include "sealed_range.hpp"

#include "accumulator.hpp"
#include "hear/hfp/packing.hpp"

namespace hear::api {

SealedRange::SealedRange(Communicator& communicator, Call& call, const Round& round, Slice slice)
    : communicator_(communicator),
      call_(call),
      round_(round),
      slice_(slice),
      message_bytes_(sealed_size(round.bytes(slice.count))) {}

// The size tells a merged message from a sequence of ranks' own messages, since each of those is
// longer than kMergerBytes.
bool SealedRange::is_merged(const Part& part) const {
  return part.wire.size() == kMergerBytes + message_bytes_;
}

std::size_t SealedRange::messages_in(const Part& part) const {
  if (is_merged(part)) return 1;
  const std::size_t joined_bytes = part.ranks.count() * message_bytes_;
  if (part.wire.size() != joined_bytes) {
    refuse("ciphertext: it has " + std::to_string(part.wire.size()) + " bytes, but must have " +
           std::to_string(joined_bytes) + ", or " + std::to_string(kMergerBytes + message_bytes_) +
           " if it is merged");
  }
  return part.ranks.count();
}

Envelope SealedRange::own_envelope(std::uint32_t rank) const {
  return call_.envelope(slice_, rank, kEveryRank, 0);
}

// The top bit sets the context apart from those of channels and of own messages.
Envelope SealedRange::merged_envelope(std::uint32_t merger, Contributors ranks) const {
  static_assert(kMaxRanks <= 1U << 24);
  Envelope envelope = own_envelope(merger);
  envelope.context = std::uint64_t{1} << 63 | std::uint64_t{slice_.round} << 48 |
                     std::uint64_t{ranks.first} << 24 | ranks.last;
  return envelope;
}

void SealedRange::seal_own(In lanes, Out out) const {
  communicator_.sealer().seal(own_envelope(communicator_.rank()), lanes, out.data());
}

void SealedRange::open(const Part& part, std::size_t index, std::byte* lanes) const {
  Sealer& sealer = communicator_.sealer();
  if (!is_merged(part)) {
    return sealer.open(own_envelope(part.ranks.first + index),
                       part.wire.subspan(index * message_bytes_, message_bytes_), lanes);
  }
  const auto merger = hfp::load<std::uint32_t>(part.wire.data());
  if (merger >= communicator_.ranks()) {
    throw Error(Failure::authentication, "a merged message was altered: no such rank sealed it");
  }
  sealer.open(merged_envelope(merger, part.ranks), part.wire.subspan(kMergerBytes), lanes);
}

void SealedRange::reduce(std::span<const Part> parts, const auto& use) const {
  std::size_t messages = 0;
  for (const Part& part : parts) messages += messages_in(part);
  Accumulator accumulator(round_, slice_.count, messages);
  for (const Part& part : parts) {
    for (std::size_t i = 0; i < messages_in(part); ++i) {
      accumulator.add([&](std::byte* lanes) { open(part, i, lanes); });
    }
  }
  use(accumulator.total());
}

// The sealer gives every message a new nonce, so a rank may merge the same run more than once.
void SealedRange::merge(std::span<const Part> parts, Out out) const {
  const std::uint32_t merger = communicator_.rank();
  const Envelope envelope =
      merged_envelope(merger, {parts.front().ranks.first, parts.back().ranks.last});
  reduce(parts, [&](In lanes) {
    communicator_.sealer().seal(envelope, lanes, out.data() + kMergerBytes);
  });
  hfp::store(out.data(), 0, merger);
}

void SealedRange::conclude(const Part& part, const std::byte* carry, Out result) const {
  reduce({&part, 1},
         [&](In lanes) { call_.conclude(slice_, part.ranks, lanes.data(), carry, result.data()); });
}

}  // namespace hear::api
