#include "hear/sim/plan/fabric.hpp"

#include <map>
#include <numeric>
#include <stdexcept>
#include <string>

namespace hear::sim {
namespace {

Team make_team(const Placement& placement, const std::vector<std::uint32_t>& group,
               std::uint32_t job, bool local_first) {
  Team team;
  std::map<std::uint32_t, std::uint32_t> member_on;
  for (std::uint32_t place = 0; place < group.size(); ++place) {
    team.ranks.push_back(job * placement.ranks_per_job() + group[place]);
    const std::uint32_t host = placement.host_of(team.ranks.back());
    const std::uint32_t member =
        local_first ? member_on.try_emplace(host, team.members()).first->second : place;
    team.member_of.push_back(member);
    if (member == team.members()) team.hosts.push_back(host);
    if (!local_first) continue;
    team.companies.resize(team.members());
    team.companies[member].push_back(place);
  }
  return team;
}

// What is not an allreduce moves bytes, of which none are carried.
Round round_of_bytes(bool sealed) {
  return {{{.lane_op = LaneOp::native, .lane_bits = 8}}, 1, sealed};
}

// The elements on which hosts run their pattern at a time. A round that runs alone takes the whole
// vector. Otherwise each range pays the latency of every step, so its bytes must outlast that.
std::uint64_t range_elements(const Config& config, const CallPlan& call) {
  constexpr double kLinksPerStep = 4;
  constexpr double kBytesOverLatency = 4;
  constexpr std::uint64_t kMostSteps = 1U << 30;
  if (call.rounds.size() == 1 || call.count == 0) return call.count;
  const Link& link = config.network.tiers[0];
  const auto hop_ps = static_cast<double>(link.latency_ps + config.switches.latency_ps);
  const auto host_ps = static_cast<double>(config.host.message_ps + config.host.gap_ps +
                                           2 * config.host.seal.startup_ps);
  const double step_bytes = kLinksPerStep * static_cast<double>(config.network.packet_bytes) +
                            (kLinksPerStep * hop_ps + host_ps) * 1e-12 * link.rate;
  const double step_elements = step_bytes * static_cast<double>(call.count) /
                               static_cast<double>(call.rounds.back().round.bytes(call.count));
  std::uint64_t granule = 1;
  std::uint64_t blocks = 1;
  std::uint64_t steps = 1;
  for (const RoundPlan& plan : call.rounds) {
    granule = std::lcm(granule, plan.round.granule);
    if (plan.tree) continue;
    const Schedule schedule = schedule_of(config, plan.algorithm, call.team->members());
    blocks = std::max<std::uint64_t>(blocks, schedule.blocks());
    steps = std::max<std::uint64_t>(steps, schedule.steps());
  }
  const double least = std::max(kBytesOverLatency * step_elements * static_cast<double>(steps),
                                static_cast<double>(granule * blocks));
  const std::uint64_t ranges = std::clamp<std::uint64_t>(
      static_cast<std::uint64_t>(static_cast<double>(call.count) / least), 1, kMostSteps / steps);
  return round_up(ceil_div(call.count, ranges), granule * blocks);
}

// The last round carries what the payload mode asks for, and each earlier one what the next needs.
void choose_carried(const Config& config, CallPlan& call) {
  Coverage wanted;
  if (config.payload == Payload::full) wanted.add({0, call.count});
  if (config.payload == Payload::sampled) {
    wanted =
        sample(call.count, unit_elements_of(call.rounds.back().round, config.network.packet_bytes),
               config.samples, config.seed);
  }
  for (auto plan = call.rounds.rbegin(); plan != call.rounds.rend(); ++plan) {
    const std::uint64_t step =
        plan->tree ? plan->tree->layout.unit_elements() : plan->round.granule;
    wanted = plan->carried = wanted.rounded_to(step, call.count);
  }
}

// A fault must find its packet in some call. A replay also needs the packet before it.
void check_fault(const std::vector<CallPlan>& calls, const std::string& key,
                 std::optional<std::uint64_t> packet, std::uint64_t earlier) {
  if (!packet) return;
  if (*packet < earlier)
    refuse(key + ": packet 0 has none before it to replay; choose a later one");
  std::string obstacle = "no switch makes result packets in this run";
  for (const CallPlan& call : calls) {
    const RoundPlan& last = call.rounds.back();
    if (!last.tree) continue;
    const PacketLayout& layout = last.tree->layout;
    if (*packet >= layout.packets()) {
      obstacle =
          "the result has only " + std::to_string(layout.packets()) + " packets, counted from 0";
    } else if (last.carried.touches(layout.place(*packet).elements) &&
               last.carried.touches(layout.place(*packet - earlier).elements)) {
      return;
    } else {
      obstacle = "that packet carries no bytes; set allreduce.payload to full";
    }
  }
  refuse(key + ": " + obstacle);
}

}  // namespace

Algorithm on_hosts(const Config& config, Algorithm asked, std::uint64_t bytes) {
  if (asked != Algorithm::inc && asked != Algorithm::hosts) return asked;
  const HostAlgorithm by_size = algorithm_by_size(bytes, config.short_bytes);
  return config.host_algorithm.value_or(static_cast<Algorithm>(1 + static_cast<int>(by_size)));
}

Schedule schedule_of(const Config& config, Algorithm algorithm, std::uint32_t members) {
  return {static_cast<HostAlgorithm>(static_cast<int>(algorithm) - 1), members,
          config.farthest_first};
}

Fabric::Fabric(const Spec& spec, const RoundsOf& rounds_of)
    : config(spec),
      placement(config),
      workload(spec, placement.ranks_per_job()),
      contended(!workload.is_single_call || config.jobs > 1 || config.host.ranks > 1 ||
                config.host.memory_rate > 0 || config.trouble.loss > 0 ||
                config.trouble.background_load > 0) {
  add_calls(rounds_of);
  bool all_paths = config.switches.fallback || config.trouble.background_load > 0;
  for (const CallPlan& call : calls_) {
    contended |= call.rounds.size() > 1;
    for (const RoundPlan& plan : call.rounds) all_paths |= plan.algorithm != Algorithm::inc;
  }
  topology_.emplace(config.network, all_paths);
  plan_trees();
  for (CallPlan& call : calls_) plan_hosts(call);
  check_fault(calls_, "fault.corrupt_packet", config.trouble.corrupt_packet, 0);
  check_fault(calls_, "fault.replay_packet", config.trouble.replay_packet, 1);
}

const CallPlan* Fabric::call_of(std::uint32_t step, std::uint32_t rank) const {
  const Grouping& grouping = workload.grouping(workload.steps[step]);
  const auto& seat = grouping.seats[rank % placement.ranks_per_job()];
  if (!seat || !workload.steps[step].communicates()) return nullptr;
  const std::size_t job = rank / placement.ranks_per_job();
  return &calls_[first_call_[step] + job * grouping.groups.size() + seat->group];
}

void Fabric::add_calls(const RoundsOf& rounds_of) {
  std::map<std::pair<std::uint32_t, bool>, std::size_t> first_team;
  for (std::uint32_t index = 0; index < workload.steps.size(); ++index) {
    const WorkStep& step = workload.steps[index];
    first_call_.push_back(calls_.size());
    if (!step.communicates()) continue;
    const auto& groups = workload.grouping(step).groups;
    const bool reduces = step.action == Action::allreduce;
    const bool local_first = reduces && config.local_first;
    const auto [first, is_new] =
        first_team.try_emplace({step.grouping, local_first}, teams_.size());
    const bool counts_blocks =
        step.action == Action::all_gather || step.action == Action::reduce_scatter;
    for (std::size_t i = 0; i < config.jobs * groups.size(); ++i) {
      if (is_new) {
        teams_.push_back(
            make_team(placement, groups[i % groups.size()], i / groups.size(), local_first));
      }
      Team& team = teams_[first->second + i];
      if (step.count > (std::uint64_t{1} << 62) / team.members() / 1024) refuse_endless_run();
      CallPlan call{static_cast<std::uint32_t>(calls_.size()), index, &team,
                    step.count * (counts_blocks ? team.members() : 1)};
      for (const Round& round :
           reduces ? rounds_of(*this, call) : std::vector{round_of_bytes(workload.seals)}) {
        call.rounds.push_back({round, reduces ? algorithm_for(call, round) : Algorithm::ring});
      }
      calls_.push_back(std::move(call));
    }
  }
}

Algorithm Fabric::algorithm_for(const CallPlan& call, const Round& round) {
  const Algorithm asked = step_of(call).algorithm;
  if (asked != Algorithm::inc || round.sealed)
    return on_hosts(config, asked, round.bytes(call.count));
  if (config.host.ranks > 1 && call.team->within_one_host()) {
    note("Groups that lie within one host reduce there, without a switch.");
    return on_hosts(config, asked, round.bytes(call.count));
  }
  try {
    require_alus(config.switches, round);
  } catch (const Error& obstacle) {
    return fall_back(call, round, obstacle);
  }
  return Algorithm::inc;
}

Algorithm Fabric::fall_back(const CallPlan& call, const Round& round, const Error& obstacle) {
  const std::string message = obstacle.what();
  if (!config.switches.fallback) step_of(call).refuse_because(message);
  note("The hosts reduced instead of the switches (" + message.substr(0, message.find(';')) + ").");
  return on_hosts(config, Algorithm::hosts, round.bytes(call.count));
}

void Fabric::note(const std::string& text) {
  if (std::ranges::find(notes_, text) == notes_.end()) notes_.push_back(text);
}

void Fabric::plan_trees() {
  const auto for_each_inc_round = [&](auto visit) {
    for (CallPlan& call : calls_) {
      for (RoundPlan& plan : call.rounds) {
        if (plan.algorithm == Algorithm::inc) visit(call, plan);
      }
    }
  };
  std::map<NodeId, std::uint32_t> tenants;
  for_each_inc_round([&](CallPlan& call, RoundPlan&) {
    if (call.team->tree) return;
    const ReductionTree& tree = call.team->tree.emplace(topology(), call.team->hosts);
    for (const auto& [node, place] : tree.switches) ++tenants[node];
  });
  for_each_inc_round([&](CallPlan& call, RoundPlan& plan) {
    try {
      plan.tree.emplace(config, *call.team->tree, plan.round, call.count, tenants,
                        call.rounds.size() == 1);
    } catch (const Error& obstacle) {
      plan.algorithm = fall_back(call, plan.round, obstacle);
    }
  });
  for (CallPlan& call : calls_) {
    if (call.rounds.size() > 2) throw std::logic_error("switches are shared by two rounds at most");
    if (call.rounds.size() == 2 && call.rounds[0].tree && call.rounds[1].tree) {
      share_switches(*call.rounds[0].tree, *call.rounds[1].tree);
    }
  }
}

void Fabric::plan_hosts(CallPlan& call) const {
  if (step_of(call).action == Action::allreduce) choose_carried(config, call);
  const std::uint32_t members = call.team->members();
  const std::uint64_t range = range_elements(config, call);
  for (RoundPlan& plan : call.rounds) {
    if (plan.tree) continue;
    const Schedule schedule = schedule_of(config, plan.algorithm, members);
    plan.hosts.emplace(Pattern(step_of(call), schedule, members), plan.round, call.count, range,
                       plan.carried);
  }
}

}  // namespace hear::sim
