#include "host/range_data.hpp"

namespace hear::sim {

RangeData::RangeData(Phase& phase, std::uint8_t round, std::uint32_t range)
    : phase_(phase),
      round_(round),
      range_(range),
      chunks_(plan().hosts->chunks(plan().hosts->elements(range))),
      lanes_(bytes_of(chunks_).size()) {
  for (const Chunk& chunk : chunks_) {
    if (!plan().collective.sends(phase.member(), chunk.elements.begin)) continue;
    phase.data().encrypt(round, chunk.elements, at(chunk.bytes.begin));
  }
}

std::shared_ptr<const Bytes> RangeData::message(const Transfer& transfer, bool sealed) {
  if (chunks_.empty()) return nullptr;
  const std::array<Range, 2> pieces = plan().hosts->elements(range_, transfer.blocks);
  Bytes lanes;
  for (const Range& piece : pieces) {
    const Range bytes = bytes_of(plan().hosts->chunks(piece));
    if (bytes.size() > 0)
      lanes.insert(lanes.end(), at(bytes.begin), at(bytes.begin) + bytes.size());
  }
  if (lanes.empty()) return nullptr;
  if (sealed)
    lanes = phase_.data().seal({round_, pieces[0], phase_.member(), transfer.peer, transfer.tag},
                               lanes);
  return std::make_shared<Bytes>(std::move(lanes));
}

void RangeData::merge(const Transfer& transfer, bool sealed, bool reduces, const Bytes& message) {
  const std::array<Range, 2> pieces = plan().hosts->elements(range_, transfer.blocks);
  Bytes theirs =
      sealed ? phase_.data().open({round_, pieces[0], transfer.peer, phase_.member(), transfer.tag},
                                  message)
             : message;
  std::byte* next = theirs.data();
  for (const Range& piece : pieces) {
    for (const Chunk& chunk : plan().hosts->chunks(piece)) {
      std::byte* own = at(chunk.bytes.begin);
      // The lower rank's operand comes first, so that partners get the same bits even from NaNs.
      if (!reduces || transfer.peer < phase_.member())
        std::swap_ranges(next, next + chunk.bytes.size(), own);
      if (reduces) plan().round->combine(own, next, chunk.elements.size());
      next += chunk.bytes.size();
    }
  }
}

void RangeData::decrypt() {
  for (const Chunk& chunk : chunks_) {
    if (!plan().collective.receives(phase_.member(), chunk.elements.begin)) continue;
    phase_.data().decrypt(round_, chunk.elements, at(chunk.bytes.begin));
  }
}

}  // namespace hear::sim
