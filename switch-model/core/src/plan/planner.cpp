#include "hear/sim/plan/planner.hpp"

#include <bit>
#include <map>
#include <mutex>
#include <stdexcept>

#include "hear/sim/config/random.hpp"
#include "plan/estimate.hpp"
#include "plan/outliner.hpp"
#include "plan/payload.hpp"
#include "plan/shortening.hpp"

namespace hear::sim {
namespace {

constexpr double kLoosestUsefulBound = 0.1;
// The most bytes that all ranks together may hold in an all-gather or a reduce-scatter. Above this,
// the full payload is replaced by a sampled one.
constexpr double kMostGatheredBytes = 0x1p28;

void for_each_round(auto& call, auto visit) {
  for (auto& stage : call.stages) {
    for (auto& phase : stage.phases) {
      for (auto& round : phase.rounds) visit(phase, round);
    }
  }
}

}  // namespace

class Planner::State {
 public:
  State(Fabric& fabric, const Workload& workload, const Placement& placement,
        std::shared_ptr<const Scheme> replacement)
      : fabric_(fabric),
        config_(fabric.config),
        workload_(workload),
        placement_(placement),
        chooser(
            config_, workload, placement, [this]() -> const Topology& { return full_topology(); },
            std::move(replacement)),
        outliner_(config_, workload, placement, chooser) {}

  // Trees share the switches' memory, so all must be known before any call is planned in detail.
  void plan_declared() {
    for (std::uint32_t step = 0; step < workload_.steps.size(); ++step) {
      if (!communicates(workload_.steps[step].action)) continue;
      const Range communicators = workload_.steps[step].communicators;
      for (auto id = static_cast<std::uint32_t>(communicators.begin); id < communicators.end;
           ++id) {
        in_step(step, [&] { plans_.emplace(std::pair(step, id), outliner_.outline(step, id)); });
      }
    }
    if (needs_all_paths()) {
      full_topology();
    } else {
      fabric_.topology = std::make_shared<Topology>(config_, false);
    }
    for (auto& [key, call] : plans_) make_trees(call);
    for (auto& entry : plans_) {
      in_step(entry.second.step, [&] { complete(entry.second); });
      declare(entry.second);
    }
    require_faults_can_occur(config_.faults, declared);
  }

  const CallPlan& plan(std::uint32_t step, std::uint32_t communicator) {
    const std::lock_guard lock(mutex_);
    const std::pair key(step, communicator);
    if (const auto found = plans_.find(key); found != plans_.end()) return found->second;
    in_step(step, [&] {
      CallPlan& call = plans_.emplace(key, outliner_.outline(step, communicator)).first->second;
      if (workload_.is_live) make_trees(call);
      complete(call);
      if (workload_.is_live) declare(call);
    });
    return plans_.at(key);
  }

  void release_trees(std::uint32_t communicator) {
    if (trees_.erase(communicator) == 0) return;
    ++tree_changes;
    load_ = {};
    for (const auto& [owner, tree] : trees_) {
      for (const auto& [node, place] : tree->switches)
        load_.add(*fabric_.topology, node, place.parent_port);
    }
  }

 private:
  void make_trees(CallPlan& call) {
    for_each_round(call, [&](PhasePlan& phase, const RoundPlan& round) {
      if (round.algorithm != Algorithm::inc || phase.group->tree) return;
      phase.group->tree.emplace(*fabric_.topology, tree_members(config_, placement_, *phase.group),
                                load_);
      trees_.emplace(call.communicator, &*phase.group->tree);
      ++tree_changes;
    });
  }

  void declare(const CallPlan& call) {
    declared.push_back(&call);
    for_each_round(call, [&](const PhasePlan&, const RoundPlan& round) {
      const TreePlan* tree = round.tree;
      if (tree == nullptr || tree->tree->is_scale_up) return;
      SwitchMemory& most = switch_memory;
      most = {
          std::max(most.reserved_bytes, tree->switch_memory_for(tree->reserved_slots, load_)),
          std::max(most.line_rate_bytes, tree->switch_memory_for(tree->line_rate_slots, load_))};
    });
  }

  void in_step(std::uint32_t step, auto action) const {
    try {
      action();
    } catch (const Error& error) {
      if (error.failure() != Failure::argument) throw;
      workload_.steps[step].refuse_because(error.what());
    }
  }

  const Topology& full_topology() {
    if (!fabric_.topology) fabric_.topology = std::make_shared<Topology>(config_, true);
    return *fabric_.topology;
  }

  // One tree that does all the work needs one path to the top, unless that path is a choice between
  // links of different rates.
  bool needs_all_paths() const {
    const std::vector<Edge>& edges = config_.network.edges;
    if (std::ranges::any_of(edges,
                            [&](const Edge& edge) { return edge.link.rate != edges[0].link.rate; }))
      return true;
    if (config_.switches.fallback || config_.faults.background_load > 0) return true;
    const bool has_one_tree = workload_.is_single_call && config_.jobs == 1 &&
                              !config_.host.is_gpu_server() &&
                              config_.calls.hierarchy != Hierarchy::always &&
                              config_.calls.hierarchy != Hierarchy::if_short;
    if (!has_one_tree && !config_.run.wired_for_one_root) return true;
    return std::ranges::any_of(plans_, [](const auto& entry) {
      return std::ranges::any_of(entry.second.main_phase().rounds, [](const RoundPlan& round) {
        return round.algorithm != Algorithm::inc;
      });
    });
  }

  void complete(CallPlan& call) {
    for (PhasePlan& phase : call.stages[call.main_stage].phases)
      plan_rounds(call, call.main_stage, phase);
    call.shortening = shortening_of(config_.network, call.main_phase());
    const Abridgement& abridged = config_.run.abridged;
    const bool is_shortened = call.shortening && abridged.length && abridged.only_step == call.step;
    std::uint64_t right_elements = call.slicing.slice_elements();
    if (is_shortened) right_elements = shorten_call(call, *abridged.length);
    for (std::size_t stage = 0; stage < call.stages.size(); ++stage) {
      if (stage == call.main_stage) continue;
      for (PhasePlan& phase : call.stages[stage].phases) plan_rounds(call, stage, phase);
    }
    choose_carried(config_, payload_of(call), right_elements, call);
    call.error_bound = error_bound_of(call);
    if (call.checked.size() > 0 && call.error_bound.relative > kLoosestUsefulBound) {
      call.notes.emplace_back(
          "So many roundings in this type may add up to over 10%, so the check would miss smaller "
          "faults.");
    }
    if (!workload_.is_live) call.inputs = &inputs_of(call);
  }

  // The stages inside the hosts shrink in proportion, so that they overlap the main one as before.
  static std::uint64_t shorten_call(CallPlan& call, std::uint64_t length) {
    if (length == 0 || length > call.shortening->full)
      refuse("run.abridged.length: it is out of range");
    const double share = static_cast<double>(length) / static_cast<double>(call.shortening->full);
    std::uint64_t right_elements = 0;
    for (std::size_t stage = 0; stage < call.stages.size(); ++stage) {
      for (PhasePlan& phase : call.stages[stage].phases) {
        if (stage == call.main_stage) {
          right_elements = shorten(phase, length);
          continue;
        }
        Collective& collective = phase.collective;
        collective.count = collective.blocks() *
                           static_cast<std::uint64_t>(
                               std::ceil(share * static_cast<double>(collective.block_elements())));
        phase.rounds[0].collective = collective;
      }
    }
    return call.stages.size() == 1 ? right_elements : 0;
  }

  void plan_rounds(CallPlan& call, std::size_t stage, PhasePlan& phase) {
    std::vector<RoundPlan>& rounds = phase.rounds;
    if (rounds.size() > 2) throw std::logic_error("switches are shared by two rounds at most");
    std::vector<std::optional<Pattern>> patterns(rounds.size());
    std::vector<const Pattern*> on_hosts(rounds.size());
    for (std::size_t round = 0; round < rounds.size(); ++round) {
      RoundPlan& plan = rounds[round];
      if (plan.algorithm == Algorithm::inc) plan_in_switches(call, stage, phase, round);
      if (plan.tree != nullptr) continue;
      on_hosts[round] =
          &patterns[round].emplace(plan.collective, plan.algorithm, config_.calls.farthest_first);
    }
    if (rounds.size() == 2 && rounds[0].tree != nullptr && rounds[1].tree != nullptr) {
      share_switches(*rounds[0].tree, *rounds[1].tree);
    }
    const Ranges ranges =
        choose_ranges(config_, phase.collective, phase.protection->rounds(), on_hosts);
    for (std::size_t round = 0; round < rounds.size(); ++round) {
      if (!patterns[round]) continue;
      rounds[round].hosts.emplace(*patterns[round], *rounds[round].round, phase.collective.count,
                                  ranges,
                                  rounds.size() == 1 && links_are_private(*patterns[round]));
      rounds[round].protocol = {config_,           *phase.group, rounds[round].collective,
                                *phase.protection, round,        *patterns[round]};
    }
  }

  void plan_in_switches(CallPlan& call, std::size_t stage, PhasePlan& phase, std::size_t round) {
    RoundPlan& plan = phase.rounds[round];
    try {
      if (!phase.group->tree) {
        refuse(
            "switch.fallback: no step declared this communicator, so it has no reduction tree; set "
            "this key");
      }
      plan.tree = &fabric_.add({config_, *phase.group->tree, load_, plan.collective, *plan.round,
                                phase.rounds.size() == 1});
      phase.collective.stripe = plan.collective.stripe = plan.tree->collective.stripe;
      plan.tree->gives_result = stage == call.main_stage && round + 1 == phase.rounds.size();
    } catch (const Error& obstacle) {
      plan.algorithm = chooser.fall_back(setting_of(call, stage, phase), *phase.protection, round,
                                         obstacle, call.notes);
    }
  }

  // True if each host has one rank, only one collective runs, and its routes never meet. This
  // decides only how coarsely packets may be grouped.
  bool links_are_private(const Pattern& pattern) const {
    const NetworkConfig& network = config_.network;
    const bool is_alone = workload_.is_single_call && config_.jobs == 1 &&
                          config_.host.ranks == 1 && config_.host.memory_rate == kIdeal &&
                          config_.faults.background_load == 0;
    const bool is_star = network.shape == Shape::star;
    const bool has_full_bisection =
        is_star || (network.shape == Shape::fat_tree && network.oversubscription == 1);
    const bool is_in_lockstep =
        std::has_single_bit(network.hosts) &&
        (is_star || (std::has_single_bit(network.radix) && std::has_single_bit(network.leaf_nics)));
    return is_alone && has_full_bisection && pattern.pipeline_hops() == 0 &&
           (is_in_lockstep || pattern.algorithm() == Algorithm::ring);
  }

  Payload payload_of(CallPlan& call) const {
    const Collective& collective = call.collective;
    const Payload payload = config_.calls.payload;
    if (payload == Payload::none || is_message(collective.action) ||
        collective.action == Action::all_to_all) {
      return Payload::none;
    }
    if (call.slicing.slice_elements() > kMostCarriedElements) {
      call.notes.emplace_back(
          "A vector of over 2^34 elements carried no bytes, and was not checked.");
      return Payload::none;
    }
    const double held_bytes =
        static_cast<double>(collective.count * call.main_phase().protection->value_bytes()) *
        placement_.ranks();
    const bool streams = call.places == nullptr && call.main_phase().rounds.back().tree != nullptr;
    if (payload == Payload::full && has_blocks(collective.action) && !streams &&
        !workload_.is_live && held_bytes > kMostGatheredBytes) {
      call.notes.emplace_back(
          "Large all-gathers and reduce-scatters on the hosts carried a sampled payload.");
      return Payload::sampled;
    }
    return payload;
  }

  const Inputs& inputs_of(const CallPlan& call) {
    const CallConfig& calls = config_.calls;
    const std::uint32_t combined = outliner_.combined_on_a_host(call);
    std::unique_ptr<Inputs>& inputs = inputs_[{call.step, call.collective.members, combined}];
    if (inputs) return *inputs;
    const auto spreads = [](const WorkStep& step) {
      return spreads_magnitudes(step.dtype, step.op) && reduces(step.action);
    };
    if (calls.decades > 0 && std::ranges::none_of(workload_.steps, spreads)) {
      refuse("allreduce.decades: it is for floats that are not multiplied; leave it out");
    }
    const Request request = chooser.request_of(workload_.steps[call.step], call.collective.members,
                                               call.collective.count);
    inputs =
        calls.input_path && workload_.is_single_call
            ? file_inputs(request, *calls.input_path)
            : generated_inputs(
                  request, {.admitted = call.main_phase().protection->scheme->plan().input_range,
                            .local_ranks = combined,
                            .decades = calls.decades,
                            .seed = config_.seed + mix(call.step)});
    return *inputs;
  }

  Fabric& fabric_;
  const Config& config_;
  const Workload& workload_;
  const Placement& placement_;

 public:
  const MethodChooser chooser;
  std::vector<const CallPlan*> declared;
  SwitchMemory switch_memory;
  std::uint64_t tree_changes = 0;

 private:
  TreeLoad load_;
  std::multimap<std::uint32_t, const ReductionTree*> trees_;  // by communicator
  Outliner outliner_;
  std::mutex mutex_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, CallPlan> plans_;  // by step and communicator
  // By step, members, and the most of them that a host combines.
  std::map<std::array<std::uint32_t, 3>, std::unique_ptr<Inputs>> inputs_;
};

Planner::Planner(Fabric& fabric, const Workload& workload, const Placement& placement,
                 std::shared_ptr<const Scheme> replacement)
    : state_(std::make_unique<State>(fabric, workload, placement, std::move(replacement))) {
  state_->plan_declared();
}

Planner::~Planner() = default;

const CallPlan& Planner::plan(std::uint32_t step, std::uint32_t communicator) const {
  return state_->plan(step, communicator);
}

const std::vector<const CallPlan*>& Planner::declared() const {
  return state_->declared;
}

void Planner::release_trees(std::uint32_t communicator) const {
  state_->release_trees(communicator);
}

std::uint64_t Planner::tree_changes() const {
  return state_->tree_changes;
}

SwitchMemory Planner::switch_memory() const {
  return state_->switch_memory;
}

double Planner::estimate_on_hosts(const CallPlan& call, Algorithm algorithm) const {
  const PhasePlan& phase = call.main_phase();
  double total = 0;
  for (std::size_t round = 0; round < phase.rounds.size(); ++round) {
    if (!phase.rounds[round].hosts) continue;
    total += state_->chooser.estimate(
        setting_of(call, call.main_stage, phase), *phase.protection, round,
        nearest_host_algorithm(phase.rounds[round].collective.action, algorithm));
  }
  return total;
}

}  // namespace hear::sim
