#include "hear/sim/plan/packet_layout.hpp"

#include <string>
#include <utility>

namespace hear::sim {
namespace {

std::uint64_t granule_bytes(const Plane& plane) {
  return hfp::packed_bytes(plane.lane_bits, 1);
}

Load load_of(Range packets, auto before) {
  const std::uint64_t begin = before(packets.begin);
  const std::uint64_t end = before(packets.end);
  if (packets.size() == 1) return {end - begin, end - begin, end - begin};
  return {before(packets.begin + 1) - begin, end - begin, end - before(packets.end - 1)};
}

}  // namespace

PacketLayout::PacketLayout(Round round, std::uint64_t count, std::uint64_t packet_bytes)
    : round_(std::move(round)),
      count_(count),
      unit_elements_(unit_elements_of(round_, packet_bytes)),
      whole_units_(count / unit_elements_),
      whole_cuts_(cut(unit_elements_, packet_bytes)),
      rest_cuts_(cut(count % unit_elements_, packet_bytes)),
      packets_(whole_units_ * (whole_cuts_.size() - 1) + rest_cuts_.size() - 1) {
  const auto& cuts = whole_units_ > 0 ? whole_cuts_ : rest_cuts_;
  for (std::size_t i = 1; i < cuts.size(); ++i) {
    largest_packet_bytes_ = std::max(largest_packet_bytes_, cuts[i] - cuts[i - 1]);
  }
}

std::vector<std::uint64_t> PacketLayout::cut(std::uint64_t elements,
                                             std::uint64_t packet_bytes) const {
  std::vector<std::uint64_t> cuts{0};
  std::uint64_t filled = 0;
  for (const Plane& plane : round_.planes) {
    const std::uint64_t step = granule_bytes(plane);
    if (step > packet_bytes) {
      refuse("network.packet: lanes of " + std::to_string(plane.lane_bits) +
             " bits need a packet of at least " + std::to_string(step) + " B");
    }
    const std::uint64_t end = filled + plane.bytes(elements);
    while (end - cuts.back() > packet_bytes) {
      filled += (cuts.back() + packet_bytes - filled) / step * step;
      cuts.push_back(filled);
    }
    filled = end;
  }
  if (filled > cuts.back()) cuts.push_back(filled);
  return cuts;
}

PacketLayout::Place PacketLayout::place(std::uint64_t packet) const {
  const std::uint64_t per_unit = whole_cuts_.size() - 1;
  const std::uint64_t unit = std::min(packet / per_unit, whole_units_);
  const std::uint64_t index = packet - unit * per_unit;
  const auto& cuts = unit < whole_units_ ? whole_cuts_ : rest_cuts_;
  return {{unit * unit_elements_, std::min((unit + 1) * unit_elements_, count_)},
          {cuts[index], cuts[index + 1]},
          index + 2 == cuts.size()};
}

std::uint64_t PacketLayout::payload_before(std::uint64_t packet) const {
  if (packet == packets_) return whole_units_ * whole_cuts_.back() + rest_cuts_.back();
  const Place here = place(packet);
  return here.elements.begin / unit_elements_ * whole_cuts_.back() + here.bytes.begin;
}

std::uint64_t PacketLayout::values_before(std::uint64_t packet, std::uint64_t value_bytes) const {
  if (packet == packets_) return count_ * value_bytes;
  const Place here = place(packet);
  if (here.bytes.begin == 0) return here.elements.begin * value_bytes;
  const std::uint64_t elements = here.elements.size();
  return here.elements.begin * value_bytes +
         elements * value_bytes * here.bytes.begin / round_.bytes(elements);
}

Load PacketLayout::payload(Range packets) const {
  return load_of(packets, [&](std::uint64_t packet) { return payload_before(packet); });
}

Load PacketLayout::values(Range packets, std::uint64_t value_bytes) const {
  return load_of(packets, [&](std::uint64_t packet) { return values_before(packet, value_bytes); });
}

void PacketLayout::combine(const Place& packet, std::byte* total, const std::byte* operand) const {
  std::uint64_t plane_begin = 0;
  for (const Plane& plane : round_.planes) {
    const std::uint64_t plane_end = plane_begin + plane.bytes(packet.elements.size());
    const std::uint64_t begin = std::max(plane_begin, packet.bytes.begin);
    const std::uint64_t end = std::min(plane_end, packet.bytes.end);
    if (begin < end) {
      const std::uint64_t skipped = begin - packet.bytes.begin;
      plane.combine(total + skipped, operand + skipped,
                    (end - begin) / granule_bytes(plane) * hfp::granule_lanes(plane.lane_bits));
    }
    plane_begin = plane_end;
  }
}

}  // namespace hear::sim
