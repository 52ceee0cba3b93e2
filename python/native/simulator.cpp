// What the simulator's core can say of a run without running it.
#include <nanobind/stl/map.h>

#include <algorithm>

#include "bindings.hpp"
#include "hear/sim/run/footprint.hpp"
#include "hear/sim/run/model.hpp"

namespace hear::python {
namespace {

nb::dict describe_round(const sim::RoundPlan& plan, std::uint64_t count,
                        const sim::Config& config) {
  const std::size_t bytes = plan.round.bytes(count);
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

// A step that communicates, as its first group runs it.
nb::dict describe_call(const sim::Model& model, const sim::CallPlan& call) {
  const sim::Reduction* reduction = model.reduction(call);
  const bool sealed = model.fabric().workload.seals;
  Plan plan = reduction != nullptr ? reduction->scheme->plan()
                                   : Plan{.scheme = sealed ? "sealed" : "plain",
                                          .leak = sealed ? "nothing" : "everything"};
  if (reduction != nullptr && !reduction->note.empty()) plan.notes.push_back(reduction->note);
  const auto& tree = call.rounds.back().tree;
  nb::list rounds;
  for (const sim::RoundPlan& round : call.rounds) {
    rounds.append(describe_round(round, call.count, model.config()));
  }
  nb::dict row;
  row["step"] = call.step;
  row["reduces"] = reduction != nullptr;
  row["scheme"] = plan.scheme;
  row["rates"] = reduction != nullptr ? reduction->rates_name : plan.scheme;
  row["leak"] = plan.leak;
  row["notes"] = plan.notes;
  row["group_ranks"] = call.team->ranks.size();
  row["height"] = call.team->tree ? call.team->tree->levels.size() : 0;
  row["window_packets"] = tree ? tree->window : 0;
  row["slots"] = tree ? tree->slots : 0;
  row["rounds"] = rounds;
  return row;
}

sim::Model model_of(sim::Spec::Values values) {
  values.erase("allreduce.input");  // the file need not exist yet
  return sim::Model(sim::Spec(std::move(values)));
}

// For each switch, the far ends and latencies of its links to nodes with lower numbers.
nb::list wiring(sim::Spec::Values values) {
  const sim::Model model = model_of(std::move(values));
  const sim::Topology& topology = model.topology();
  nb::list switches;
  for (sim::NodeId id = topology.hosts(); id < topology.nodes(); ++id) {
    nb::list lower;
    for (const sim::Endpoint& peer : topology.peers(id)) {
      if (peer.node < id) lower.append(nb::make_tuple(peer.node, peer.port, peer.link.latency_ps));
    }
    switches.append(lower);
  }
  return switches;
}

nb::dict describe(sim::Spec::Values values) {
  const sim::Model model = model_of(std::move(values));
  const sim::Topology& topology = model.topology();
  const sim::Footprint footprint = estimate_footprint(model);
  nb::list calls;
  std::optional<std::uint32_t> last_step;
  for (const sim::CallPlan& call : model.fabric().calls()) {
    if (std::exchange(last_step, call.step) != call.step) calls.append(describe_call(model, call));
  }
  nb::dict run;
  run["calls"] = calls;
  run["notes"] = model.fabric().notes();
  run["ranks"] = model.fabric().placement.ranks();
  run["switches"] = topology.nodes() - topology.hosts();
  run["links"] = topology.links();
  run["ideal"] = ideal_resources(model);
  run["memory_bytes"] = nb::int_(nb::float_(footprint.memory_bytes));
  run["events"] = nb::int_(nb::float_(footprint.events));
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
}

}  // namespace hear::python
