// How a round is cut into packets that a switch can reduce one by one.
//
// A unit is as many granules as fit in a packet, and is encrypted in one go. A granule that is
// larger than a packet is a unit of several packets, cut between lanes. No unit holds elements of
// two blocks. In a sealed round, each packet is a sealed message of its own.
#pragma once

#include <cstdint>
#include <vector>

#include "hear/plane.hpp"
#include "hear/sim/config/timing.hpp"
#include "hear/sim/plan/collective.hpp"

namespace hear::sim {

inline std::uint64_t unit_elements_of(const Round& round, std::uint64_t packet_bytes) {
  return std::max<std::uint64_t>(packet_bytes / round.bytes(round.granule), 1) * round.granule;
}

class PacketLayout {
 public:
  // The collective's stripe must be a whole number of units.
  PacketLayout(Round round, const Collective& collective, std::uint64_t packet_bytes);

  std::uint64_t packets() const { return striped_packets_ + blocks_ * block_packets_; }
  // The packets of the unit that holds an element.
  Range packets_of(std::uint64_t element) const;
  // The packet after the last of this one's stripe or block.
  std::uint64_t end_of_run(std::uint64_t packet) const;
  const Round& round() const { return round_; }
  std::uint64_t unit_elements() const { return unit_elements_; }
  std::uint64_t largest_packet_bytes() const { return largest_packet_bytes_; }

  struct Place {
    Range elements;  // of the packet's unit
    Range bytes;     // of the packet, within the unit's wire form
    bool ends_unit;
  };
  Place place(std::uint64_t packet) const;

  // The payload bytes of a packet group, and its share of the plaintext at `value_bytes` a value.
  Load payload(Range packets) const;
  Load values(Range packets, std::uint64_t value_bytes) const;

  // Applies the lane operations to one packet.
  void combine(const Place& packet, std::byte* total, const std::byte* operand) const;

 private:
  std::vector<std::uint64_t> cut(std::uint64_t elements, std::uint64_t packet_bytes) const;
  std::uint64_t payload_before(std::uint64_t packet) const;
  std::uint64_t values_before(std::uint64_t packet, std::uint64_t value_bytes) const;

  Round round_;
  std::uint64_t unit_elements_;
  std::uint64_t striped_elements_;
  std::uint32_t blocks_;
  std::uint64_t block_elements_;  // the elements of each block that follow the stripes
  std::uint64_t whole_units_;     // the whole units in `block_elements_`
  // The byte offsets of the packets' boundaries, in a whole unit and in a block's last, shorter
  // one.
  std::vector<std::uint64_t> whole_cuts_;
  std::vector<std::uint64_t> rest_cuts_;
  std::uint64_t stripe_packets_;
  std::uint64_t striped_packets_;
  std::uint64_t block_packets_;
  std::uint64_t largest_packet_bytes_ = 0;
};

}  // namespace hear::sim
