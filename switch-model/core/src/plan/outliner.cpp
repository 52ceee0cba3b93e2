#include "plan/outliner.hpp"

#include <numeric>

#include "hear/scheme_table.hpp"

namespace hear::sim {
namespace {

constexpr std::uint32_t kMostSlices = 16;
// More stages or slices must gain at least this factor, as the estimates are a little off.
constexpr double kLeastGain = 1.02;

void add_notes(const std::vector<std::string>& notes, CallPlan& call) {
  for (const std::string& note : notes) {
    if (std::ranges::count(call.notes, note) == 0) call.notes.push_back(note);
  }
}

}  // namespace

CallPlan Outliner::outline(std::uint32_t step_index, std::uint32_t communicator) {
  const WorkStep& step = workload_.steps[step_index];
  const std::vector<std::uint32_t>& ranks = workload_.communicators[communicator];
  const auto members = static_cast<std::uint32_t>(ranks.size());
  if (step.count > (std::uint64_t{1} << 62) / members / 1024) refuse_endless_run();
  CommunicatorGroups& groups =
      groups_.try_emplace(communicator, config_, placement_, ranks).first->second;
  CallPlan call{.step = step_index,
                .communicator = communicator,
                .collective = {step.action, members,
                               step.count * (has_blocks(step.action) ? members : 1), step.root}};

  const std::array key{step_index, members, groups.hosts(), groups.most_on_a_host()};
  if (!slices_.contains(key)) slices_[key] = choose_slices(groups, call);
  const Method& main_method = shape(groups, slices_[key], call);
  for (std::size_t stage = 0; stage < call.stages.size(); ++stage) {
    for (PhasePlan& phase : call.stages[stage].phases) {
      const Method& method = stage == call.main_stage ? main_method : method_of(call, stage, phase);
      const Protection& protection = method.protection;
      phase.protection = &protection;
      for (std::size_t round = 0; round < method.algorithms.size(); ++round) {
        phase.rounds.push_back({&protection.rounds()[round],
                                collective_of_round(phase.collective, round, protection),
                                method.algorithms[round], protection.cost_of(round)});
      }
    }
  }
  add_notes(main_method.notes, call);
  return call;
}

std::uint32_t Outliner::combined_on_a_host(const CallPlan& call) const {
  const bool combines = call.places != nullptr && reduces(call.collective.action);
  return combines ? groups_.at(call.communicator).most_on_a_host() : 1;
}

const Method& Outliner::method_of(const CallPlan& call, std::size_t stage, const PhasePlan& phase,
                                  const Method* unpadded) {
  const Collective& collective = phase.collective;
  const std::tuple key(call.step, collective.action, collective.members, collective.count,
                       stage == call.main_stage, phase.group->within_one_host);
  if (const auto found = methods_.find(key); found != methods_.end()) return found->second;
  return methods_[key] = unpadded != nullptr ? chooser_.padded(*unpadded, collective.count)
                                             : chooser_.choose(setting_of(call, stage, phase));
}

// Gives the call its stages, and returns the method of the main one. A member must be able to
// decrypt its block of a reduce-scatter by itself, so the block is padded to whole granules.
const Method& Outliner::shape(CommunicatorGroups& groups, std::uint32_t slices, CallPlan& call) {
  const WorkStep& step = workload_.steps[call.step];
  const auto outline_with = [&](std::uint64_t granule) {
    if (slices == kFlat) return groups.outline_flat(step, granule, call);
    groups.outline_hierarchy(step, slices, granule, call);
  };
  outline_with(1);
  const Method* method = &method_of(call, call.main_stage, call.main_phase());
  for (std::uint64_t granule = 1; step.action == Action::reduce_scatter;) {
    for (const Round& round : method->protection.rounds())
      granule = std::lcm(granule, round.granule);
    if (call.slicing.stride % granule == 0) break;
    outline_with(granule);
    method = &method_of(call, call.main_stage, call.main_phase(), method);
  }
  return *method;
}

// The estimated time of a call. The stages inside a host share its links, so each further slice
// adds their sum or the time of the stage across the network, whichever is longer.
double Outliner::estimate(CommunicatorGroups& groups, std::uint32_t slices, CallPlan& call) {
  const Method& main_method = shape(groups, slices, call);
  const double across =
      chooser_.estimate(setting_of(call, call.main_stage, call.main_phase()), main_method);
  double inside = 0;
  for (std::size_t stage = 0; stage < call.stages.size(); ++stage) {
    if (stage == call.main_stage) continue;
    const PhasePlan& phase = call.stages[stage].phases[0];
    inside += chooser_.estimate(setting_of(call, stage, phase), method_of(call, stage, phase));
  }
  return inside + across + (slices > 1 ? (slices - 1) * std::max(inside, across) : 0);
}

std::uint32_t Outliner::choose_slices(CommunicatorGroups& groups, CallPlan& call) {
  const WorkStep& step = workload_.steps[call.step];
  const CallConfig& calls = config_.calls;
  if (!groups.has_two_levels() || calls.hierarchy == Hierarchy::never || step.count == 0 ||
      !(reduces(step.action) || call.collective.is_multicast())) {
    return kFlat;
  }
  const bool leaves_choice = step.algorithm == Algorithm::hosts;
  const bool asks_for_ring =
      (leaves_choice ? calls.host_algorithm : step.algorithm) == Algorithm::ring;
  if (asks_for_ring && config_.library.channels && groups.fills_its_hosts()) return kFlat;
  const bool is_trusted = chooser_.trusts_host(step);
  const bool reduces_locally_first = is_trusted && step.action == Action::allreduce;

  // A host's rounded total would spoil an exact sum, or leave the range of the ranks' own values.
  const hfp::InputRange any_range;
  const bool holds_totals = !reduces(step.action) || is_trusted ||
                            (traits_of(step.scheme).allows_local_first &&
                             calls.request.range.min_magnitude == any_range.min_magnitude &&
                             calls.request.range.max_magnitude == any_range.max_magnitude);
  if (!holds_totals) return kFlat;
  const bool is_asked_as_short = calls.hierarchy == Hierarchy::if_short &&
                                 step.action == Action::allreduce &&
                                 step.count * info(step.dtype).bytes <= calls.short_bytes;
  if (is_asked_as_short) return 1;
  if (!groups.uses_shares()) return reduces_locally_first ? 1 : kFlat;

  std::uint32_t best = 1;
  double least = estimate(groups, 1, call);
  for (std::uint32_t slices = 2; slices <= kMostSlices && slices <= step.count; slices *= 2) {
    const double time = estimate(groups, slices, call);
    if (time * kLeastGain < least) std::tie(best, least) = std::pair(slices, time);
  }
  if (reduces_locally_first || calls.hierarchy == Hierarchy::always) return best;
  return least * kLeastGain < estimate(groups, kFlat, call) ? best : kFlat;
}

}  // namespace hear::sim
