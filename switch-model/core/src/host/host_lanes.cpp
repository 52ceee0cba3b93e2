#include "host/host_lanes.hpp"

namespace hear::sim {

HostLanes::HostLanes(const ExchangeContext& context, std::uint32_t range)
    : context_(context),
      round_(context.plan().round),
      plan_(*context.plan().hosts),
      range_(range),
      cells_(plan_.cells(plan_.elements(range))),
      lanes_(bytes_of(cells_).size()) {
  for (const Cell& cell : cells_) {
    context_.data->encrypt(context_.round, cell.elements, at(cell.bytes.begin));
  }
}

std::shared_ptr<const Bytes> HostLanes::message(const Leg& leg, std::uint32_t step) {
  const Range elements = plan_.elements(range_, leg.blocks);
  const Range bytes = bytes_of(plan_.cells(elements));
  if (bytes.size() == 0) return nullptr;
  const std::span lanes(at(bytes.begin), bytes.size());
  if (!round_.sealed) return std::make_shared<Bytes>(lanes.begin(), lanes.end());
  auto sealed = std::make_shared<Bytes>(sealed_size(lanes.size()));
  RankData& data = *context_.data;
  data.sealer().seal(data.envelope(context_.round, elements, context_.member, leg.peer, step),
                     lanes, sealed->data());
  return sealed;
}

void HostLanes::merge(const Leg& leg, std::uint32_t step, bool reduces, const Bytes& message) {
  const Range elements = plan_.elements(range_, leg.blocks);
  const std::span cells = plan_.cells(elements);
  const Range bytes = bytes_of(cells);
  Bytes theirs(bytes.size());
  if (round_.sealed) {
    RankData& data = *context_.data;
    data.sealer().open(data.envelope(context_.round, elements, leg.peer, context_.member, step),
                       message, theirs.data());
  } else {
    theirs = message;
  }
  std::byte* own = at(bytes.begin);
  // The lower rank's operand comes first, so that partners get the same bits even from NaNs.
  if (!reduces || leg.peer < context_.member) std::swap_ranges(theirs.begin(), theirs.end(), own);
  if (!reduces) return;
  for (const Cell& cell : cells) {
    const std::uint64_t offset = cell.bytes.begin - bytes.begin;
    round_.combine(own + offset, &theirs[offset], cell.elements.size());
  }
}

void HostLanes::decrypt() {
  for (const Cell& cell : cells_) {
    context_.data->decrypt(context_.round, cell.elements, at(cell.bytes.begin));
  }
}

}  // namespace hear::sim
