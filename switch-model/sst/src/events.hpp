// What travels on SST's links.
#pragma once

// SST needs its configuration before any other of its headers.
#include <sst/core/sst_config.h>

// The rest of SST.
#include <sst/core/event.h>

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "hear/sim/node/node.hpp"

namespace hear::sim::sst {

// Events are serialized only between MPI ranks, which run one build on one kind of machine.
template <typename Plain>
void serialize_raw(SST::Core::Serialization::serializer& ser, Plain& value) {
  static_assert(std::is_trivially_copyable_v<Plain>);
  ser.raw(&value, sizeof(value));
}

// The bytes of a packet group with its headers.
inline std::uint64_t wire_bytes(const PacketGroup& group, const NetworkConfig& network) {
  return group.header.payload.total + group.header.packets.size() * network.header_bytes;
}

class PacketEvent : public SST::Event {
 public:
  PacketEvent() = default;
  explicit PacketEvent(Packets moved) : packets(std::move(moved)) {}

  void serialize_order(SST::Core::Serialization::serializer& ser) override {
    Event::serialize_order(ser);
    bool has_packets = packets != nullptr;
    SST_SER(has_packets);
    if (!has_packets) return;
    if (!packets) packets = make_packets({});
    serialize_raw(ser, packets->header);
    std::size_t bytes = packets->data ? packets->data->size() : 0;
    SST_SER(bytes);
    if (bytes == 0) return;
    if (!packets->data) packets->data = std::make_shared<Bytes>(bytes);
    ser.raw(const_cast<std::byte*>(packets->data->data()), bytes);
  }

  Packets packets;

  ImplementSerializable(hear::sim::sst::PacketEvent);
};

// A port of any node.
struct NodePort {
  NodeId node;
  Port port;

  auto operator<=>(const NodePort&) const = default;
};

// One packet on its way through a SimpleNetwork's routers. Background traffic has no `packets`.
class RoutedEvent final : public PacketEvent {
 public:
  struct Envelope {
    NodePort source;
    NodePort destination;
    std::uint64_t sequence;    // counts the job's packets between these two ports
    std::uint64_t job_bytes;   // with the header; 0 for background traffic
    std::uint64_t link_bytes;  // its size on a link, which its protocol may have stretched
  };

  RoutedEvent() = default;
  RoutedEvent(const Envelope& own_envelope, Packets moved)
      : PacketEvent(std::move(moved)), envelope(own_envelope) {}

  bool is_background() const { return envelope.job_bytes == 0; }

  void serialize_order(SST::Core::Serialization::serializer& ser) override {
    PacketEvent::serialize_order(ser);
    serialize_raw(ser, envelope);
  }

  Envelope envelope{};

  ImplementSerializable(hear::sim::sst::RoutedEvent);
};

// What has left one port of a router.
struct PortTraffic {
  std::uint64_t job_bytes = 0;
  std::uint64_t job_packets = 0;
  std::uint64_t link_bytes = 0;  // of all traffic
};

// After the run, a switch sends this to its router, which returns it with the counts of that port.
class TrafficQuery final : public SST::Event {
 public:
  Event* clone() override { return new TrafficQuery(*this); }

  void serialize_order(SST::Core::Serialization::serializer& ser) override {
    Event::serialize_order(ser);
    serialize_raw(ser, traffic);
  }

  std::optional<PortTraffic> traffic;  // unset until the router answers

  ImplementSerializable(hear::sim::sst::TrafficQuery);
};

// A node's message to itself. It comes after every packet of the same instant.
class WakeEvent final : public SST::Event {
 public:
  WakeEvent() { setPriority(EVENTPRIORITY + 1); }

  ImplementSerializable(hear::sim::sst::WakeEvent);
};

}  // namespace hear::sim::sst
