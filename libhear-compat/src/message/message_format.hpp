// What a sealed message is on the wire. It knows no MPI.
//
// Every message from one rank to another on a communicator starts with a head, sealed whole under
// the key of that pair, with its place in their sequence as the nonce. Nothing is read before it is
// authenticated, and a head that is replayed, reordered or redirected cannot be.
//
// A longer message's body follows apart. A whole body is exactly as long as the data, with its tag
// in the head, so the library sends it eagerly just when it would have sent the data so.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "hear/gcm.hpp"

namespace hear::shim {

// With its head, this is below every transport's eager limit.
inline constexpr std::size_t kMostInlineBytes = 768;
inline constexpr std::size_t kMostChunkBytes = std::size_t{4} << 20;
inline constexpr std::size_t kMostSegments = 64;

enum class Carriage : std::uint8_t {
  in_head,
  whole,
  chopped,
  on_request,  // chopped, once the receiver has sent `request`
  request,     // no message: `bytes` is the sequence number of the one that is wanted
};

// The program's own messages, and those of the blocking and the queued collectives.
enum class Lane : std::uint8_t { program, direct, queued };

// Indices of the sender's and the receiver's MPIX_Stream, on which a receive must agree.
struct StreamPair {
  std::uint8_t source = 0;
  std::uint8_t target = 0;
  bool operator==(const StreamPair&) const = default;
};

struct Head {
  std::uint64_t bytes = 0;
  std::int32_t tag = 0;
  std::uint32_t chunk_bytes = 0;  // these two when chopped
  std::uint32_t segments = 0;     // of each chunk, each followed by its tag
  Carriage carriage = Carriage::in_head;
  Lane lane = Lane::program;
  StreamPair streams;

  bool is_chopped() const {
    return carriage == Carriage::chopped || carriage == Carriage::on_request;
  }
};

using HeadBuffer = std::array<std::byte, sizeof(Head) + kMostInlineBytes + Gcm::kTagBytes>;

// Null unless these bytes are a head whose fields are within their limits, and what must follow it.
std::optional<Head> parse_head(std::span<const std::byte> plain);

// An authenticated head.
struct Arrival {
  Head head;
  std::uint64_t sequence;
  std::vector<std::byte> rest;  // the data, or a whole body's tag
  std::shared_ptr<Gcm> key;     // of a whole body
};

// The keys and the sequence of the messages from one rank to another.
class Link {
 public:
  Link(const Secret& communicator, int sender, int receiver, int key_bits);

  std::uint64_t next() const { return next_; }

  // The next message's whole body. Call it at most once, before `seal_head`.
  void seal_body(std::span<const std::byte> data, std::byte* out, std::byte* tag);
  // `rest_bytes` already follow the head's place in the buffer. Returns the sealed length.
  std::size_t seal_head(const Head& head, std::size_t rest_bytes, HeadBuffer& buffer);

  // Opens in place. Null if the bytes are not the next head.
  std::optional<Arrival> open_head(std::span<std::byte> sealed);
  static bool open_body(const Arrival& arrival, std::span<const std::byte> body, std::byte* out);

  // Does what it can for the next head, while nobody waits for it.
  void prepare(bool sealing);

  // A chopped message has a key of its own; one copy for each thread.
  std::vector<Gcm> chunk_keys(std::uint64_t sequence, std::size_t copies) const;

 private:
  const std::shared_ptr<Gcm>& key();

  Secret secret_;
  int key_bits_;
  std::uint64_t next_ = 0;
  std::uint64_t epoch_ = 0;
  std::shared_ptr<Gcm> key_;
};

// One chunk of a chopped message.
class Chunk {
 public:
  Chunk(const Head& head, std::uint64_t index);
  static std::uint64_t count(const Head& head);

  std::size_t wire_bytes() const { return bytes + segments * Gcm::kTagBytes; }
  // Segments may be done at once, each under its own copy of the key.
  void seal(std::size_t segment, Gcm& key, const std::byte* data, std::byte* wire) const;
  bool open(std::size_t segment, Gcm& key, const std::byte* wire, std::byte* data) const;

  std::uint64_t offset;
  std::size_t bytes;
  std::size_t segments = 0;

 private:
  std::uint64_t index_;
  std::size_t segment_bytes_;
};

}  // namespace hear::shim
