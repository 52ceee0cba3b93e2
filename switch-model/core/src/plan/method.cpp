#include "plan/method.hpp"

#include <bit>

#include "hear/scheme_table.hpp"
#include "plan/estimate.hpp"

namespace hear::sim {
namespace {

// A ring loads each link evenly on any network, which the estimates cannot promise of the other
// algorithms. So `auto` takes another only if its estimate is better by this factor.
constexpr double kRingMargin = 1.5;

// host-lib's errors name a parameter without the scenario's `allreduce.`, so this adds it.
std::shared_ptr<const Scheme> make_named_scheme(const Request& request) {
  try {
    return make_scheme(request);
  } catch (const Error& error) {
    const std::string message = error.what();
    if (error.failure() != Failure::argument || message.starts_with("HEAR_")) throw;
    refuse("allreduce." + (message.starts_with("count") ? "size" + message.substr(5) : message));
  }
}

// The first name for which the host has rates, among SCHEME.DTYPE.OP.wide, SCHEME.DTYPE.OP and
// SCHEME. `.wide` applies only if the lanes are wider than the values.
std::string kernel_rates_name(const HostConfig& host, const Scheme& scheme) {
  const Request& request = scheme.request();
  const Plan& plan = scheme.plan();
  const std::string kernel = plan.scheme + "." + name(request.dtype) + "." + name(request.op);
  const bool wide = plan.rounds.back().planes[0].bytes(1) > info(request.dtype).bytes;
  if (wide && host.core_costs.contains(kernel + ".wide")) return kernel + ".wide";
  return host.core_costs.contains(kernel) ? kernel : plan.scheme;
}

bool has_parameters(const WorkStep& step) {
  return step.action == Action::allreduce ||
         (reduces(step.action) && step.scheme != "plain" && step.scheme != "sealed");
}

}  // namespace

// What stays inside a host does not pass its NICs, so their engines cannot serve it.
CipherCost cipher_cost(const HostConfig& host, const std::string& rates_name, const Group& group) {
  const std::optional<CipherCost>& engine = host.crypto_engine;
  const bool stays_inside = group.within_one_host && host.ranks > 1;
  if (engine && !(engine->place == CipherCost::Place::nic && stays_inside)) return *engine;
  const auto found = host.core_costs.find(rates_name);
  return found == host.core_costs.end() ? CipherCost{} : found->second;
}

Collective collective_of_round(Collective phase, std::size_t round, const Protection& protection) {
  if (round + 1 < protection.rounds().size())
    phase = {Action::allreduce, phase.members, phase.count};
  return phase;
}

bool MethodChooser::trusts_host(const WorkStep& step) const {
  return config_.calls.trusts_host && config_.host.ranks > 1 &&
         (config_.host.is_gpu_server() || step.action == Action::allreduce ||
          step.action == Action::reduce);
}

Request MethodChooser::request_of(const WorkStep& step, std::uint32_t ranks,
                                  std::uint64_t count) const {
  Request request = config_.calls.request;
  request.scheme = step.scheme;
  request.dtype = step.dtype;
  request.op = step.op;
  request.ranks = ranks;
  request.count = count;
  return request;
}

// Whether each scheme parameter that this request does not use is used by some other step. The
// steps of a workload share their parameters, and a live program may use any of them later.
bool MethodChooser::others_take_the_rest(const Request& request) const {
  if (workload_.is_live) return true;
  return std::ranges::all_of(unused_parameters(request), [&](Parameter parameter) {
    return std::ranges::any_of(workload_.steps, [&](const WorkStep& step) {
      if (!has_parameters(step) || step.communicators.size() == 0) return false;
      const auto ranks =
          static_cast<std::uint32_t>(workload_.communicators[step.communicators.begin].size());
      return std::ranges::count(unused_parameters(request_of(step, ranks, step.count)),
                                parameter) == 0;
    });
  });
}

Protection MethodChooser::protect(const PhaseSetting& phase, const Request& request) const {
  const bool is_replaced = replacement_ && phase.is_main && reduces(phase.collective.action);
  Protection protection{.scheme = is_replaced ? replacement_ : make_named_scheme(request),
                        .sealing = cipher_cost(config_.host, "sealed", phase.group),
                        .trusts_host = trusts_host(step_of(phase))};
  protection.rates_name = kernel_rates_name(config_.host, *protection.scheme);
  if (protection.scheme->plan().encrypted) {
    protection.cost = cipher_cost(config_.host, protection.rates_name, phase.group);
  }
  return protection;
}

// Protects a phase with a scheme that takes no parameters. A vector that is too long for a scheme
// moves as sizes alone.
Protection MethodChooser::with_bare_scheme(const PhaseSetting& phase,
                                           const std::string& scheme) const {
  const WorkStep& step = step_of(phase);
  return protect(phase, {scheme, step.dtype, step.op, phase.collective.members,
                         std::min(phase.collective.count, kMostCarriedElements)});
}

Method MethodChooser::choose(const PhaseSetting& phase) const {
  const WorkStep& step = step_of(phase);
  const bool is_trusted = phase.group.within_one_host && trusts_host(step);
  if (!phase.is_main || !has_parameters(step)) {
    const bool is_plain = is_trusted || step.scheme == "plain";
    return with_algorithms(phase, with_bare_scheme(phase, is_plain ? "plain" : "sealed"));
  }
  Request request = request_of(step, phase.collective.members, phase.collective.count);
  if (others_take_the_rest(request)) request = without_unused_parameters(request);
  Protection protection = protect(phase, request);
  if (is_trusted) return with_algorithms(phase, with_bare_scheme(phase, "plain"));
  if (step.scheme == "auto" && !replacement_ && config_.run.auto_may_seal) {
    return seal_where_faster(phase, std::move(protection));
  }
  return with_algorithms(phase, std::move(protection));
}

Method MethodChooser::padded(Method method, std::uint64_t count) const {
  Request request = method.protection.scheme->request();
  if (request.count == count || count > kMostCarriedElements) return method;
  request.scheme = method.protection.scheme->plan().scheme;
  request.count = count;
  method.protection.scheme = make_named_scheme(request);
  return method;
}

Method MethodChooser::with_algorithms(const PhaseSetting& phase, Protection protection) const {
  Method method{std::move(protection)};
  for (std::size_t round = 0; round < method.protection.rounds().size(); ++round) {
    method.algorithms.push_back(algorithm_for(phase, method.protection, round, method.notes));
  }
  return method;
}

// Replaces the scheme that `auto` stands for with `sealed` where `sealed` moves fewer bytes or
// takes less time. A run with a fault in a result packet keeps its scheme, because only a switch
// that reduces can inject the fault.
Method MethodChooser::seal_where_faster(const PhaseSetting& phase, Protection usual) const {
  if (usual.rounds().back().sealed || phase.collective.members == 1 ||
      phase.collective.count == 0 || config_.faults.corrupt_packet ||
      config_.faults.replay_packet) {
    return with_algorithms(phase, std::move(usual));
  }
  Request request = usual.scheme->request();
  request.scheme = "sealed";
  Method sealed = with_algorithms(phase, protect(phase, without_unused_parameters(request)));
  request.scheme = "auto";
  std::string reason = "would put more bytes on a host's link";
  if (automatic_scheme_by_link_bytes(request, step_of(phase).algorithm == Algorithm::inc) !=
      "sealed") {
    Method method;
    double time = INFINITY;
    try {
      method = with_algorithms(phase, usual);
      time = estimate(phase, method);
    } catch (const Error& obstacle) {
      if (obstacle.failure() != Failure::argument) throw;
    }
    if (time * kEstimateMargin <= estimate(phase, sealed)) return method;
    reason =
        std::isinf(time) ? "needs more than the switches have" : "was not expected to be faster";
  }
  const std::string block = request.exponent_block > 1
                                ? " with exponent_block " + std::to_string(request.exponent_block)
                                : "";
  sealed.notes.push_back("auto took sealed where " + usual.scheme->plan().scheme + block + " " +
                         reason + ".");
  return sealed;
}

double MethodChooser::estimate(const PhaseSetting& phase, const Protection& protection,
                               std::size_t round, Algorithm algorithm) const {
  const Collective collective = collective_of_round(phase.collective, round, protection);
  return estimate_round(
      {config_, full_topology_(), placement_, phase.group, collective, protection, round},
      algorithm);
}

double MethodChooser::estimate(const PhaseSetting& phase, const Method& method) const {
  const bool may_fall_back = switches_of(config_, phase.group.uses_scale_up(config_.host)).fallback;
  double total = 0;
  for (std::size_t round = 0; round < method.algorithms.size(); ++round) {
    double time = estimate(phase, method.protection, round, method.algorithms[round]);
    if (std::isinf(time) && may_fall_back) {
      time = estimate(phase, method.protection, round, on_hosts(phase, method.protection, round));
    }
    total += time;
  }
  return total;
}

// A scale-up switch is part of its host, so `hosts` takes it too where it is faster.
Algorithm MethodChooser::algorithm_for(const PhaseSetting& phase, const Protection& protection,
                                       std::size_t round, std::vector<std::string>& notes) const {
  const Collective collective = collective_of_round(phase.collective, round, protection);
  const Round& scheme_round = protection.rounds()[round];
  const Algorithm asked = phase.is_main ? step_of(phase).algorithm : Algorithm::hosts;
  const bool is_inside = phase.group.within_one_host && config_.host.ranks > 1;
  const bool has_own_switch = phase.group.uses_scale_up(config_.host) &&
                              config_.host.scale_up->reduces && collective.members > 1;
  const bool suits_switches =
      collective.is_multicast() || (reduces(collective.action) && !scheme_round.sealed);
  const bool is_wanted = asked == Algorithm::inc || (asked == Algorithm::hosts && has_own_switch);
  if (!suits_switches || !is_wanted) return on_hosts(phase, protection, round);
  if (is_inside && !has_own_switch) {
    notes.emplace_back("Groups that lie within one host reduce there, without a switch.");
    return on_hosts(phase, protection, round);
  }
  if (!collective.is_multicast() &&
      !switches_of(config_, is_inside).takes(scheme_round.bytes(collective.count))) {
    notes.emplace_back(
        "The hosts reduced vectors that were longer than switch.longest, and not streamed.");
    return on_hosts(phase, protection, round);
  }
  try {
    if (!collective.is_multicast()) require_alus(switches_of(config_, is_inside), scheme_round);
  } catch (const Error& obstacle) {
    return asked == Algorithm::inc ? fall_back(phase, protection, round, obstacle, notes)
                                   : on_hosts(phase, protection, round);
  }
  if (asked == Algorithm::inc) return asked;
  return fastest_of({on_hosts(phase, protection, round), Algorithm::inc}, phase, protection, round);
}

Algorithm MethodChooser::fall_back(const PhaseSetting& phase, const Protection& protection,
                                   std::size_t round, const Error& obstacle,
                                   std::vector<std::string>& notes) const {
  const std::string message = obstacle.what();
  if (!switches_of(config_, phase.group.uses_scale_up(config_.host)).fallback) refuse(message);
  notes.push_back("The hosts reduced instead of the switches (" +
                  message.substr(0, message.find(';')) + ").");
  return on_hosts(phase, protection, round);
}

// `auto` follows MPI libraries for an allreduce, but avoids Rabenseifner's extra steps for ranks
// beyond a power of two where a ring is faster. A ring has no order of partners, so a scenario that
// asks for one keeps Rabenseifner.
Algorithm MethodChooser::on_hosts(const PhaseSetting& phase, const Protection& protection,
                                  std::size_t round) const {
  const CallConfig& calls = config_.calls;
  const Collective collective = collective_of_round(phase.collective, round, protection);
  const std::vector<Algorithm> all = host_algorithms_for(collective.action);
  const Algorithm asked = step_of(phase).algorithm;
  if (!phase.is_main) return fastest_of(all, phase, protection, round);
  if (asked != Algorithm::inc && asked != Algorithm::hosts) {
    return nearest_host_algorithm(collective.action, asked);
  }
  if (const auto fastest = step_of(phase).fastest_on_hosts) {
    return nearest_host_algorithm(collective.action, *fastest);
  }
  const auto& tried = config_.run.host_algorithms;
  if (tried && phase.step < tried->size() && (*tried)[phase.step] != Algorithm::hosts) {
    return nearest_host_algorithm(collective.action, (*tried)[phase.step]);
  }
  // Only a ring is the same algorithm for a collective with blocks as for an allreduce.
  const bool has_one_vector =
      !has_blocks(collective.action) && collective.action != Action::all_to_all;
  if (calls.host_algorithm && (has_one_vector || calls.host_algorithm == Algorithm::ring)) {
    return nearest_host_algorithm(collective.action, *calls.host_algorithm);
  }
  if (calls.wants_best) return fastest_of(all, phase, protection, round);
  if (!has_one_vector) return fastest_of(all, phase, protection, round, kRingMargin);
  if (collective.action != Action::allreduce) return fastest_of(all, phase, protection, round);
  if (protection.rounds()[round].bytes(collective.count) <= calls.short_bytes) {
    return Algorithm::recursive_doubling;
  }
  if (std::has_single_bit(collective.members) || calls.farthest_first)
    return Algorithm::rabenseifner;
  return fastest_of({Algorithm::rabenseifner, Algorithm::ring}, phase, protection, round);
}

Algorithm MethodChooser::fastest_of(const std::vector<Algorithm>& algorithms,
                                    const PhaseSetting& phase, const Protection& protection,
                                    std::size_t round, double margin) const {
  Algorithm fastest = algorithms[0];
  if (algorithms.size() == 1 || phase.collective.members == 1) return fastest;
  double least = estimate(phase, protection, round, fastest) / margin;
  for (const Algorithm algorithm : std::span(algorithms).subspan(1)) {
    const double time = estimate(phase, protection, round, algorithm);
    if (time < least) std::tie(fastest, least) = std::pair(algorithm, time);
  }
  return fastest;
}

}  // namespace hear::sim
