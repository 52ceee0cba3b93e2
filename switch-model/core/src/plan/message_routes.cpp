#include "hear/sim/plan/message_routes.hpp"

#include "hear/sealed.hpp"
#include "plan/method.hpp"

namespace hear::sim {
namespace {

constexpr double kPsPerSecond = 1e12;

std::uint64_t payload_bytes(const MessageRoutes::Route& route, std::uint64_t message_bytes) {
  return route.is_sealed ? sealed_size(message_bytes) : message_bytes;
}

}  // namespace

MessageRoutes::MessageRoutes(const Config& config, const Topology& topology,
                             const Placement& placement, bool seals)
    : config_(config), topology_(topology), placement_(placement), seals_(seals) {
  for (NodeId node = 0; node < topology.nodes(); ++node) {
    first_link_.push_back(static_cast<std::uint32_t>(resources_.size()));
    for (Port port = 0; port < topology.peers(node).size(); ++port)
      resources_.push_back({topology.peers(node)[port].link.rate, Address{node, port}});
  }
  copying_ = add_bank(placement.ranks(), config.host.copy_rate);
  memories_ = add_bank(topology.hosts(), config.host.memory_rate);
  if (!seals) return;
  between_hosts_ = add_ciphers(false);
  within_a_host_ =
      between_hosts_.cost.place == CipherCost::Place::nic ? add_ciphers(true) : between_hosts_;
}

MessageRoutes::Bank MessageRoutes::add_bank(std::size_t count, double rate) {
  if (rate == kIdeal) return std::nullopt;
  resources_.insert(resources_.end(), count, {rate});
  return static_cast<std::uint32_t>(resources_.size() - count);
}

MessageRoutes::CipherBanks MessageRoutes::add_ciphers(bool within_one_host) {
  const CipherCost cost = cipher_cost(config_.host, "sealed", {.within_one_host = within_one_host});
  const std::size_t count = cost.place == CipherCost::Place::nic
                                ? std::size_t{topology_.hosts()} * topology_.nics()
                                : placement_.ranks();
  return {cost, add_bank(count, cost.encrypt_rate), add_bank(count, cost.decrypt_rate)};
}

std::uint32_t MessageRoutes::cipher_of(const CipherCost& cost, std::uint32_t rank) const {
  const Address nic = placement_.nic_of(rank);
  return cost.place == CipherCost::Place::nic ? nic.host * topology_.nics() + nic.port : rank;
}

double MessageRoutes::flow_rate(std::uint32_t resource) const {
  const auto packet = static_cast<double>(config_.network.packet_bytes);
  const auto header = static_cast<double>(config_.network.header_bytes);
  return resources_[resource].rate * (resources_[resource].link ? packet / (packet + header) : 1);
}

void MessageRoutes::add_links(Address source, Address destination, Route& route) const {
  const Time switch_ps = switches_of(config_, source.host == destination.host).latency_ps;
  NodeId node = source.host;
  Port port = source.port;
  while (true) {
    const Endpoint& next = topology_.peers(node)[port];
    route.resources.push_back(first_link_[node] + port);
    route.fixed_ps += next.link.latency_ps;
    if (next.node < topology_.hosts()) return;
    route.fixed_ps += switch_ps;
    node = next.node;
    port = topology_.route(node, destination);
  }
}

MessageRoutes::Route MessageRoutes::route(std::uint32_t sender, std::uint32_t receiver) const {
  const std::uint32_t host = placement_.host_of(sender);
  const bool stays_inside = host == placement_.host_of(receiver);
  const bool is_trusted = sender == receiver || (stays_inside && config_.calls.trusts_host);
  Route route{.fixed_ps = config_.host.overhead_ps, .is_sealed = seals_ && !is_trusted};
  const auto pass = [&](const Bank& bank, std::uint32_t index) {
    if (bank) route.resources.push_back(*bank + index);
  };
  const CipherBanks& ciphers = stays_inside ? within_a_host_ : between_hosts_;
  if (route.is_sealed) {
    route.fixed_ps += 2 * (ciphers.cost.startup_ps + ciphers.cost.latency_ps);
    pass(ciphers.sealing, cipher_of(ciphers.cost, sender));
  }
  if (!stays_inside) {
    add_links(placement_.nic_of(sender), placement_.nic_of(receiver), route);
  } else if (config_.host.scale_up && sender != receiver) {
    add_links(placement_.scale_up_port_of(sender), placement_.scale_up_port_of(receiver), route);
  } else {
    route.fixed_ps += config_.host.local_latency_ps;
    pass(copying_, sender);
    pass(memories_, host);
  }
  if (route.is_sealed) pass(ciphers.opening, cipher_of(ciphers.cost, receiver));
  return route;
}

std::uint64_t MessageRoutes::packets(const Route& route, std::uint64_t message_bytes) const {
  return std::max<std::uint64_t>(
      ceil_div(payload_bytes(route, message_bytes), config_.network.packet_bytes), 1);
}

std::uint64_t MessageRoutes::wire_bytes(const Route& route, std::uint64_t message_bytes) const {
  return payload_bytes(route, message_bytes) +
         packets(route, message_bytes) * config_.network.header_bytes;
}

// Packets are stored and forwarded. The last packet waits for the one before it at some resource,
// and nowhere after that. The message ends at the latest time over all choices of that resource.
double MessageRoutes::latency_ps(const Route& route, std::uint64_t message_bytes) const {
  const NetworkConfig& network = config_.network;
  const std::uint64_t payload = payload_bytes(route, message_bytes);
  const std::uint64_t full_packets = packets(route, message_bytes) - 1;
  double first_packet_s = 0;
  double slowest_packet_s = 0;
  double last_packet_s = 0;
  double flow_s = 0;
  for (const std::uint32_t index : route.resources) {
    const SharedResource& resource = resources_[index];
    const auto time_of = [&](std::uint64_t bytes) {
      return static_cast<double>(bytes + (resource.link ? network.header_bytes : 0)) /
             resource.rate;
    };
    first_packet_s += time_of(network.packet_bytes);
    slowest_packet_s = std::max(slowest_packet_s, time_of(network.packet_bytes));
    if (full_packets > 0) {
      last_packet_s = std::max(
          last_packet_s, first_packet_s + static_cast<double>(full_packets - 1) * slowest_packet_s);
    }
    last_packet_s += time_of(payload - full_packets * network.packet_bytes);
    flow_s = std::max(flow_s, static_cast<double>(message_bytes) / flow_rate(index));
  }
  const Time fixed_ps = route.fixed_ps + Protocol().cost_of(config_, payload).total_ps();
  return static_cast<double>(fixed_ps) + std::max(last_packet_s - flow_s, 0.0) * kPsPerSecond;
}

}  // namespace hear::sim
