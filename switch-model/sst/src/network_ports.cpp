#include "network_ports.hpp"

#include <stdexcept>
#include <utility>

#include "failure.hpp"

namespace hear::sim::sst {
namespace {

constexpr int kVirtualNetworks = 1;
constexpr int kVirtualNetwork = 0;

std::uint64_t key_of(NodePort port) {
  return std::uint64_t{port.node} << 32 | port.port;
}

std::string describe(NodePort port) {
  return "port " + std::to_string(port.port) + " of node " + std::to_string(port.node);
}

int bits_of(std::uint64_t bytes) {
  return static_cast<int>(std::min<std::uint64_t>(8 * bytes, INT32_MAX));
}

void require_single_lossless_packets(const Config& config) {
  if (config.faults.loss > 0) refuse("fault.loss: a network with credits loses nothing; remove it");
  if (config.network.segment_packets > 1) {
    refuse("network.segment: a network moves single packets; remove it");
  }
  if (config.run.abridged.only_step || !config.run.abridged.known.empty()) {
    refuse("run.abridged: a run on a network is never abridged; remove it");
  }
}

}  // namespace

NetworkPorts::NetworkPorts(SST::ComponentId_t id, const Node* node, Options options)
    : ComponentExtension(id), node_(*node), options_(std::move(options)) {
  const Topology& topology = *node_.fabric().topology;
  require_single_lossless_packets(node_.config());
  if (topology.is_scale_up_switch(node_.id())) {
    refuse(std::string(kNetworkSlot) + ": a scale-up switch has links to its host, and no network");
  }
  const Port ports = node_.id() < topology.hosts()
                         ? topology.nics()
                         : static_cast<Port>(topology.peers(node_.id()).size());
  const std::vector<Network*> networks =
      options_.interface_type.empty() ? load_from_slots(ports) : load_on_ports(ports);
  for (Network* network : networks) add_interface(network);
  for (Port port = 0; port < ports; ++port) {
    interface_of_port_.push_back(networks.size() == 1 ? 0 : port);
  }
  departures_ =
      configureSelfLink("departures", "1ps",
                        new SST::Event::Handler<NetworkPorts, &NetworkPorts::on_departure>(this));
  tails_ = configureSelfLink("tails", "1ps",
                             new SST::Event::Handler<NetworkPorts, &NetworkPorts::on_tail>(this));
  addresses_.initialize("hearsst.addresses." + options_.run_name);
}

std::vector<NetworkPorts::Network*> NetworkPorts::load_from_slots(Port ports) {
  const std::unique_ptr<SST::SubComponentSlotInfo> slots(getSubComponentSlotInfo(kNetworkSlot));
  const auto count = static_cast<Port>(slots->getMaxPopulatedSlotNumber() + 1);
  if (!slots->isAllPopulated() || (count != ports && (count != 1 || options_.in_router))) {
    refuse(std::string(kNetworkSlot) + ": fill one slot for each of the node's " +
           std::to_string(ports) + " ports" + (options_.in_router ? "" : ", or slot 0 for all"));
  }
  std::vector<Network*> networks;
  slots->createAll(networks, SST::ComponentInfo::SHARE_NONE, kVirtualNetworks);
  return networks;
}

std::vector<NetworkPorts::Network*> NetworkPorts::load_on_ports(Port ports) {
  std::vector<Network*> networks;
  for (Port port = 0; port < ports; ++port) {
    options_.interface_parameters.insert("port_name", "port" + std::to_string(port));
    networks.push_back(loadAnonymousSubComponent<Network>(
        options_.interface_type, kNetworkSlot, static_cast<int>(port),
        SST::ComponentInfo::SHARE_PORTS | SST::ComponentInfo::INSERT_STATS,
        options_.interface_parameters, kVirtualNetworks));
    if (networks.back() == nullptr) refuse("interface: it is no SimpleNetwork");
  }
  return networks;
}

void NetworkPorts::add_interface(Network* network) {
  const std::size_t index = interfaces_.size();
  const std::string port = "port" + std::to_string(index);
  network->setNotifyOnReceive(
      new Network::Handler<NetworkPorts, &NetworkPorts::on_head, std::size_t>(this, index));
  network->setNotifyOnSend(
      new Network::Handler<NetworkPorts, &NetworkPorts::on_room, std::size_t>(this, index));
  Interface& interface = interfaces_.emplace_back();
  interface.network = network;
  interface.stall_ps = registerStatistic<std::uint64_t>("port_stall_ps", port);
  interface.reordered_packets = registerStatistic<std::uint64_t>("port_reordered_packets", port);
}

void NetworkPorts::init(unsigned phase) {
  for (const Interface& interface : interfaces_) interface.network->init(phase);
  const auto is_ready = [](const Interface& each) { return each.network->isNetworkInitialized(); };
  if (has_published_ || !std::ranges::all_of(interfaces_, is_ready)) return;
  for (Port port = 0; port < ports(); ++port) {
    addresses_.write(key_of({node_.id(), port}), interface_of(port).network->getEndpointID());
  }
  addresses_.publish();
  has_published_ = true;
}

void NetworkPorts::setup() {
  const NetworkConfig& network = node_.config().network;
  const std::uint64_t packet_bytes = network.packet_bytes + network.header_bytes;
  for (Interface& interface : interfaces_) {
    interface.network->setup();
    const SST::UnitAlgebra& rate = interface.network->getLinkBW();
    interface.bytes_per_s = rate.getDoubleValue() / (rate.hasUnits("b/s") ? 8 : 1);
    if (!interface.network->spaceToSend(kVirtualNetwork, bits_of(packet_bytes))) {
      refuse("network.packet: with its header it takes " + std::to_string(packet_bytes) +
             " B, which the output buffer of " + kNetworkSlot + " cannot hold; enlarge that");
    }
  }
}

void NetworkPorts::complete(unsigned phase) {
  for (Interface& interface : interfaces_) {
    Network& network = *interface.network;
    network.complete(phase);
    if (options_.in_router && phase == 0) {
      const Network::nid_t self = network.getEndpointID();
      network.sendUntimedData(new Network::Request(self, self, 0, true, true, new TrafficQuery));
    }
    while (const std::unique_ptr<Network::Request> request{network.recvUntimedData()}) {
      if (const auto* answer = dynamic_cast<const TrafficQuery*>(request->inspectPayload())) {
        interface.router_traffic = answer->traffic;
      }
    }
  }
}

void NetworkPorts::finish() {
  for (const Interface& interface : interfaces_) interface.network->finish();
}

void NetworkPorts::add_router_traffic(Report& report) const {
  if (!options_.in_router) return;
  report.traffic = {};
  report.used_links = 0;
  report.links_busy_ps = 0;
  report.busiest_link_ps = 0;
  for (const Interface& interface : interfaces_) {
    if (!interface.router_traffic) {
      refuse("in_router: the router has no hearsst.reduction_ports, so times are wrong; remove it");
    }
    const PortTraffic& traffic = *interface.router_traffic;
    const Time busy_ps = duration(static_cast<double>(traffic.link_bytes), interface.bytes_per_s);
    report.traffic.sent_bytes += traffic.job_bytes;
    report.traffic.sent_packets += traffic.job_packets;
    report.used_links += busy_ps > 0 ? 1 : 0;
    report.links_busy_ps += static_cast<double>(busy_ps);
    report.busiest_link_ps = std::max(report.busiest_link_ps, busy_ps);
  }
}

NetworkPorts::Network::nid_t NetworkPorts::address_of(NodePort port) const {
  const auto found = addresses_.find(key_of(port));
  if (found == addresses_.end()) {
    refuse("node: the run needs node " + std::to_string(port.node) +
           ", but no component on the network has that number and the same parameters");
  }
  return found->second;
}

// A packet of a tree goes to the next node in it, and any other straight to its host.
void NetworkPorts::send(Send sent) {
  const PacketGroup::Header& header = sent.packets->header;
  const Endpoint& peer = node_.fabric().topology->peers(node_.id())[sent.port];
  const bool is_in_tree = header.direction == Direction::up || header.direction == Direction::down;
  RoutedEvent::Envelope envelope{
      .source = {node_.id(), sent.port},
      .destination = is_in_tree ? NodePort{peer.node, peer.port}
                                : NodePort{header.destination.host, header.destination.port}};
  const std::uint64_t bytes =
      std::max<std::uint64_t>(wire_bytes(*sent.packets, node_.config().network), 1);
  if (header.direction == Direction::background) {
    envelope.link_bytes = bytes;
    sent.packets = nullptr;
  } else {
    if (header.packets.size() != 1) throw std::logic_error("a packet group reached a network");
    envelope.sequence = sent_[{envelope.source, envelope.destination}]++;
    envelope.job_bytes = bytes;
    envelope.link_bytes = sent.head_bytes;
  }
  const Time charged_ps = options_.in_router ? node_.config().switches.latency_ps : 0;
  departures_->send(std::max<Time>(sent.start - charged_ps - now(), 0),
                    new RoutedEvent(envelope, std::move(sent.packets)));
}

void NetworkPorts::on_departure(SST::Event* event) {
  Routed routed(static_cast<RoutedEvent*>(event));
  Interface& interface = interface_of(routed->envelope.source.port);
  (routed->is_background() ? interface.background : interface.job).push_back(std::move(routed));
  guarded(*this, [&] { inject(interface); });
}

bool NetworkPorts::on_room(int /*virtual_network*/, std::size_t index) {
  guarded(*this, [&] { inject(interfaces_[index]); });
  return true;
}

void NetworkPorts::inject(Interface& interface) {
  while (!interface.job.empty() || !interface.background.empty()) {
    const bool takes_background =
        interface.job.empty() || (interface.is_turn_of_background && !interface.background.empty());
    std::deque<Routed>& queue = takes_background ? interface.background : interface.job;
    const int bits = bits_of(next_packet_bytes(*queue.front()));
    if (!interface.network->spaceToSend(kVirtualNetwork, bits)) {
      if (!interface.stalled_since_ps) interface.stalled_since_ps = now();
      return;
    }
    if (const auto since_ps = std::exchange(interface.stalled_since_ps, std::nullopt)) {
      interface.stall_ps->addData(now() - *since_ps);
    }
    const Network::nid_t destination = address_of(queue.front()->envelope.destination);
    auto* request = new Network::Request(destination, interface.network->getEndpointID(), bits,
                                         true, true, take_packet(queue).release());
    if (!interface.network->send(request, kVirtualNetwork)) {
      throw std::logic_error("the network had room for a packet, and did not take it");
    }
    interface.is_turn_of_background = !takes_background;
  }
}

std::uint64_t NetworkPorts::next_packet_bytes(const RoutedEvent& queued) const {
  const NetworkConfig& network = node_.config().network;
  const std::uint64_t bytes = queued.envelope.link_bytes;
  return queued.is_background() ? std::min(bytes, network.packet_bytes + network.header_bytes)
                                : bytes;
}

NetworkPorts::Routed NetworkPorts::take_packet(std::deque<Routed>& queue) const {
  RoutedEvent::Envelope& whole = queue.front()->envelope;
  if (const std::uint64_t bytes = next_packet_bytes(*queue.front()); bytes < whole.link_bytes) {
    RoutedEvent::Envelope part = whole;
    part.link_bytes = bytes;
    whole.link_bytes -= bytes;
    return std::make_unique<RoutedEvent>(part, nullptr);
  }
  Routed packet = std::move(queue.front());
  queue.pop_front();
  return packet;
}

// The network hands a packet over when its first byte arrives.
bool NetworkPorts::on_head(int virtual_network, std::size_t index) {
  const Interface& interface = interfaces_[index];
  while (
      const std::unique_ptr<Network::Request> request{interface.network->recv(virtual_network)}) {
    const auto* routed = dynamic_cast<const RoutedEvent*>(request->inspectPayload());
    if (routed == nullptr || routed->is_background()) continue;  // other users' traffic
    guarded(*this, [&] {
      const NodePort wanted = routed->envelope.destination;
      if (wanted.node != node_.id() || interface_of_port_.at(wanted.port) != index) {
        refuse("links: a packet for " + describe(wanted) + " came to " +
               describe({node_.id(), static_cast<Port>(index)}));
      }
      const auto bytes = static_cast<double>(routed->envelope.link_bytes);
      tails_->send(duration(bytes, interface.bytes_per_s), request->takePayload());
    });
  }
  return true;
}

void NetworkPorts::on_tail(SST::Event* event) {
  Routed routed(static_cast<RoutedEvent*>(event));
  const RoutedEvent::Envelope envelope = routed->envelope;
  Inbox& inbox = inboxes_[{envelope.source, envelope.destination}];
  if (envelope.sequence != inbox.next) {
    interface_of(envelope.destination.port).reordered_packets->addData(1);
  }
  inbox.early.emplace(envelope.sequence, std::move(routed));
  while (const auto next = inbox.early.extract(inbox.next)) {
    ++inbox.next;
    options_.deliver(envelope.destination.port, std::move(next.mapped()->packets));
  }
}

}  // namespace hear::sim::sst
