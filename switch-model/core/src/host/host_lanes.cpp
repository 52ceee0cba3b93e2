#include "host/host_lanes.hpp"

namespace hear::sim {

HostLanes::HostLanes(Phase& phase, std::uint8_t round, std::uint32_t range)
    : phase_(phase),
      round_(round),
      range_(range),
      cells_(plan().hosts->cells(plan().hosts->elements(range))),
      lanes_(bytes_of(cells_).size()) {
  for (const Cell& cell : cells_) {
    if (!plan().collective.sends(phase.member(), cell.elements.begin)) continue;
    phase.data().encrypt(round, cell.elements, at(cell.bytes.begin));
  }
}

std::shared_ptr<const Bytes> HostLanes::message(const Transfer& transfer, bool sealed) {
  if (cells_.empty()) return nullptr;
  const std::array<Range, 2> pieces = plan().hosts->elements(range_, transfer.blocks);
  Bytes lanes;
  for (const Range& piece : pieces) {
    const Range bytes = bytes_of(plan().hosts->cells(piece));
    if (bytes.size() > 0)
      lanes.insert(lanes.end(), at(bytes.begin), at(bytes.begin) + bytes.size());
  }
  if (lanes.empty()) return nullptr;
  if (sealed)
    lanes = phase_.data().seal({round_, pieces[0], phase_.member(), transfer.peer, transfer.tag},
                               lanes);
  return std::make_shared<Bytes>(std::move(lanes));
}

void HostLanes::merge(const Transfer& transfer, bool sealed, bool reduces, const Bytes& message) {
  const std::array<Range, 2> pieces = plan().hosts->elements(range_, transfer.blocks);
  Bytes theirs =
      sealed ? phase_.data().open({round_, pieces[0], transfer.peer, phase_.member(), transfer.tag},
                                  message)
             : message;
  std::byte* next = theirs.data();
  for (const Range& piece : pieces) {
    for (const Cell& cell : plan().hosts->cells(piece)) {
      std::byte* own = at(cell.bytes.begin);
      // The lower rank's operand comes first, so that partners get the same bits even from NaNs.
      if (!reduces || transfer.peer < phase_.member())
        std::swap_ranges(next, next + cell.bytes.size(), own);
      if (reduces) plan().round->combine(own, next, cell.elements.size());
      next += cell.bytes.size();
    }
  }
}

void HostLanes::decrypt() {
  for (const Cell& cell : cells_) {
    if (!plan().collective.receives(phase_.member(), cell.elements.begin)) continue;
    phase_.data().decrypt(round_, cell.elements, at(cell.bytes.begin));
  }
}

}  // namespace hear::sim
