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

class TrainEvent final : public SST::Event {
 public:
  TrainEvent() = default;
  explicit TrainEvent(Train moved) : train(std::move(moved)) {}

  // Used only between MPI ranks, which run one build on one kind of machine.
  void serialize_order(SST::Core::Serialization::serializer& ser) override {
    static_assert(std::is_trivially_copyable_v<Train::Header>);
    Event::serialize_order(ser);
    ser.raw(&train.header, sizeof(train.header));
    std::size_t bytes = train.data ? train.data->size() : 0;
    SST_SER(bytes);
    if (bytes == 0) return;
    if (!train.data) train.data = std::make_shared<Bytes>(bytes);
    ser.raw(const_cast<std::byte*>(train.data->data()), bytes);
  }

  Train train{};

  ImplementSerializable(hear::sim::sst::TrainEvent);
};

// A node's message to itself. It comes after every train of the same instant.
class WakeEvent final : public SST::Event {
 public:
  WakeEvent() { setPriority(EVENTPRIORITY + 1); }

  ImplementSerializable(hear::sim::sst::WakeEvent);
};

}  // namespace hear::sim::sst
