// What sealed messages are on the wire. It knows no MPI.
//
// All that one process sends to another goes in frames. A frame is sealed whole under the key of
// that pair, with its place in their sequence as the nonce, so one that is replayed, reordered or
// redirected fails. It holds one or more records, each of which starts with a head. Nothing in a
// frame is read before it is authenticated.
//
// A short message follows its head in the frame. A longer one is a body, which travels in library
// messages of its own, under another key and under nonces that its record names. A body that is not
// chopped is exactly as long as the data, because its tag is in the record. So the library sends it
// eagerly exactly when it would have sent the plaintext eagerly.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "base/limits.hpp"
#include "hear/gcm.hpp"

namespace hear::shim {

enum class Protocol : std::uint32_t {
  in_frame,    // the data follows the head
  whole,       // the body is one library message
  chopped,     // the body is a series of chunks
  on_request,  // chopped, once the receiver has sent `request`
  request,     // not a message: the receiver asks for the body with this library tag
};

struct Head {
  std::uint64_t mailbox = 0;  // the context's id plus the stream
  std::int64_t tag = 0;
  std::uint64_t bytes = 0;
  std::int32_t source = 0;  // the sender, as a member of the context
  Protocol protocol = Protocol::in_frame;

  bool is_chopped() const {
    return protocol == Protocol::chopped || protocol == Protocol::on_request;
  }
};

// Describes a body. It follows the head in every record whose protocol is not `in_frame`.
struct Body {
  std::uint64_t first_nonce = 0;  // each chunk takes one
  std::uint64_t chunk_bytes = 0;  // this and `segments` are set only for a chopped body
  std::uint32_t segments = 0;     // of each chunk, each followed by its tag
  std::int32_t library_tag = 0;
  std::array<std::byte, Gcm::kTagBytes> whole_tag{};
};

// The length of a frame with its tag, which is within the eager limit of every library's
// transports.
inline constexpr std::size_t kMostFrameBytes = 4000;
inline constexpr std::size_t kMostRecordBytes = kMostFrameBytes - Gcm::kTagBytes;
inline constexpr std::size_t kMostInlineBytes = kMostRecordBytes - sizeof(Head);

struct Record {
  Head head;
  Body body;
  std::span<const std::byte> data;  // of a message that is `in_frame`

  std::size_t wire_bytes() const {
    return sizeof(Head) + (head.protocol == Protocol::in_frame ? data.size() : sizeof(Body));
  }
  void write_to(std::byte* out) const;
  // Parses the first record in `plain`. Empty unless the record is complete and its fields are
  // within their limits.
  static std::optional<Record> parse(std::span<const std::byte> plain);
};

// The keys and the sequence of the frames from one process to another, for one thread at a time.
class FrameKey {
 public:
  FrameKey(const Secret& transport, int sender, int receiver, int key_bits);

  // In place, and appends the tag. Returns the sealed length.
  std::size_t seal(std::byte* frame, std::size_t plain_bytes);
  // In place. Null if the bytes are not the next frame.
  std::optional<std::span<const std::byte>> open(std::span<std::byte> sealed);

 private:
  Gcm& key();

  Secret secret_;
  int key_bits_;
  std::uint64_t next_ = 0;
  std::uint64_t epoch_ = 0;
  std::optional<Gcm> key_;
};

// The keys of the bodies from one process to another. Any number of threads may use it. The caller
// keeps each nonce to one use.
class BodyKey {
 public:
  BodyKey(const Secret& transport, int sender, int receiver, int key_bits);

  void seal(Gcm::Nonce nonce, std::span<const std::byte> data, std::byte* out, std::byte* tag);
  // False, with `out` zeroed, if the tag does not match.
  bool open(Gcm::Nonce nonce, std::span<const std::byte> sealed, std::byte* out,
            const std::byte* tag);

 private:
  struct Keyed {
    std::uint64_t epoch;
    std::unique_ptr<Gcm> gcm;
  };

  Keyed borrow(Gcm::Nonce nonce);
  void give_back(Keyed keyed);

  Secret secret_;
  int key_bits_;
  std::mutex mutex_;
  std::vector<Keyed> idle_;
};

// One chunk of a chopped message.
class Chunk {
 public:
  Chunk(const Head& head, const Body& body, std::uint64_t index);
  static std::uint64_t count(const Head& head, const Body& body);

  std::size_t sealed_bytes() const { return bytes + segments * Gcm::kTagBytes; }
  // Different threads may work on different segments at the same time.
  void seal(std::size_t segment, BodyKey& key, const std::byte* data, std::byte* wire) const;
  bool open(std::size_t segment, BodyKey& key, const std::byte* wire, std::byte* data) const;

  std::uint64_t offset;
  std::size_t bytes;
  std::size_t segments = 0;

 private:
  std::uint64_t nonce_;
  std::size_t segment_bytes_;
};

}  // namespace hear::shim
