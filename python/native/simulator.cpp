// What the simulator's core can say of a run without running it.
#include "bindings.hpp"
#include "hear/sim/run/description.hpp"
#include "hear/sim/run/footprint.hpp"
#include "hear/sim/run/model.hpp"

namespace hear::python {
namespace {

std::string_view name_of(sim::Algorithm algorithm) {
  return sim::kAlgorithmNames[static_cast<std::size_t>(algorithm)];
}

nb::int_ whole(double value) {
  return nb::int_(nb::float_(value));
}

nb::list describe_steps(const sim::Model& model, const sim::RunFootprint& footprint) {
  nb::list steps;
  for (const sim::WorkStep& step : model.workload().steps) {
    nb::dict row;
    row["events_per_pass"] = footprint.events_per_pass[steps.size()];
    row["algorithm"] = name_of(step.algorithm);
    row["name"] = step.name;
    row["kind"] = sim::kActionNames[static_cast<std::size_t>(step.action)];
    row["passes"] = step.passes;
    if (model.workload().replicas > 0 && !is_message(step.action)) {
      std::size_t ranks = 0;
      for (const std::uint32_t id : model.communicators_of_only(steps.size()))
        ranks += model.workload().communicators[id].size();
      row["ranks_if_alone"] = ranks;
    }
    steps.append(row);
  }
  return steps;
}

// For each switch, the far ends, latencies and rates of its links to nodes with lower numbers.
nb::list wiring(const std::string& spec) {
  const sim::Model model{sim::Spec(spec)};
  const sim::Topology& topology = model.topology();
  nb::list switches;
  for (sim::NodeId id = topology.hosts(); id < topology.nodes(); ++id) {
    nb::list lower;
    for (const sim::Endpoint& peer : topology.peers(id)) {
      if (peer.node > id) continue;
      lower.append(nb::make_tuple(peer.node, peer.port, peer.link.latency_ps, peer.link.rate));
    }
    switches.append(lower);
  }
  return switches;
}

nb::tuple dragonfly_shape(const std::string& spec) {
  const sim::Config config{sim::Spec(spec)};
  const sim::DragonflyShape shape(config.network, config.host.nics);
  return nb::make_tuple(shape.nics_per_switch, shape.switches_per_group, shape.groups,
                        shape.links_between_groups);
}

nb::dict describe(const std::string& spec) {
  const sim::Model model{sim::Spec(spec)};
  const sim::Topology& topology = model.topology();
  const sim::RunFootprint footprint = estimate_footprint(model);
  const sim::SwitchMemory switch_memory = model.planner().switch_memory();
  nb::dict run;
  run["steps"] = describe_steps(model, footprint);
  run["calls"] = nb::module_::import_("json").attr("loads")(describe_calls(model));
  run["host_algorithms"] = nb::none();
  if (const auto& tried = model.config().run.host_algorithms) {
    nb::list names;
    for (const sim::Algorithm algorithm : *tried) names.append(name_of(algorithm));
    run["host_algorithms"] = names;
  }
  run["ranks"] = model.placement().ranks();
  run["replicas"] = model.workload().replicas;
  run["switches"] = topology.nodes() - topology.hosts();
  run["links"] = topology.links();
  run["reserved_switch_memory_bytes"] = switch_memory.reserved_bytes;
  run["line_rate_switch_memory_bytes"] = switch_memory.line_rate_bytes;
  run["ideal"] = ideal_resources(model);
  run["memory_bytes"] = whole(footprint.memory_bytes);
  run["in_flight_bytes"] = whole(footprint.in_flight_bytes);
  run["events"] = whole(footprint.events);
  return run;
}

}  // namespace

void bind_simulator(nb::module_& module) {
  module.attr("max_run_ranks") = sim::kMaxRunRanks;
  module.attr("algorithms") = to_list(sim::kAlgorithmNames);
  module.attr("topologies") = to_list(sim::kShapeNames);
  module.attr("step_kinds") = to_list(sim::kActionNames);
  module.attr("noises") = to_list(kNoiseNames);
  module.def("describe", describe);
  module.def("wiring", wiring);
  module.def("dragonfly_shape", dragonfly_shape);
}

}  // namespace hear::python
