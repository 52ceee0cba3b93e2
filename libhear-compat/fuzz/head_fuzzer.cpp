// The parser of a frame's records, on bytes that a sender with the key has sealed; and the opening
// of frames, on bytes from the network.
#include <algorithm>
#include <cstdlib>
#include <vector>

#include "message/message_format.hpp"

using namespace hear;
using namespace hear::shim;

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

// Whatever a head says, a chunk lies within the message and needs a bounded buffer.
void check_chunk(const Record& record, std::uint64_t index) {
  const Chunk chunk(record.head, record.body, index);
  require(chunk.bytes > 0 && chunk.offset + chunk.bytes <= record.head.bytes);
  require(chunk.segments > 0 && chunk.segments <= record.body.segments);
  require(chunk.sealed_bytes() <= kMostChunkBytes + kMostSegments * Gcm::kTagBytes);
}

void check_accepted(const Record& record, std::span<const std::byte> input) {
  const Head& head = record.head;
  require(head.tag >= 0 && head.protocol <= Protocol::request);
  require(record.wire_bytes() <= input.size());
  std::vector<std::byte> written(record.wire_bytes());
  record.write_to(written.data());
  require(std::ranges::equal(written, input.first(written.size())));
  if (head.protocol == Protocol::whole) require(head.bytes <= kMostChunkBytes);
  if (!head.is_chopped()) return;
  check_chunk(record, 0);
  check_chunk(record, Chunk::count(head, record.body) - 1);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static FrameKey sender(Secret::from_seed(1), 0, 1, 128);
  static FrameKey receiver(Secret::from_seed(1), 0, 1, 128);
  const std::span input = std::as_bytes(std::span(data, size));
  for (std::span rest = input; const std::optional<Record> record = Record::parse(rest);
       rest = rest.subspan(record->wire_bytes())) {
    check_accepted(*record, rest);
  }

  std::vector frame(input.begin(), input.end());
  require(!receiver.open(frame));
  frame.assign(input.begin(), input.end());
  frame.resize(size + Gcm::kTagBytes);
  sender.seal(frame.data(), size);
  const auto opened = receiver.open(frame);
  require(opened && std::ranges::equal(*opened, input));
  return 0;
}
