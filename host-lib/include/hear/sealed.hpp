// Sealed messages: AES-GCM, in one piece up to a segment's size and as a stream above it.
//
// A message is an 8-byte header, which is the sender's nonce counter, and then its segments, each
// followed by a 16-byte tag. Every segment but the last is full. Buffers must not overlap.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <tuple>

#include "hear/secret.hpp"

namespace hear {

inline constexpr std::size_t kSealHeaderBytes = 8;
inline constexpr std::size_t kSealTagBytes = 16;
inline constexpr std::size_t kSealSegmentBytes = std::size_t{64} * 1024;
// The receiver of a message that every rank may open.
inline constexpr std::uint32_t kEveryRank = UINT32_MAX;

constexpr std::size_t sealed_size(std::size_t plain_bytes) {
  const std::size_t segments = plain_bytes == 0 ? 1 : (plain_bytes - 1) / kSealSegmentBytes + 1;
  return kSealHeaderBytes + plain_bytes + segments * kSealTagBytes;
}

// The inverse of `sealed_size`. Throws Failure::authentication for a size that no message has.
std::size_t opened_size(std::size_t sealed_bytes);

// Authenticated with each segment, and never sent: the receiver states what it expects.
struct Envelope {
  std::uint32_t sender;
  std::uint32_t receiver;
  std::uint64_t tag;
  std::uint64_t sequence;
  std::uint64_t context = 0;  // 0 for a channel's messages; a call sets it for its sealed rounds
};

class Gcm;

// One large message, a segment at a time and in order.
class Stream {
 public:
  Stream(Stream&&) noexcept;
  ~Stream();

  // Writes the segment and its tag.
  void seal(std::span<const std::byte> segment, bool last, std::byte* out);
  // A segment that fails leaves `out` zeroed and ends the stream. So does a wrong `last`, which is
  // how a truncated stream shows.
  void open(std::span<const std::byte> sealed_segment, bool last, std::byte* out);

 private:
  friend class Sealer;
  Stream(const Secret& subkey, int key_bits, const Envelope& envelope, bool sealing);
  void require_open(bool sealing) const;
  std::uint64_t next_index(std::size_t segment_bytes, bool last);

  std::unique_ptr<Gcm> gcm_;
  Envelope envelope_;
  bool sealing_;  // sealing on a receiver's stream would reuse the sender's nonces
  std::uint64_t index_ = 0;
  bool ended_ = false;
};

// One rank's keys for sealed messages on one communicator. Safe from any number of threads.
class Sealer {
 public:
  Sealer(const Secret& secret, std::uint32_t rank, std::uint32_t ranks, int key_bits = 128);
  ~Sealer();

  // Writes sealed_size(message.size()) bytes. The envelope's sender must be this rank.
  void seal(const Envelope& envelope, std::span<const std::byte> message, std::byte* out);
  // Writes opened_size(sealed.size()) bytes, or zeroes them and throws Failure::authentication.
  void open(const Envelope& envelope, std::span<const std::byte> sealed, std::byte* out);

  // For messages of more than one segment. `begin_sealing` writes the header, and `begin_opening`
  // reads it.
  Stream begin_sealing(const Envelope& envelope, std::byte* header);
  Stream begin_opening(const Envelope& envelope, const std::byte* header);

  // The envelopes of an ordered channel: sequence numbers count per peer, direction and tag.
  Envelope next_to(std::uint32_t receiver, std::uint64_t tag);
  Envelope next_from(std::uint32_t sender, std::uint64_t tag);

 private:
  struct SmallKey;
  std::uint64_t take_nonce(const Envelope& envelope, std::byte* header);
  void require_peer(std::uint32_t peer) const;
  Gcm& keyed_for(SmallKey& slot, std::uint32_t sender, std::uint64_t nonce);

  Secret secret_;
  int key_bits_;
  std::uint32_t rank_;
  std::uint32_t ranks_;
  std::atomic<std::uint64_t> nonce_ = 0;
  std::mutex mutex_;
  std::map<std::uint32_t, std::pair<std::uint64_t, Secret>> small_keys_;  // with their epochs
  std::unique_ptr<SmallKey> sealing_;
  std::unique_ptr<SmallKey> opening_;
  std::map<std::tuple<bool, std::uint32_t, std::uint64_t>, std::uint64_t> sequences_;
};

}  // namespace hear
