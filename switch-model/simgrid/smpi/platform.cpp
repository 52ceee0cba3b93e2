#include "platform.hpp"

#include <simgrid/kernel/resource/NetworkModelIntf.hpp>
#include <simgrid/kernel/routing/NetPoint.hpp>

namespace hear::sim::smpi {
namespace {

// SimGrid shares a link in inverse proportion to its flows' latencies, as TCP does. So every route
// claims this one, and the latency factor of each message makes it the true one.
constexpr double kClaimedLatencySeconds = 1e-6;
// SimGrid refuses a route that has neither a link nor a latency.
constexpr double kLeastLatencySeconds = 1e-12;
// SMPI adds these to each message. `network.header` already stands for them.
constexpr double kEnvelopeBytes = 16;

// SMPI assigns the ranks to the hosts in the order of the hosts' names.
std::string host_name(std::uint32_t rank) {
  const std::string digits = std::to_string(rank);
  return "rank-" + std::string(7 - digits.size(), '0') + digits;
}

}  // namespace

std::uint32_t rank_on(const s4u::Host& host) {
  return static_cast<std::uint32_t>(host.get_netpoint()->id());
}

Platform::Platform(const LiveRun& run, const PlatformOptions& options)
    : NetZoneImpl("machine"),
      topology_(run.model().topology()),
      routes_(run.model().config(), topology_, run.model().placement(), run.seals_messages()),
      has_scenario_latencies_(options.has_scenario_latencies),
      wire_bytes_(routes_.resources().size()) {
  s4u::NetZone& zone = *get_iface();
  const Placement& placement = run.model().placement();
  const double slowdown = run.model().config().faults.straggler_slowdown;
  for (std::uint32_t rank = 0; rank < placement.ranks(); ++rank) {
    zone.create_host(host_name(rank),
                     options.flops_per_s / (placement.straggles(rank) ? slowdown : 1));
  }
  for (std::uint32_t resource = 0; resource < routes_.resources().size(); ++resource) {
    simgrid_links_.push_back(
        zone.create_link("link-" + std::to_string(resource), routes_.flow_rate(resource)));
  }
  if (has_scenario_latencies_) {
    zone.get_network_model()->set_lat_factor_cb([this](double bytes, const s4u::Host* sender,
                                                       const s4u::Host* receiver, const auto&,
                                                       const auto&) {
      return start_message(rank_on(*sender), rank_on(*receiver),
                           static_cast<std::uint64_t>(std::max(bytes - kEnvelopeBytes, 0.0))) /
             kClaimedLatencySeconds;
    });
  }
  zone.seal();
}

void Platform::get_local_route(const routing::NetPoint* source,
                               const routing::NetPoint* destination, routing::Route* into,
                               double* latency_s) {
  const MessageRoutes::Route& route = route_between(static_cast<std::uint32_t>(source->id()),
                                                    static_cast<std::uint32_t>(destination->id()));
  for (const std::uint32_t resource : route.resources)
    into->link_list_.push_back(simgrid_links_[resource]->get_impl());
  if (latency_s == nullptr) return;
  *latency_s += has_scenario_latencies_
                    ? kClaimedLatencySeconds
                    : std::max(static_cast<double>(route.fixed_ps) * 1e-12, kLeastLatencySeconds);
}

const MessageRoutes::Route& Platform::route_between(std::uint32_t sender, std::uint32_t receiver) {
  const std::pair ends(sender, receiver);
  if (last_ends_ != ends) {
    last_route_ = routes_.route(sender, receiver);
    last_ends_ = ends;
  }
  return last_route_;
}

double Platform::start_message(std::uint32_t sender, std::uint32_t receiver, std::uint64_t bytes) {
  const MessageRoutes::Route& route = route_between(sender, receiver);
  const std::uint64_t wire_bytes = routes_.wire_bytes(route, bytes);
  ++messages_;
  for (const std::uint32_t resource : route.resources) {
    const std::optional<Address>& link = routes_.resources()[resource].link;
    if (!link) continue;
    wire_bytes_[resource] += wire_bytes;
    if (topology_.is_scale_up_link(link->host, link->port)) {
      traffic_.scale_up_bytes += wire_bytes;
    } else {
      traffic_.sent_bytes += wire_bytes;
      traffic_.sent_packets += routes_.packets(route, bytes);
    }
  }
  return std::max(routes_.latency_ps(route, bytes) * 1e-12, kLeastLatencySeconds);
}

std::vector<Report> Platform::reports_with_messages(Nodes& nodes) const {
  for (std::size_t index = 0; index < wire_bytes_.size(); ++index) {
    const auto& [rate, link] = routes_.resources()[index];
    if (!link || wire_bytes_[index] == 0) continue;
    nodes.node(link->host)
        .link(link->port)
        .occupy({}, duration(static_cast<double>(wire_bytes_[index]), rate));
  }
  std::vector<Report> reports = nodes.reports();
  reports.push_back({.nodes = 0, .traffic = traffic_});
  return reports;
}

}  // namespace hear::sim::smpi
