#include "message/message_format.hpp"

#include <algorithm>
#include <cstring>

#include "hear/types.hpp"

namespace hear::shim {
namespace {

// A link changes key after 2^18 messages, so that none covers more than 2^37 blocks.
constexpr int kEpochShift = 18;
constexpr std::uint32_t kHeadPart = 0;
constexpr std::uint32_t kBodyPart = 1;

}  // namespace

std::optional<Head> parse_head(std::span<const std::byte> plain) {
  static_assert(sizeof(Head) == 24, "a head is sent as it lies in memory");
  Head head;
  if (plain.size() < sizeof(Head)) return std::nullopt;
  std::memcpy(&head, plain.data(), sizeof(Head));
  const std::size_t rest = plain.size() - sizeof(Head);
  if (head.tag < 0 || head.lane > Lane::queued) return std::nullopt;
  bool valid = false;
  if (head.is_chopped()) {
    valid = rest == 0 && head.bytes > 0 && head.bytes <= INT64_MAX && head.chunk_bytes > 0 &&
            head.chunk_bytes <= kMostChunkBytes && head.segments > 0 &&
            head.segments <= kMostSegments;
  } else if (head.carriage == Carriage::in_head) {
    valid = rest == head.bytes && rest <= kMostInlineBytes;
  } else if (head.carriage == Carriage::whole) {
    valid = rest == Gcm::kTagBytes && head.bytes <= kMostChunkBytes;
  } else {
    valid = head.carriage == Carriage::request && rest == 0;
  }
  return valid ? std::optional(head) : std::nullopt;
}

Link::Link(const Secret& communicator, int sender, int receiver, int key_bits)
    : secret_(communicator.derive("messages from", {sender, receiver})), key_bits_(key_bits) {}

const std::shared_ptr<Gcm>& Link::key() {
  if (!key_ || epoch_ != next_ >> kEpochShift) {
    epoch_ = next_ >> kEpochShift;
    key_ = std::make_shared<Gcm>(secret_.derive("epoch", epoch_), key_bits_);
  }
  return key_;
}

void Link::seal_body(std::span<const std::byte> data, std::byte* out, std::byte* tag) {
  key()->seal({next_, kBodyPart}, {}, data, out, tag);
}

std::size_t Link::seal_head(const Head& head, std::size_t rest_bytes, HeadBuffer& buffer) {
  const std::size_t bytes = sizeof(Head) + rest_bytes;
  std::memcpy(buffer.data(), &head, sizeof(Head));
  key()->seal({next_, kHeadPart}, {}, {buffer.data(), bytes}, buffer.data(), buffer.data() + bytes);
  ++next_;
  return bytes + Gcm::kTagBytes;
}

std::optional<Arrival> Link::open_head(std::span<std::byte> sealed) {
  if (sealed.size() < Gcm::kTagBytes) return std::nullopt;
  const std::span plain = sealed.first(sealed.size() - Gcm::kTagBytes);
  if (!key()->open({next_, kHeadPart}, {}, plain, plain.data(), plain.data() + plain.size())) {
    return std::nullopt;
  }
  const std::optional<Head> head = parse_head(plain);
  if (!head) return std::nullopt;
  const std::span rest = plain.subspan(sizeof(Head));
  return Arrival{*head,
                 next_++,
                 {rest.begin(), rest.end()},
                 head->carriage == Carriage::whole ? key_ : nullptr};
}

bool Link::open_body(const Arrival& arrival, std::span<const std::byte> body, std::byte* out) {
  return arrival.key->open({arrival.sequence, kBodyPart}, {}, body, out, arrival.rest.data());
}

void Link::prepare(bool sealing) {
  key()->prepare(sealing, {next_, kHeadPart});
}

std::vector<Gcm> Link::chunk_keys(std::uint64_t sequence, std::size_t copies) const {
  const Secret secret = secret_.derive("chunks", sequence);
  std::vector<Gcm> keys;
  keys.reserve(copies);
  while (keys.size() < copies) keys.emplace_back(secret, key_bits_);
  return keys;
}

Chunk::Chunk(const Head& head, std::uint64_t index)
    : offset(index * head.chunk_bytes),
      bytes(std::min<std::uint64_t>(head.chunk_bytes, head.bytes - offset)),
      index_(index),
      segment_bytes_(ceil_div(bytes, head.segments)) {
  segments = ceil_div(bytes, segment_bytes_);
}

std::uint64_t Chunk::count(const Head& head) {
  return ceil_div(head.bytes, head.chunk_bytes);
}

void Chunk::seal(std::size_t segment, Gcm& key, const std::byte* data, std::byte* wire) const {
  const std::size_t first = segment * segment_bytes_;
  const std::size_t size = std::min(segment_bytes_, bytes - first);
  std::byte* out = wire + first + segment * Gcm::kTagBytes;
  key.seal({index_, static_cast<std::uint32_t>(segment)}, {}, {data + first, size}, out,
           out + size);
}

bool Chunk::open(std::size_t segment, Gcm& key, const std::byte* wire, std::byte* data) const {
  const std::size_t first = segment * segment_bytes_;
  const std::size_t size = std::min(segment_bytes_, bytes - first);
  const std::byte* in = wire + first + segment * Gcm::kTagBytes;
  return key.open({index_, static_cast<std::uint32_t>(segment)}, {}, {in, size}, data + first,
                  in + size);
}

}  // namespace hear::shim
