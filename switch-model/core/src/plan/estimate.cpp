#include "plan/estimate.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <initializer_list>
#include <map>
#include <optional>
#include <vector>

#include "hear/range_set.hpp"
#include "hear/sealed.hpp"

namespace hear::sim {
namespace {

double real(auto value) {
  return static_cast<double>(value);
}

// A rate of 0 is ideal.
double time_of(double bytes, double bytes_per_s) {
  return bytes_per_s > 0 ? bytes * 1e12 / bytes_per_s : 0;
}

// The first packet passes every stage, and the others follow at the pace of the slowest.
double pipeline(double packets, std::initializer_list<double> stage_times) {
  double sum = 0;
  for (const double time : stage_times) sum += time;
  return sum / packets + std::max(stage_times) * (1 - 1 / packets);
}

class RoundEstimate {
 public:
  RoundEstimate(const Config& config, const Topology& topology, const Team& team,
                const Reduction& reduction, std::size_t round)
      : config_(config),
        topology_(topology),
        team_(team),
        round_(reduction.scheme->plan().rounds[round]),
        is_alone_(reduction.scheme->plan().rounds.size() == 1),
        count_(reduction.request.count),
        value_bytes_(real(info(reduction.request.dtype).bytes)),
        local_ranks_(team.company_size(0)),
        sharers_(config.host.ranks / local_ranks_),
        cost_(reduction.cost_of(round).times(local_ranks_)) {}

  double time(Algorithm asked) const {
    if (asked != Algorithm::inc || round_.sealed ||
        (config_.host.ranks > 1 && team_.within_one_host())) {
      return among_hosts(asked);
    }
    try {
      return in_switches();
    } catch (const Error&) {
      return config_.switches.fallback ? among_hosts(asked) : INFINITY;
    }
  }

 private:
  // The messages of one step that leave member 1's host, and where one of them goes.
  struct Departures {
    double count = 0;
    std::uint32_t peer_host = 0;
  };

  std::vector<std::uint32_t> members_on_first_host() const {
    std::vector<std::uint32_t> members;
    for (std::uint32_t member = 0; member < team_.members(); ++member) {
      if (team_.hosts[member] == team_.hosts[1]) members.push_back(member);
    }
    return members;
  }

  // Other groups on the host are taken to do the same.
  Departures departures_of(const std::vector<std::uint32_t>& members, const Schedule& schedule,
                           std::uint32_t index) const {
    Departures departures;
    for (const std::uint32_t member : members) {
      const Step step = schedule.step(member, index);
      const std::optional<Leg>& leg = step.send ? step.send : step.receive;
      if (!leg || team_.hosts[leg->peer] == team_.hosts[1]) continue;
      departures.count += sharers_ / real(members.size());
      departures.peer_host = team_.hosts[leg->peer];
    }
    return departures;
  }

  double memory_time(double bytes) const {
    return time_of(sharers_ * bytes, config_.host.memory_rate);
  }

  double in_switches() const {
    require_alus(config_.switches, round_);
    const ReductionTree tree(topology_, team_.hosts);
    std::map<NodeId, std::uint32_t> tenants;
    for (const auto& [node, place] : tree.switches) tenants[node] = 1;
    const TreePlan plan(config_, tree, round_, count_, tenants, is_alone_);

    // A short last packet counts as a fraction, since a full one sets the round trip.
    const double bytes = real(round_.bytes(count_));
    const double payload = std::min(bytes, real(plan.layout.largest_packet_bytes()));
    const double packets = bytes / payload;
    double round_trip = -real(config_.switches.latency_ps);  // the root is crossed once
    double slowest = 0;
    for (const TreeLevel& level : tree.levels) {
      const double link = time_of(payload + real(config_.network.header_bytes), level.link.rate);
      const double alu = time_of(payload * (level.children - 1), plan.alu_rate);
      round_trip += 2 * (link + real(level.link.latency_ps + config_.switches.latency_ps)) + alu +
                    real(plan.alu_latency_ps);
      slowest = std::max({slowest, link * (&level == &tree.levels.back() ? sharers_ : 1), alu});
    }
    const double values = real(count_) * value_bytes_;
    const double network = packets * std::max(slowest, round_trip / real(plan.window));
    return 2 * real(cost_.startup_ps) + round_trip - network / packets +
           slowest * (1 - 1 / sharers_) +
           pipeline(packets, {time_of(values, cost_.encrypt_rate), network,
                              time_of(values, cost_.decrypt_rate), memory_time(2 * values)});
  }

  // Member 1 takes part in every step that any member does.
  double among_hosts(Algorithm asked) const {
    const Algorithm algorithm = on_hosts(config_, asked, round_.bytes(count_));
    const Schedule schedule = schedule_of(config_, algorithm, team_.members());
    const std::vector<std::uint32_t> neighbours = members_on_first_host();
    Departures departures;
    RangeSet encrypted;
    double total = round_.sealed ? 0 : 2 * real(cost_.startup_ps);
    for (std::uint32_t index = 0; index < schedule.steps(); ++index) {
      const Step step = schedule.step(1, index);
      if (!step.send && !step.receive) continue;
      // A ring has the same partners in every step.
      if (index == 0 || algorithm != Algorithm::ring) {
        departures = departures_of(neighbours, schedule, index);
      }
      const auto is_fresh = [&](const std::optional<Leg>& leg) {
        return leg && encrypted.insert(leg->blocks.begin, leg->blocks.end) ? 1 : 0;
      };
      const int fresh_legs = is_fresh(step.send) + (step.reduces ? is_fresh(step.receive) : 0);
      const Leg& leg = step.send ? *step.send : *step.receive;
      const std::uint64_t granules =
          ceil_div(ceil_div(count_, round_.granule) * leg.blocks.size(), schedule.blocks());
      total += step_time(step, departures, std::min(granules * round_.granule, count_),
                         round_.sealed && is_alone_ ? 0 : fresh_legs);
      // Ranks that take in no neighbour are a step ahead, which can hide that much latency. Only
      // the baseline gets this credit, so that a doubt goes its way.
      const bool folds = algorithm != Algorithm::ring && !std::has_single_bit(team_.members());
      if (index == 0 && folds && round_.sealed && is_alone_) {
        total -= step_time(step, departures, 0, 0);
      }
    }
    return total;
  }

  // `fresh_legs` counts the messages' worth of its own values that the member first encrypts.
  double step_time(const Step& step, const Departures& departures, std::uint64_t elements,
                   int fresh_legs) const {
    const HostConfig& host = config_.host;
    const CipherCost seal = round_.sealed ? host.seal.times(local_ranks_) : CipherCost{};
    const std::uint64_t lanes = round_.bytes(elements);
    const std::uint64_t message = round_.sealed ? sealed_size(lanes) : lanes;
    const double bytes = real(message);
    const double packets = std::max(bytes / real(config_.network.packet_bytes), 1.0);
    const double wire_bytes = bytes + std::ceil(packets) * real(config_.network.header_bytes);
    const double values = real(elements) * value_bytes_;

    double latency = real(host.local_latency_ps);
    double moving = time_of(bytes, host.copy_rate);
    if (departures.count > 0) {
      const std::uint32_t peer_host = departures.peer_host;
      const Endpoint* next = topology_.peers(team_.hosts[1]).data();
      latency = real(next->link.latency_ps);
      moving = time_of(departures.count * wire_bytes, next->link.rate);
      while (next->node != peer_host) {
        next = &topology_.peers(next->node)[topology_.route(next->node, peer_host)];
        latency += real(config_.switches.latency_ps + next->link.latency_ps) +
                   time_of(wire_bytes / packets, next->link.rate);
      }
    }
    const double decrypted = step.completes && !round_.sealed ? values : 0;
    const double combined = step.reduces ? bytes : 0;
    return real(host.message_ps + 2 * seal.startup_ps) + latency +
           pipeline(
               packets,
               {time_of(fresh_legs * values, cost_.encrypt_rate) +
                    time_of(bytes, seal.encrypt_rate),
                moving, time_of(decrypted, cost_.decrypt_rate) + time_of(bytes, seal.decrypt_rate),
                time_of(combined, host.reduce_rate * local_ranks_),
                memory_time((fresh_legs + (round_.sealed ? 2 : 0)) * bytes + decrypted +
                            combined)});
  }

  const Config& config_;
  const Topology& topology_;
  const Team& team_;
  const Round& round_;
  bool is_alone_;
  std::uint64_t count_;
  double value_bytes_;
  double local_ranks_;  // ranks whose cores a member has
  double sharers_;      // members that share a host's link and memory
  CipherCost cost_;
};

}  // namespace

double estimate_time(const Config& config, const Topology& topology, const Team& team,
                     Algorithm asked, const Reduction& reduction) {
  double total = 0;
  for (std::size_t round = 0; round < reduction.scheme->plan().rounds.size(); ++round) {
    total += RoundEstimate(config, topology, team, reduction, round).time(asked);
  }
  return total;
}

}  // namespace hear::sim
