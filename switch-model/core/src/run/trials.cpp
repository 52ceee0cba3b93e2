#include "run/trials.hpp"

#include <list>
#include <map>
#include <ranges>
#include <tuple>

#include "hear/sim/run/footprint.hpp"
#include "hear/sim/run/nodes.hpp"

namespace hear::sim {
namespace {

// An algorithm is tried if its estimate is within this factor of the least.
constexpr double kMostEstimateRatio = 3;
// Beyond these limits, the trials would take seconds, so the estimates decide.
constexpr double kMostEventsOfAStep = 4e6;
constexpr double kMostEvents = 1.2e7;
constexpr std::uint32_t kMostRanks = 1U << 16;

// Trials move only sizes, in coarse packet groups, without faults or background traffic.
Config for_trials(Config config) {
  config.calls.payload = Payload::none;
  config.calls.input_path.reset();
  config.faults = {.straggler_slowdown = 1};
  config.network.segment_packets = std::max<std::uint64_t>(config.network.segment_packets, 256);
  config.network.segment_parts = std::min<std::uint64_t>(config.network.segment_parts, 16);
  config.run = {.auto_may_seal = config.run.auto_may_seal};
  return config;
}

const CallPlan& first_call(const Model& model, std::uint32_t step) {
  return model.planner().plan(
      step, static_cast<std::uint32_t>(model.workload().steps[step].communicators.begin));
}

double finish_ps(const Model& model) {
  Time finish = 0;
  for (const Report& report : run_on_bare_loop(model))
    finish = std::max(finish, report.results.finish.time);
  return static_cast<double>(finish);
}

// One step by one algorithm. A long call runs at two short lengths, and is extrapolated.
class Trial {
 public:
  Trial(const Model& base, const std::shared_ptr<const Workload>& workload, std::uint32_t step,
        Algorithm algorithm) {
    Config config = base.config();
    config.run.host_algorithms.emplace(workload->steps.size(), Algorithm::hosts).at(step) =
        algorithm;
    config.run.abridged.only_step = step;
    const auto topology = base.topology().has_all_paths() ? base.fabric().topology : nullptr;
    shortening_ = first_call(models_.emplace_back(config, workload, topology), step).shortening;
    if (!shortening_) return;
    models_.clear();
    for (const std::uint64_t length : {shortening_->least, 2 * shortening_->least}) {
      config.run.abridged.length = length;
      models_.emplace_back(config, workload, topology);
    }
  }

  double events() const {
    double total = 0;
    for (const Model& model : models_) total += estimate_footprint(model).events;
    return total;
  }

  double time_ps() const {
    const double first = finish_ps(models_.front());
    if (!shortening_) return first;
    const double lengths =
        static_cast<double>(shortening_->full) / static_cast<double>(shortening_->least);
    return first + (finish_ps(models_.back()) - first) * (lengths - 1);
  }

 private:
  std::list<Model> models_;
  std::optional<Shortening> shortening_;
};

// The estimates' own choice, and then the algorithms that might beat it, the likeliest first.
std::vector<Algorithm> candidates(const Model& model, const CallPlan& call) {
  const std::vector<RoundPlan>& rounds = call.main_phase().rounds;
  std::map<Algorithm, double> estimates;
  for (const Algorithm algorithm : host_algorithms_for(call.collective.action)) {
    estimates[algorithm] = model.planner().estimate_on_hosts(call, algorithm);
  }
  const double least = std::ranges::min(estimates | std::views::values);
  std::vector<Algorithm> algorithms{Algorithm::hosts};
  for (const auto& [algorithm, estimate] : estimates) {
    const auto differs = [other = algorithm](const RoundPlan& round) {
      return round.hosts && round.algorithm != other;
    };
    if (estimate <= kMostEstimateRatio * least && std::ranges::any_of(rounds, differs))
      algorithms.push_back(algorithm);
  }
  std::ranges::sort(algorithms.begin() + 1, algorithms.end(), {},
                    [&](Algorithm each) { return estimates[each]; });
  return algorithms;
}

// Tries the algorithms in turn while the budget lasts. Returns the fastest, and the events spent.
std::pair<Algorithm, double> fastest_within(double most_events, const Model& base,
                                            const std::shared_ptr<const Workload>& workload,
                                            std::uint32_t step,
                                            const std::vector<Algorithm>& algorithms) {
  const Trial usual(base, workload, step, algorithms[0]);
  Algorithm fastest = algorithms[0];
  std::optional<double> least;
  double events = usual.events();
  for (const Algorithm algorithm : std::span(algorithms).subspan(1)) {
    const Trial trial(base, workload, step, algorithm);
    if (events + trial.events() > most_events) continue;
    events += trial.events();
    if (!least) least = usual.time_ps();
    const double time = trial.time_ps();
    if (time < *least) std::tie(fastest, least) = std::pair(algorithm, time);
  }
  return {fastest, least ? events : 0};
}

}  // namespace

std::vector<Algorithm> try_host_algorithms(const Config& config,
                                           const std::shared_ptr<const Workload>& workload) {
  std::vector<Algorithm> best(workload->steps.size(), Algorithm::hosts);
  if (config.network.hosts * config.host.ranks > kMostRanks) return best;
  const Model base(for_trials(config), workload);
  using StepKey = std::tuple<Action, std::uint64_t, Dtype, Op, std::string, Algorithm,
                             std::uint32_t, std::uint64_t>;
  std::map<StepKey, std::uint32_t> first_steps;
  double events_left = kMostEvents;
  for (std::uint32_t index = 0; index < best.size(); ++index) {
    const WorkStep& step = workload->steps[index];
    const bool has_choice = step.algorithm == Algorithm::inc || step.algorithm == Algorithm::hosts;
    if (!has_choice || !communicates(step.action) || is_message(step.action) ||
        step.communicators.size() == 0)
      continue;
    const auto [first, is_new] =
        first_steps.try_emplace({step.action, step.count, step.dtype, step.op, step.scheme,
                                 step.algorithm, step.root, step.communicators.begin},
                                index);
    best[index] = best[first->second];
    if (!is_new) continue;
    const std::vector<Algorithm> algorithms = candidates(base, first_call(base, index));
    if (algorithms.size() == 1 || events_left <= 0) continue;

    const auto [fastest, events] = fastest_within(std::min(kMostEventsOfAStep, events_left), base,
                                                  workload, index, algorithms);
    best[index] = fastest;
    events_left -= events;
  }
  return best;
}

}  // namespace hear::sim
