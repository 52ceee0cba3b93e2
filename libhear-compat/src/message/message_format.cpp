#include "message/message_format.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "hear/types.hpp"

namespace hear::shim {
namespace {

// Keys change after so many nonces that none covers more than 2^33 blocks.
constexpr int kFrameEpochShift = 24;
constexpr int kBodyEpochShift = 15;

static_assert(sizeof(Head) == 32 && sizeof(Body) == 40, "they are sent as they lie in memory");

bool is_valid(const Head& head, const Body& body) {
  if (body.library_tag < 0) return false;
  if (head.protocol == Protocol::whole) return head.bytes <= kMostChunkBytes;
  if (!head.is_chopped()) return head.protocol == Protocol::request;
  return head.bytes > 0 && head.bytes <= INT64_MAX && body.chunk_bytes > 0 &&
         body.chunk_bytes <= kMostChunkBytes && body.segments > 0 && body.segments <= kMostSegments;
}

}  // namespace

void Record::write_to(std::byte* out) const {
  std::memcpy(out, &head, sizeof(Head));
  if (head.protocol != Protocol::in_frame) {
    std::memcpy(out + sizeof(Head), &body, sizeof(Body));
  } else if (!data.empty()) {
    std::memcpy(out + sizeof(Head), data.data(), data.size());
  }
}

std::optional<Record> Record::parse(std::span<const std::byte> plain) {
  if (plain.size() < sizeof(Head)) return std::nullopt;
  Record record;
  std::memcpy(&record.head, plain.data(), sizeof(Head));
  const std::span rest = plain.subspan(sizeof(Head));
  if (record.head.tag < 0 || record.head.source < 0) return std::nullopt;
  if (record.head.protocol == Protocol::in_frame) {
    if (record.head.bytes > rest.size()) return std::nullopt;
    record.data = rest.first(record.head.bytes);
    return record;
  }
  if (rest.size() < sizeof(Body)) return std::nullopt;
  std::memcpy(&record.body, rest.data(), sizeof(Body));
  return is_valid(record.head, record.body) ? std::optional(record) : std::nullopt;
}

FrameKey::FrameKey(const Secret& transport, int sender, int receiver, int key_bits)
    : secret_(transport.derive("frames from", {sender, receiver})), key_bits_(key_bits) {}

Gcm& FrameKey::key() {
  if (!key_ || epoch_ != next_ >> kFrameEpochShift) {
    epoch_ = next_ >> kFrameEpochShift;
    key_.emplace(secret_.derive("epoch", epoch_), key_bits_);
  }
  return *key_;
}

std::size_t FrameKey::seal(std::byte* frame, std::size_t plain_bytes) {
  Gcm& gcm = key();
  gcm.seal({next_++, 0}, {}, {frame, plain_bytes}, frame, frame + plain_bytes);
  return plain_bytes + Gcm::kTagBytes;
}

std::optional<std::span<const std::byte>> FrameKey::open(std::span<std::byte> sealed) {
  if (sealed.size() < Gcm::kTagBytes) return std::nullopt;
  const std::span plain = sealed.first(sealed.size() - Gcm::kTagBytes);
  if (!key().open({next_, 0}, {}, plain, plain.data(), plain.data() + plain.size()))
    return std::nullopt;
  ++next_;
  return plain;
}

BodyKey::BodyKey(const Secret& transport, int sender, int receiver, int key_bits)
    : secret_(transport.derive("bodies from", {sender, receiver})), key_bits_(key_bits) {}

BodyKey::Keyed BodyKey::borrow(Gcm::Nonce nonce) {
  const std::uint64_t epoch = nonce.counter >> kBodyEpochShift;
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find(idle_, epoch, &Keyed::epoch);
  if (found != idle_.end()) {
    Keyed keyed = std::move(*found);
    idle_.erase(found);
    return keyed;
  }
  if (!idle_.empty()) idle_.erase(idle_.begin());  // keeps at most one context for each thread
  lock.unlock();
  return {epoch, std::make_unique<Gcm>(secret_.derive("epoch", epoch), key_bits_)};
}

void BodyKey::give_back(Keyed keyed) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(keyed));
}

void BodyKey::seal(Gcm::Nonce nonce, std::span<const std::byte> data, std::byte* out,
                   std::byte* tag) {
  Keyed keyed = borrow(nonce);
  keyed.gcm->seal(nonce, {}, data, out, tag);
  give_back(std::move(keyed));
}

bool BodyKey::open(Gcm::Nonce nonce, std::span<const std::byte> sealed, std::byte* out,
                   const std::byte* tag) {
  Keyed keyed = borrow(nonce);
  const bool authentic = keyed.gcm->open(nonce, {}, sealed, out, tag);
  give_back(std::move(keyed));
  return authentic;
}

Chunk::Chunk(const Head& head, const Body& body, std::uint64_t index)
    : offset(index * body.chunk_bytes),
      bytes(std::min(body.chunk_bytes, head.bytes - offset)),
      nonce_(body.first_nonce + index),
      segment_bytes_(ceil_div(bytes, body.segments)) {
  segments = ceil_div(bytes, segment_bytes_);
}

std::uint64_t Chunk::count(const Head& head, const Body& body) {
  return ceil_div(head.bytes, body.chunk_bytes);
}

void Chunk::seal(std::size_t segment, BodyKey& key, const std::byte* data, std::byte* wire) const {
  const std::size_t first = segment * segment_bytes_;
  const std::size_t size = std::min(segment_bytes_, bytes - first);
  std::byte* out = wire + first + segment * Gcm::kTagBytes;
  key.seal({nonce_, static_cast<std::uint32_t>(segment)}, {data + first, size}, out, out + size);
}

bool Chunk::open(std::size_t segment, BodyKey& key, const std::byte* wire, std::byte* data) const {
  const std::size_t first = segment * segment_bytes_;
  const std::size_t size = std::min(segment_bytes_, bytes - first);
  const std::byte* in = wire + first + segment * Gcm::kTagBytes;
  return key.open({nonce_, static_cast<std::uint32_t>(segment)}, {in, size}, data + first,
                  in + size);
}

}  // namespace hear::shim
