#include "hear/sim/plan/packet_layout.hpp"

#include <string>
#include <utility>

#include "hear/sealed.hpp"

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

std::uint64_t sealed_unit_elements(const Round& round, std::uint64_t packet_bytes) {
  if (packet_bytes < sealed_size(round.bytes(1))) {
    refuse("network.packet: a sealed packet needs at least " +
           std::to_string(sealed_size(round.bytes(1))) + " B");
  }
  return unit_elements_of(round, std::min(packet_bytes - sealed_size(0), kSealSegmentBytes));
}

}  // namespace

PacketLayout::PacketLayout(Round round, const Collective& collective, std::uint64_t packet_bytes)
    : round_(std::move(round)),
      unit_elements_(
          (round_.sealed ? sealed_unit_elements : unit_elements_of)(round_, packet_bytes)),
      striped_elements_(collective.striped_elements()),
      blocks_(collective.blocks()),
      block_elements_((collective.count - striped_elements_) / blocks_),
      whole_units_(block_elements_ / unit_elements_),
      whole_cuts_(cut(unit_elements_, packet_bytes)),
      rest_cuts_(cut(block_elements_ % unit_elements_, packet_bytes)),
      stripe_packets_(collective.stripe / unit_elements_ * (whole_cuts_.size() - 1)),
      striped_packets_(striped_elements_ / unit_elements_ * (whole_cuts_.size() - 1)),
      block_packets_(whole_units_ * (whole_cuts_.size() - 1) + rest_cuts_.size() - 1) {
  const auto& cuts = collective.block_elements() >= unit_elements_ ? whole_cuts_ : rest_cuts_;
  for (std::size_t i = 1; i < cuts.size(); ++i) {
    largest_packet_bytes_ = std::max(largest_packet_bytes_, cuts[i] - cuts[i - 1]);
  }
}

std::vector<std::uint64_t> PacketLayout::cut(std::uint64_t elements,
                                             std::uint64_t packet_bytes) const {
  if (round_.sealed && elements > 0) return {0, sealed_size(round_.bytes(elements))};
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

Range PacketLayout::packets_of(std::uint64_t element) const {
  const std::uint64_t per_unit = whole_cuts_.size() - 1;
  if (element < striped_elements_) {
    return {element / unit_elements_ * per_unit, (element / unit_elements_ + 1) * per_unit};
  }
  const std::uint64_t after_stripes = element - striped_elements_;
  const std::uint64_t block = striped_packets_ + after_stripes / block_elements_ * block_packets_;
  const std::uint64_t in_block = after_stripes % block_elements_ / unit_elements_ * per_unit;
  return {block + in_block, block + std::min(in_block + per_unit, block_packets_)};
}

std::uint64_t PacketLayout::end_of_run(std::uint64_t packet) const {
  if (packet < striped_packets_) return round_up(packet + 1, stripe_packets_);
  return striped_packets_ + round_up(packet - striped_packets_ + 1, block_packets_);
}

PacketLayout::Place PacketLayout::place(std::uint64_t packet) const {
  const std::uint64_t per_unit = whole_cuts_.size() - 1;
  // The first element and the length of the run of units that holds the packet.
  std::uint64_t first = 0;
  std::uint64_t length = striped_elements_;
  if (packet >= striped_packets_) {
    packet -= striped_packets_;
    const std::uint64_t block = blocks_ == 1 ? 0 : packet / block_packets_;
    packet -= block * block_packets_;
    first = striped_elements_ + block * block_elements_;
    length = block_elements_;
  }
  const std::uint64_t unit =
      per_unit == 1 ? packet : std::min(packet / per_unit, length / unit_elements_);
  const std::uint64_t end = (unit + 1) * unit_elements_;
  const std::uint64_t index = packet - unit * per_unit;
  const auto& cuts = end <= length ? whole_cuts_ : rest_cuts_;
  return {{first + end - unit_elements_, first + std::min(end, length)},
          {cuts[index], cuts[index + 1]},
          index + 2 == cuts.size()};
}

std::uint64_t PacketLayout::payload_before(std::uint64_t packet) const {
  const std::uint64_t block_bytes = whole_units_ * whole_cuts_.back() + rest_cuts_.back();
  const auto in_whole_units = [&](std::uint64_t elements) {
    return elements / unit_elements_ * whole_cuts_.back();
  };
  if (packet == packets()) return in_whole_units(striped_elements_) + blocks_ * block_bytes;
  const Place here = place(packet);
  if (packet < striped_packets_ || blocks_ == 1)
    return in_whole_units(here.elements.begin) + here.bytes.begin;
  const std::uint64_t after_stripes = here.elements.begin - striped_elements_;
  return in_whole_units(striped_elements_) + after_stripes / block_elements_ * block_bytes +
         in_whole_units(after_stripes % block_elements_) + here.bytes.begin;
}

std::uint64_t PacketLayout::values_before(std::uint64_t packet, std::uint64_t value_bytes) const {
  if (packet == packets()) return (striped_elements_ + blocks_ * block_elements_) * value_bytes;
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
