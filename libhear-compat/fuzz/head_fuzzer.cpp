// The head parser, on bytes from the network and on bytes that a sender with the key has sealed.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "message/message_format.hpp"

using namespace hear;
using namespace hear::shim;

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

// Whatever a head says, a chunk lies within the message and needs a bounded buffer.
void check_chunk(const Head& head, std::uint64_t index) {
  const Chunk chunk(head, index);
  require(chunk.bytes > 0 && chunk.offset + chunk.bytes <= head.bytes);
  require(chunk.segments > 0 && chunk.segments <= head.segments);
  require(chunk.wire_bytes() <= kMostChunkBytes + kMostSegments * Gcm::kTagBytes);
}

void check_accepted(const Head& head, std::size_t rest_bytes) {
  require(head.tag >= 0 && head.lane <= Lane::queued && head.carriage <= Carriage::request);
  if (head.carriage == Carriage::in_head) require(head.bytes == rest_bytes);
  if (head.carriage == Carriage::whole)
    require(rest_bytes == Gcm::kTagBytes && head.bytes <= kMostChunkBytes);
  if (!head.is_chopped()) return;
  check_chunk(head, 0);
  check_chunk(head, Chunk::count(head) - 1);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Link kFresh(Secret::from_seed(1), 0, 1, 128);
  const std::span input = std::as_bytes(std::span(data, size));
  const std::optional<Head> parsed = parse_head(input);
  if (parsed) check_accepted(*parsed, size - sizeof(Head));

  Link receiver = kFresh;
  std::vector forged(input.begin(), input.end());
  require(!receiver.open_head(forged));

  if (size < sizeof(Head) || size > sizeof(Head) + kMostInlineBytes) return 0;
  Head head;
  HeadBuffer buffer;
  std::memcpy(&head, data, sizeof(Head));
  std::memcpy(buffer.data(), data, size);
  const std::size_t sealed_bytes = Link(kFresh).seal_head(head, size - sizeof(Head), buffer);
  const std::optional<Arrival> arrival = receiver.open_head({buffer.data(), sealed_bytes});
  require(arrival.has_value() == parsed.has_value());
  if (arrival) require(std::ranges::equal(arrival->rest, input.subspan(sizeof(Head))));
  return 0;
}
