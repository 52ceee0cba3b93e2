// What the simulator's core can say of a run without running it.
#include <nanobind/stl/map.h>

#include "bindings.hpp"
#include "hear/sim/footprint.hpp"
#include "hear/sim/model.hpp"

namespace hear::python {
namespace {

nb::dict describe_round(const sim::RoundPlan& plan, const sim::Config& config) {
  const std::size_t bytes = plan.round.bytes(config.count);
  nb::list planes;
  for (const Plane& plane : plan.round.planes) {
    nb::dict row;
    row["op"] = name(plane.lane_op);
    row["lane_bits"] = plane.lane_bits;
    planes.append(row);
  }
  nb::dict round;
  round["algorithm"] = sim::kAlgorithmNames[static_cast<std::size_t>(plan.algorithm)];
  round["sealed"] = plan.round.sealed;
  round["packets"] =
      plan.tree ? plan.tree->layout.packets() : ceil_div(bytes, config.network.packet_bytes);
  round["bytes_per_rank"] = bytes;
  round["planes"] = planes;
  return round;
}

sim::Model model_of(sim::Spec::Values values) {
  values.erase("allreduce.input");  // the file need not exist yet
  return sim::Model(sim::Spec(std::move(values)));
}

// For each switch, the far ends of its ports that lead down.
nb::list wiring(sim::Spec::Values values) {
  const sim::Model model = model_of(std::move(values));
  const sim::Topology& topology = model.topology();
  nb::list switches;
  for (sim::NodeId id = topology.hosts(); id < topology.nodes(); ++id) {
    nb::list children;
    for (const sim::Endpoint& peer :
         std::span(topology.peers(id)).first(topology.place(id).children)) {
      children.append(nb::make_tuple(peer.node, peer.port));
    }
    switches.append(children);
  }
  return switches;
}

nb::dict describe(sim::Spec::Values values) {
  const sim::Model model = model_of(std::move(values));
  const Plan& plan = model.scheme().plan();
  const sim::Topology& topology = model.topology();
  const sim::Footprint footprint = estimate_footprint(model);
  const auto& tree = model.fabric().rounds.back().tree;
  nb::list rounds;
  for (const sim::RoundPlan& round : model.fabric().rounds) {
    rounds.append(describe_round(round, model.config()));
  }
  nb::dict run;
  run["scheme"] = plan.scheme;
  run["leak"] = plan.leak;
  run["notes"] = plan.notes;
  run["height"] = topology.height();
  run["switches"] = topology.nodes() - topology.hosts();
  run["links"] = topology.links();
  run["window_packets"] = tree ? tree->window : 0;
  run["slots"] = tree ? tree->slots : 0;
  run["ideal"] = ideal_resources(model);
  run["memory_bytes"] = nb::int_(nb::float_(footprint.memory_bytes));
  run["events"] = nb::int_(nb::float_(footprint.events));
  run["rounds"] = rounds;
  return run;
}

}  // namespace

void bind_simulator(nb::module_& module) {
  module.attr("algorithms") = to_list(sim::kAlgorithmNames);
  module.attr("noises") = to_list(kNoiseNames);
  module.def("describe", describe);
  module.def("wiring", wiring);
}

}  // namespace hear::python
