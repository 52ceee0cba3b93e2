// A node's ports as endpoints of a SimpleNetwork, such as Merlin.
//
// The network moves single packets, takes them only while it has credits, and may reorder them.
// A node sees none of that: it gets each packet once all of it has arrived, and in the order sent.
#pragma once

#include "events.hpp"

// These need events.hpp first.
#include <sst/core/componentExtension.h>
#include <sst/core/interfaces/simpleNetwork.h>
#include <sst/core/link.h>
#include <sst/core/shared/sharedMap.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace hear::sim::sst {

inline constexpr const char* kNetworkSlot = "networkIF";

class NetworkPorts final : public SST::ComponentExtension {
 public:
  struct Options {
    std::string run_name;  // under which the run's components publish their addresses
    // Whether the switch is a router's reduction unit. Each of its ports is then joined to a port
    // of the router, and the router charges the switch's latency.
    bool in_router;
    // If this is not empty, an interface of this type is loaded on each of the component's own
    // ports, in place of the interfaces in its slots. Only on such ports can a script add a port
    // module.
    std::string interface_type;
    SST::Params interface_parameters;
    std::function<void(Port, Packets)> deliver;
  };

  NetworkPorts(SST::ComponentId_t id, const Node* node, Options options);

  // The node's first ports are in the network. A host's others lead to its scale-up switch.
  Port ports() const { return static_cast<Port>(interface_of_port_.size()); }
  void send(Send sent);

  // SST's phases, which a component passes on.
  void init(unsigned phase) override;
  void setup() override;
  void complete(unsigned phase) override;
  void finish() override;

  // For a switch in a router, replaces the switch's own traffic with all that the router sent.
  void add_router_traffic(Report& report) const;

 private:
  using Network = SST::Interfaces::SimpleNetwork;
  using Statistic = SST::Statistics::Statistic<std::uint64_t>;
  using Routed = std::unique_ptr<RoutedEvent>;
  using Ends = std::pair<NodePort, NodePort>;

  // The job and the background traffic take turns once the network holds them up, as the queues of
  // a NIC do. In one queue, a load beyond what the network carries would starve the job.
  struct Interface {
    Network* network;
    double bytes_per_s = 0;
    std::deque<Routed> job;
    std::deque<Routed> background;  // whole bursts
    bool is_turn_of_background = false;
    std::optional<Time> stalled_since_ps;
    Statistic* stall_ps;
    Statistic* reordered_packets;
    std::optional<PortTraffic> router_traffic;
  };

  struct Inbox {
    std::uint64_t next = 0;
    std::map<std::uint64_t, Routed> early;
  };

  std::vector<Network*> load_from_slots(Port ports);
  std::vector<Network*> load_on_ports(Port ports);
  void add_interface(Network* network);
  Time now() const { return static_cast<Time>(getCurrentSimCycle()); }
  Interface& interface_of(Port port) { return interfaces_[interface_of_port_[port]]; }
  Network::nid_t address_of(NodePort port) const;

  void on_departure(SST::Event* event);
  bool on_room(int virtual_network, std::size_t index);
  void inject(Interface& interface);
  std::uint64_t next_packet_bytes(const RoutedEvent& queued) const;
  Routed take_packet(std::deque<Routed>& queue) const;

  bool on_head(int virtual_network, std::size_t index);
  void on_tail(SST::Event* event);

  const Node& node_;
  Options options_;
  std::deque<Interface> interfaces_;
  std::vector<std::size_t> interface_of_port_;
  SST::Link* departures_ = nullptr;
  SST::Link* tails_ = nullptr;
  SST::Shared::SharedMap<std::uint64_t, Network::nid_t> addresses_;
  bool has_published_ = false;
  std::map<Ends, std::uint64_t> sent_;
  std::map<Ends, Inbox> inboxes_;
};

}  // namespace hear::sim::sst
