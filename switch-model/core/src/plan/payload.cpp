#include "plan/payload.hpp"

#include <ranges>
#include <string>

namespace hear::sim {
namespace {

Coverage positions_of(const Coverage& elements, const Collective& collective) {
  if (elements.size() == collective.count) return elements;
  std::vector<Range> runs;
  for (const Range& range : elements.ranges()) {
    collective.for_each_run(range,
                            [&](std::uint64_t, Range positions) { runs.push_back(positions); });
  }
  return Coverage(std::move(runs));
}

Coverage elements_at(const Coverage& positions, const Collective& collective) {
  if (positions.size() == collective.count) return positions;
  std::vector<Range> runs;
  for (const Range& range : positions.ranges()) {
    for (std::uint64_t position = range.begin; position < range.end;
         position += runs.back().size()) {
      const Range run = collective.run_from(position);
      runs.push_back({run.begin, std::min(run.end, run.begin + range.end - position)});
    }
  }
  return Coverage(std::move(runs));
}

// What is encrypted in one go: a packet's unit, or on the hosts a granule.
Range unit_of(const RoundPlan& plan, std::uint64_t element) {
  if (plan.tree != nullptr)
    return plan.tree->layout.place(plan.tree->layout.packets_of(element).begin).elements;
  const std::uint64_t first = element - element % plan.round->granule;
  return {first, std::min(first + plan.round->granule, plan.collective.count)};
}

// Returns the elements that the phase's first round carries.
Coverage carry(Coverage wanted, PhasePlan& phase) {
  for (RoundPlan& plan : std::views::reverse(phase.rounds)) {
    wanted = plan.carried =
        wanted.rounded_to([&](std::uint64_t element) { return unit_of(plan, element); });
    if (plan.tree != nullptr) plan.tree->carried = wanted;
    if (plan.hosts) plan.hosts->carry(*plan.round, wanted);
  }
  return wanted;
}

// The most operations that a value passes through in any of the stage's phases.
std::size_t depth_of(const Stage& stage) {
  std::size_t deepest = 0;
  for (const PhasePlan& phase : stage.phases) {
    const RoundPlan& last = phase.rounds.back();
    std::size_t depth = last.hosts ? last.hosts->pattern().depth() : 0;
    if (last.tree != nullptr) {
      for (const TreeLevel& level : last.tree->tree->levels) depth += level.children - 1;
    }
    deepest = std::max(deepest, depth);
  }
  return deepest;
}

// A replay also needs the packet before its own.
void require_fault_can_occur(const std::vector<const CallPlan*>& calls, const std::string& key,
                             std::optional<std::uint64_t> packet, std::uint64_t earlier) {
  if (!packet) return;
  if (*packet < earlier)
    refuse(key + ": packet 0 has none before it to replay; choose a later one");
  std::string obstacle = "no switch makes result packets in this run";
  for (const CallPlan* call : calls) {
    const TreePlan* tree = call->main_phase().rounds.back().tree;
    if (tree == nullptr) continue;
    if (*packet >= tree->packets) {
      obstacle =
          "the result has only " + std::to_string(tree->packets) + " packets, counted from 0";
    } else if (tree->carried.touches(tree->layout.place(*packet).elements) &&
               tree->carried.touches(tree->layout.place(*packet - earlier).elements)) {
      return;
    } else {
      obstacle = "that packet carries no bytes; set allreduce.payload to full";
    }
  }
  refuse(key + ": " + obstacle);
}

}  // namespace

void choose_carried(const Config& config, Payload payload, std::uint64_t end, CallPlan& call) {
  const Slicing& slicing = call.slicing;
  Coverage wanted;
  if (payload == Payload::full) wanted.add({0, end});
  if (payload == Payload::sampled) {
    const std::uint64_t padding = slicing.stride - std::min(slicing.stride, slicing.block_elements);
    const Round& round = *call.main_phase().rounds.back().round;
    wanted = sample(std::min(end, slicing.slice_elements() - padding),
                    unit_elements_of(round, config.network.packet_bytes), config.calls.samples,
                    config.seed);
  }
  if (call.places == nullptr) {
    PhasePlan& phase = call.stages[0].phases[0];
    carry(wanted, phase);
    call.checked = positions_of(phase.rounds.back().carried, phase.collective);
    return;
  }
  call.checked = wanted;
  for (Stage& stage : std::views::reverse(call.stages)) {
    Coverage needed;
    for (PhasePlan& phase : stage.phases) {
      const Collective& collective = phase.collective;
      const Coverage own = wanted.within({phase.offset, phase.offset + collective.count});
      needed = needed.joined(positions_of(carry(elements_at(own, collective), phase), collective),
                             phase.offset);
    }
    wanted = std::move(needed);
  }
}

ErrorBound error_bound_of(const CallPlan& call) {
  const Scheme& scheme = *call.main_phase().protection->scheme;
  ErrorBound bound = scheme.error_bound(depth_of(call.stages[call.main_stage]));
  if (call.main_stage == 0 || !reduces(call.collective.action)) return bound;
  const Request& request = scheme.request();
  const ErrorBound inside =
      make_scheme({"plain", request.dtype, request.op, call.collective.members})
          ->error_bound(depth_of(call.stages[0]));
  bound.relative += inside.relative * (1 + bound.relative);
  bound.absolute += inside.absolute;
  bound.partial_results_bounded = true;
  return bound;
}

void require_faults_can_occur(const FaultConfig& faults,
                              const std::vector<const CallPlan*>& calls) {
  require_fault_can_occur(calls, "fault.corrupt_packet", faults.corrupt_packet, 0);
  require_fault_can_occur(calls, "fault.replay_packet", faults.replay_packet, 1);
}

}  // namespace hear::sim
