// What plugs into Merlin's routers. It is built only where sst-elements is installed.
#include "events.hpp"

// These need events.hpp first.
#include <sst/core/portModule.h>
#include <sst/elements/merlin/router.h>

#include <string>
#include <vector>

#include "failure.hpp"
#include "quantity.hpp"

namespace hear::sim::sst {
namespace {

namespace merlin = SST::Merlin;
using RouterEvent = merlin::internal_router_event;

// A packet of a tree crosses one link, so the port that it comes in by says where it goes. All
// reduction units can therefore share one address, which no host has.
constexpr int kReductionUnit = 1 << 30;

}  // namespace

// Merlin's topologies have endpoints only on their leaves. This topology gives each port of a
// router a twin: a second port that leads to the router's reduction unit. It leaves packets outside
// reduction trees to the topology that it wraps.
class ReductionPorts final : public merlin::Topology {
 public:
  SST_ELI_REGISTER_SUBCOMPONENT(
      ReductionPorts, "hearsst", "reduction_ports", SST_ELI_ELEMENT_VERSION(1, 0, 0),
      "Of a router's 2n ports, the first n belong to the topology inside. "
      "Port n + i joins port i to a hearsst.switch. The logical groups "
      "are port0, port1, ... and reduction.",
      SST::Merlin::Topology)
  SST_ELI_DOCUMENT_SUBCOMPONENT_SLOTS({"topology", "Routes the packets between hosts",
                                       "SST::Merlin::Topology"})

  ReductionPorts(SST::ComponentId_t id, SST::Params& /*params*/, int ports, int router,
                 int virtual_networks)
      : Topology(id),
        links_(ports / 2),
        traffic_(links_),
        inner_(loadUserSubComponent<Topology>("topology", SST::ComponentInfo::SHARE_NONE, links_,
                                              router, virtual_networks)) {
    guarded(*this, [&] {
      if (inner_ == nullptr) refuse("topology: fill this slot with one of Merlin's topologies");
      if (ports % 2 != 0) refuse("num_ports: each port has a twin, so it must be even");
    });
  }

  RouterEvent* process_input(merlin::RtrEvent* event) override {
    if (!is_in_tree(*event)) return inner_->process_input(event);
    auto* inside = new RouterEvent(event);
    inside->setVC(0);
    return inside;
  }

  // Merlin calls this once for each packet, when it reaches the head of an input buffer.
  void route_packet(int port, int virtual_channel, RouterEvent* event) override {
    if (is_twin(port)) {
      event->setNextPort(port - links_);
    } else if (event->getDest() == kReductionUnit) {
      return event->setNextPort(port + links_);
    } else {
      inner_->route_packet(port, virtual_channel, event);
    }
    count(*event);
  }

  RouterEvent* process_UntimedData_input(merlin::RtrEvent* event) override {
    return is_in_tree(*event) ? new RouterEvent(event) : inner_->process_UntimedData_input(event);
  }

  void routeUntimedData(int port, RouterEvent* event, std::vector<int>& ports) override {
    if (!is_twin(port)) return inner_->routeUntimedData(port, event, ports);
    if (auto* query = dynamic_cast<TrafficQuery*>(event->inspectRequest()->inspectPayload())) {
      query->traffic = traffic_[port - links_];
      ports.push_back(port);
    }
  }

  PortState getPortState(int port) const override {
    return is_twin(port) ? R2N : inner_->getPortState(port);
  }
  int getEndpointID(int port) override {
    return is_twin(port) ? kReductionUnit : inner_->getEndpointID(port);
  }
  std::string getPortLogicalGroup(int port) const override {
    return is_twin(port) ? "reduction" : "port" + std::to_string(port);
  }
  void getVCsPerVN(std::vector<int>& counts) override { inner_->getVCsPerVN(counts); }
  void setOutputBufferCreditArray(const int* credits, int virtual_channels) override {
    inner_->setOutputBufferCreditArray(credits, virtual_channels);
  }
  void setOutputQueueLengthsArray(const int* lengths, int virtual_channels) override {
    inner_->setOutputQueueLengthsArray(lengths, virtual_channels);
  }

 private:
  bool is_twin(int port) const { return port >= links_; }
  static bool is_in_tree(merlin::RtrEvent& event) {
    return event.getDest() == kReductionUnit || event.getTrustedSrc() == kReductionUnit;
  }

  void count(RouterEvent& event) {
    PortTraffic& traffic = traffic_[event.getNextPort()];
    traffic.link_bytes += event.inspectRequest()->size_in_bits / 8;
    const auto* ours = dynamic_cast<const RoutedEvent*>(event.inspectRequest()->inspectPayload());
    if (ours == nullptr || ours->is_background()) return;
    traffic.job_bytes += ours->envelope.job_bytes;
    ++traffic.job_packets;
  }

  int links_;
  std::vector<PortTraffic> traffic_;
  Topology* inner_;
};

// Merlin's routers cut through: a packet arrives with its first flit. On a port that sends to a
// router, this module makes it arrive with its last.
class StoreAndForward final : public SST::PortModule {
 public:
  SST_ELI_REGISTER_PORTMODULE(StoreAndForward, "hearsst", "store_and_forward",
                              SST_ELI_ELEMENT_VERSION(1, 0, 0),
                              "Delays each packet that a port sends by its time on the link")
  SST_ELI_DOCUMENT_PARAMS({"link_bw", "(rate) Of the port's link", nullptr})

  explicit StoreAndForward(SST::Params& params) {
    guarded(*this, [&] {
      bytes_per_s_ = read_bytes_per_second(params.find<std::string>("link_bw", "")).value_or(0);
      if (bytes_per_s_ == 0) refuse("link_bw: expected a rate such as \"100Gb/s\"");
    });
  }

  bool installOnSend() override { return true; }
  void interceptHandler(uintptr_t /*key*/, SST::Event*& /*event*/, bool& /*cancel*/) override {}

  // A reduction unit waits for a packet's last flit itself, as a host does.
  void eventSent(uintptr_t /*key*/, SST::Event*& event) override {
    merlin::RtrEvent* packet = packet_in(static_cast<merlin::BaseRtrEvent*>(event));
    if (packet == nullptr || packet->getDest() == kReductionUnit) return;
    event->setDeliveryTime(event->getDeliveryTime() +
                           duration(packet->getSizeInBits() / 8.0, bytes_per_s_));
  }

 private:
  // Null for a credit.
  static merlin::RtrEvent* packet_in(merlin::BaseRtrEvent* event) {
    switch (event->getType()) {
      case merlin::BaseRtrEvent::PACKET: return static_cast<merlin::RtrEvent*>(event);
      case merlin::BaseRtrEvent::INTERNAL:
        return static_cast<RouterEvent*>(event)->getEncapsulatedEvent();
      default: return nullptr;
    }
  }

  StoreAndForward() = default;

  double bytes_per_s_ = 0;

  ImplementSerializable(hear::sim::sst::StoreAndForward);
};

}  // namespace hear::sim::sst
