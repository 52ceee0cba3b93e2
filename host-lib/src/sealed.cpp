#include "hear/sealed.hpp"

#include <algorithm>
#include <cstring>

#include "hear/error.hpp"
#include "hear/gcm.hpp"
#include "hear/hfp/packing.hpp"

namespace hear {
namespace {

constexpr std::uint64_t kMaxMessages = std::uint64_t{1} << 63;
// A sender's small messages change key after 2^24, so that none covers more than 2^36 blocks.
constexpr int kEpochShift = 24;

[[noreturn]] void reject() {
  throw Error(Failure::authentication,
              "a sealed message failed authentication: it was altered, cut short, replayed, "
              "reordered or meant for another rank");
}

// Every message of more than one segment has a key of its own.
Secret stream_key(const Secret& secret, std::uint32_t sender, std::uint64_t nonce) {
  return secret.derive("stream from", {sender, nonce});
}

// The nonce is the counter and the last-segment flag.
void seal_segment(Gcm& gcm, const Envelope& envelope, std::uint64_t counter, bool last,
                  std::span<const std::byte> in, std::byte* out) {
  static_assert(sizeof(Envelope) == 32, "the envelope is authenticated as it lies in memory");
  gcm.seal({counter, last}, std::as_bytes(std::span(&envelope, 1)), in, out, out + in.size());
}

void open_segment(Gcm& gcm, const Envelope& envelope, std::uint64_t counter, bool last,
                  std::span<const std::byte> in, std::byte* out) {
  const std::span body = in.first(in.size() - kSealTagBytes);
  if (!gcm.open({counter, last}, std::as_bytes(std::span(&envelope, 1)), body, out,
                body.data() + body.size()))
    reject();
}

}  // namespace

std::size_t opened_size(std::size_t sealed_bytes) {
  if (sealed_bytes < sealed_size(0)) reject();
  const std::size_t body = sealed_bytes - kSealHeaderBytes;
  const std::size_t segments = (body - 1) / (kSealSegmentBytes + kSealTagBytes) + 1;
  const std::size_t plain_bytes = body - segments * kSealTagBytes;
  if (sealed_size(plain_bytes) != sealed_bytes) reject();
  return plain_bytes;
}

Stream::Stream(const Secret& subkey, int key_bits, const Envelope& envelope, bool sealing)
    : gcm_(std::make_unique<Gcm>(subkey, key_bits)), envelope_(envelope), sealing_(sealing) {}
Stream::Stream(Stream&&) noexcept = default;
Stream::~Stream() = default;

void Stream::require_open(bool sealing) const {
  if (sealing != sealing_) refuse("segment: a stream is either sealed or opened, not both");
  if (ended_) refuse("segment: the stream has ended");
}

std::uint64_t Stream::next_index(std::size_t segment_bytes, bool last) {
  require_open(true);
  const bool fits = last ? index_ > 0 && segment_bytes > 0 && segment_bytes <= kSealSegmentBytes
                         : segment_bytes == kSealSegmentBytes;
  if (!fits) {
    refuse("segment: a stream is full segments of " + std::to_string(kSealSegmentBytes) +
           " bytes and then a last one; seal a shorter message in one piece");
  }
  ended_ = last;
  return index_++;
}

void Stream::seal(std::span<const std::byte> segment, bool last, std::byte* out) {
  seal_segment(*gcm_, envelope_, next_index(segment.size(), last), last, segment, out);
}

void Stream::open(std::span<const std::byte> sealed_segment, bool last, std::byte* out) {
  require_open(false);
  ended_ = true;
  if (sealed_segment.size() < kSealTagBytes ||
      sealed_segment.size() > kSealSegmentBytes + kSealTagBytes) {
    reject();
  }
  open_segment(*gcm_, envelope_, index_++, last, sealed_segment, out);
  ended_ = last;
}

// An AES-GCM context for one-segment messages. It keeps the key of the most recent sender, so that
// consecutive messages need no new key schedule.
struct Sealer::SmallKey {
  std::mutex mutex;
  std::uint32_t sender = kEveryRank;
  std::uint64_t epoch = 0;
  std::unique_ptr<Gcm> gcm;
};

Sealer::Sealer(const Secret& secret, std::uint32_t rank, std::uint32_t ranks, int key_bits)
    : secret_(secret),
      key_bits_(key_bits),
      rank_(rank),
      ranks_(ranks),
      sealing_(std::make_unique<SmallKey>()),
      opening_(std::make_unique<SmallKey>()) {}
Sealer::~Sealer() = default;

void Sealer::require_peer(std::uint32_t peer) const {
  if (peer >= ranks_) {
    refuse("rank: " + std::to_string(peer) + " is not below " + std::to_string(ranks_) + " ranks");
  }
}

Gcm& Sealer::keyed_for(SmallKey& slot, std::uint32_t sender, std::uint64_t nonce) {
  const std::uint64_t epoch = nonce >> kEpochShift;
  if (slot.sender != sender || slot.epoch != epoch) {
    const std::lock_guard lock(mutex_);
    auto key = small_keys_.find(sender);
    if (key == small_keys_.end() || key->second.first != epoch) {
      const Secret secret = secret_.derive("small from", {sender, epoch});
      key = small_keys_.insert_or_assign(sender, std::pair{epoch, secret}).first;
    }
    slot.gcm = std::make_unique<Gcm>(key->second.second, key_bits_);
    slot.sender = sender;
    slot.epoch = epoch;
  }
  return *slot.gcm;
}

std::uint64_t Sealer::take_nonce(const Envelope& envelope, std::byte* header) {
  if (envelope.sender != rank_) refuse("sender: a rank can seal only its own messages");
  if (envelope.receiver != kEveryRank) require_peer(envelope.receiver);
  const std::uint64_t nonce = nonce_.fetch_add(1, std::memory_order_relaxed);
  if (nonce >= kMaxMessages) {
    throw Error(Failure::exhausted, "this key has no nonces left; make a new one");
  }
  hfp::store(header, 0, nonce);
  return nonce;
}

Stream Sealer::begin_sealing(const Envelope& envelope, std::byte* header) {
  return {stream_key(secret_, rank_, take_nonce(envelope, header)), key_bits_, envelope, true};
}

Stream Sealer::begin_opening(const Envelope& envelope, const std::byte* header) {
  require_peer(envelope.sender);
  return {stream_key(secret_, envelope.sender, hfp::load<std::uint64_t>(header)), key_bits_,
          envelope, false};
}

void Sealer::seal(const Envelope& envelope, std::span<const std::byte> message, std::byte* out) {
  if (message.size() <= kSealSegmentBytes) {
    const std::uint64_t nonce = take_nonce(envelope, out);
    const std::lock_guard lock(sealing_->mutex);
    return seal_segment(keyed_for(*sealing_, rank_, nonce), envelope, nonce, true, message,
                        out + kSealHeaderBytes);
  }
  Stream stream = begin_sealing(envelope, out);
  for (out += kSealHeaderBytes; !message.empty();) {
    const std::size_t bytes = std::min(kSealSegmentBytes, message.size());
    stream.seal(message.first(bytes), bytes == message.size(), out);
    message = message.subspan(bytes);
    out += bytes + kSealTagBytes;
  }
}

void Sealer::open(const Envelope& envelope, std::span<const std::byte> sealed, std::byte* out) {
  require_peer(envelope.sender);
  const std::size_t plain_bytes = opened_size(sealed.size());
  std::span body = sealed.subspan(kSealHeaderBytes);
  if (plain_bytes <= kSealSegmentBytes) {
    const std::lock_guard lock(opening_->mutex);
    const auto nonce = hfp::load<std::uint64_t>(sealed.data());
    return open_segment(keyed_for(*opening_, envelope.sender, nonce), envelope, nonce, true, body,
                        out);
  }
  Stream stream = begin_opening(envelope, sealed.data());
  try {
    for (std::byte* next = out; !body.empty();) {
      const std::size_t bytes = std::min(kSealSegmentBytes + kSealTagBytes, body.size());
      stream.open(body.first(bytes), bytes == body.size(), next);
      body = body.subspan(bytes);
      next += bytes - kSealTagBytes;
    }
  } catch (const Error&) {
    wipe(out, plain_bytes);
    throw;
  }
}

Envelope Sealer::next_to(std::uint32_t receiver, std::uint64_t tag) {
  require_peer(receiver);
  const std::lock_guard lock(mutex_);
  return {rank_, receiver, tag, sequences_[{true, receiver, tag}]++};
}

Envelope Sealer::next_from(std::uint32_t sender, std::uint64_t tag) {
  require_peer(sender);
  const std::lock_guard lock(mutex_);
  return {sender, rank_, tag, sequences_[{false, sender, tag}]++};
}

}  // namespace hear
