// What travels on SST's links.
#pragma once

// SST needs its configuration before any other of its headers.
#include <sst/core/sst_config.h>

// The rest of SST.
#include <sst/core/event.h>

#include <type_traits>
#include <utility>

#include "hear/sim/node/node.hpp"

namespace hear::sim::sst {

class PacketEvent final : public SST::Event {
 public:
  PacketEvent() = default;
  explicit PacketEvent(Packets moved) : packets(std::move(moved)) {}

  // Used only between MPI ranks, which run one build on one kind of machine.
  void serialize_order(SST::Core::Serialization::serializer& ser) override {
    static_assert(std::is_trivially_copyable_v<PacketGroup::Header>);
    Event::serialize_order(ser);
    if (!packets) packets = make_packets({});
    ser.raw(&packets->header, sizeof(packets->header));
    std::size_t bytes = packets->data ? packets->data->size() : 0;
    SST_SER(bytes);
    if (bytes == 0) return;
    if (!packets->data) packets->data = std::make_shared<Bytes>(bytes);
    ser.raw(const_cast<std::byte*>(packets->data->data()), bytes);
  }

  Packets packets;

  ImplementSerializable(hear::sim::sst::PacketEvent);
};

// A node's message to itself. It comes after every packet of the same instant.
class WakeEvent final : public SST::Event {
 public:
  WakeEvent() { setPriority(EVENTPRIORITY + 1); }

  ImplementSerializable(hear::sim::sst::WakeEvent);
};

}  // namespace hear::sim::sst
