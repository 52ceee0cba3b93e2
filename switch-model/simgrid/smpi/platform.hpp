// The scenario's machine as a SimGrid platform, on which SMPI moves the program's messages. Each
// rank is a SimGrid host. Every link of the topology is a SimGrid link, and so is whatever else a
// message shares with others, such as the cores that seal it.
#pragma once

#include <simgrid/kernel/routing/NetZoneImpl.hpp>
#include <simgrid/s4u.hpp>
#include <vector>

#include "hear/sim/plan/message_routes.hpp"
#include "hear/sim/run/live_run.hpp"

namespace hear::sim::smpi {

namespace s4u = simgrid::s4u;
namespace routing = simgrid::kernel::routing;

struct PlatformOptions {
  double flops_per_s;
  // If true, a message on an idle machine takes the time that the packet model gives it. Otherwise
  // SimGrid's network model works on the routes' bare latencies, and messages are not counted.
  bool has_scenario_latencies;
};

std::uint32_t rank_on(const s4u::Host& host);

class Platform final : public routing::NetZoneImpl {
 public:
  // SimGrid's engine owns the platform.
  Platform(const LiveRun& run, const PlatformOptions& options);

  std::uint64_t messages() const { return messages_; }
  // The nodes' reports, with the messages' share of the links.
  std::vector<Report> reports_with_messages(Nodes& nodes) const;

 private:
  void get_local_route(const routing::NetPoint* source, const routing::NetPoint* destination,
                       routing::Route* into, double* latency_s) override;
  void get_graph(const s_xbt_graph_t*, std::map<std::string, xbt_node_t, std::less<>>*,
                 std::map<std::string, xbt_edge_t, std::less<>>*) override {}
  // SimGrid asks for a message's route and then for its latency, so the last route is kept.
  const MessageRoutes::Route& route_between(std::uint32_t sender, std::uint32_t receiver);
  // Counts a message, and returns its latency.
  double start_message(std::uint32_t sender, std::uint32_t receiver, std::uint64_t bytes);

  const Topology& topology_;
  MessageRoutes routes_;
  std::optional<std::pair<std::uint32_t, std::uint32_t>> last_ends_;  // sender and receiver
  MessageRoutes::Route last_route_;
  bool has_scenario_latencies_;
  std::vector<s4u::Link*> simgrid_links_;  // by resource
  std::vector<std::uint64_t> wire_bytes_;  // by resource
  Traffic traffic_;
  std::uint64_t messages_ = 0;
};

}  // namespace hear::sim::smpi
