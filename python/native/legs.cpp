// The messages that a single allreduce waits for, one after another. A calibration times these in
// closed form, to know in which direction to move a parameter before it simulates.
#include <algorithm>
#include <map>

#include "bindings.hpp"
#include "hear/sim/config/real.hpp"
#include "hear/sim/run/model.hpp"

namespace hear::python {
namespace {

// The pattern of partners repeats across a machine, so this many members stand for all.
constexpr std::uint32_t kSampledMembers = 1024;

using sim::real;

// Equal steps of a host algorithm, or one pass through the switches.
struct Leg {
  const char* kind = "message";
  double repeats = 1;
  double bytes = 0;
  double combined = 0;      // the bytes pass through a core, or the busiest ALU, this many times
  double on_nic = 0;        // such messages on the busiest NIC
  double copies = 0;        // such messages that stay inside the busiest host
  double remote_share = 0;  // of the steps that a rank waits for, those that cross the network
  std::array<double, 3> links{};  // on the path of a message that crosses it, by tier
};

// Links alternate about the middle of a path, as they do in a fat tree.
std::array<double, 3> by_tier(std::size_t links) {
  const double all = real(links);
  return {std::min(all, 2.0), std::clamp(all - 2, 0.0, 2.0), std::max(all - 4, 0.0)};
}

// Where a step's messages go. In a ring a delay passes through every member in turn, so the mean
// path counts. Otherwise all wait for the longest.
Leg survey(const sim::Model& model, const sim::PhasePlan& phase, std::uint32_t index) {
  const sim::RoundPlan& round = phase.rounds.back();
  const sim::Pattern& pattern = round.hosts->pattern();
  const sim::Placement& placement = model.placement();
  const std::uint32_t members = std::min(phase.collective.members, kSampledMembers);
  const bool is_ring = pattern.lap_steps() > 0;
  std::map<sim::Address, double> leaving;
  std::map<std::uint32_t, double> staying;
  Leg leg;
  double remote = 0;
  for (std::uint32_t member = 0; member < members; ++member) {
    const sim::PatternStep step = pattern.step(member, 0, index);
    if (step.receive && step.reduces) leg.combined = 1;
    if (!step.send) continue;
    leg.bytes = real(round.round->bytes(round.collective.count) * step.send->blocks.size()) /
                pattern.blocks();
    const sim::Address from = placement.nic_of(phase.group->ranks[member]);
    const sim::Address to = placement.nic_of(phase.group->ranks[step.send->peer]);
    if (from.host == to.host) {
      leg.copies = std::max(leg.copies, ++staying[from.host]);
      continue;
    }
    ++remote;
    leg.on_nic = std::max(leg.on_nic, ++leaving[from] / round.protocol.nics());
    const std::array<double, 3> links = by_tier(model.topology().path(from, to).size());
    for (std::size_t tier = 0; tier < links.size(); ++tier) {
      double& count = leg.links[tier];
      count = is_ring ? count + (links[tier] - count) / remote : std::max(count, links[tier]);
    }
  }
  leg.remote_share = is_ring ? remote / members : std::min(remote, 1.0);
  return leg;
}

// Two legs: the first range's hops up and down the tree, and the flow of the ranges behind it.
std::vector<Leg> legs_of_tree(const sim::Model& model, const sim::PhasePlan& phase) {
  const sim::RoundPlan& round = phase.rounds.back();
  Leg hops = survey(model, phase, 2);  // to the parent
  hops.on_nic = std::min(hops.on_nic, 1.0);
  Leg flow = hops;
  hops.repeats = round.hosts->pattern().pipeline_hops();
  hops.bytes /= round.hosts->ranges();
  flow.bytes = (flow.bytes - hops.bytes) * (phase.collective.members > 2 ? 2 : 1);
  hops.kind = flow.kind = "tree";
  hops.combined = flow.combined = 0.5;
  return {hops, flow};
}

std::vector<Leg> legs_of(const sim::Model& model, const sim::PhasePlan& phase, double nic_sharers) {
  const sim::RoundPlan& round = phase.rounds.back();
  if (const sim::TreePlan* tree = round.tree) {
    Leg leg{.kind = "switch", .bytes = real(round.round->bytes(round.collective.count))};
    if (tree->tree->is_scale_up) {
      leg.copies = 1;
      leg.bytes *= tree->link_stretch * model.config().host.scale_up->efficiency;
    } else {
      leg.remote_share = 1;
      leg.on_nic = nic_sharers;
      for (const sim::TreeLevel& level : tree->tree->levels)
        leg.combined = std::max(leg.combined, real(level.children - 1));
      leg.links = by_tier(2 * tree->tree->levels.size());
    }
    return {leg};
  }
  const sim::Pattern& pattern = round.hosts->pattern();
  if (pattern.steps() == 0) return {};
  if (pattern.pipeline_hops() > 0) return legs_of_tree(model, phase);
  const std::uint32_t alike = std::max(pattern.lap_steps(), 1U);
  std::vector<Leg> legs;
  for (std::uint32_t index = 0; index < pattern.steps(); index += alike) {
    Leg leg = survey(model, phase, index);
    leg.repeats = alike;
    if (leg.copies + leg.on_nic > 0) legs.push_back(leg);
  }
  return legs;
}

nb::dict legs(const std::string& spec) {
  const sim::Model model{sim::Spec(spec)};
  const sim::CallPlan& call = *model.planner().declared().at(0);
  const sim::HostConfig& host = model.config().host;
  const double nic_sharers = call.places == nullptr ? real(host.ranks) / host.nics : 1;
  nb::list rows;
  for (std::size_t stage = 0; stage < call.stages.size(); ++stage) {
    const sim::PhasePlan& phase = call.stages[stage].phases[0];
    for (const Leg& leg : legs_of(model, phase, nic_sharers)) {
      nb::dict row;
      row["kind"] = leg.kind;
      row["is_main"] = stage == call.main_stage;
      row["vector_bytes"] = phase.rounds.back().round->bytes(phase.collective.count);
      row["repeats"] = leg.repeats;
      row["bytes"] = leg.bytes;
      row["combined"] = leg.combined;
      row["on_nic"] = leg.on_nic;
      row["copies"] = leg.copies;
      row["remote_share"] = leg.remote_share;
      row["links"] = to_list(leg.links);
      rows.append(row);
    }
  }
  nb::dict described;
  described["slices"] = call.slicing.slices;
  described["legs"] = rows;
  return described;
}

}  // namespace

void bind_legs(nb::module_& module) {
  module.def("legs", legs);
}

}  // namespace hear::python
