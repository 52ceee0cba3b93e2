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
#include "hear/sim/config/real.hpp"

namespace hear::sim {
namespace {

double time_of(double bytes, double bytes_per_s) {
  return bytes * 1e12 / bytes_per_s;
}

// The first packet passes every stage, and the others follow at the pace of the slowest.
double pipeline(double packets, std::initializer_list<double> stage_times) {
  double sum = 0;
  for (const double time : stage_times) sum += time;
  return sum / packets + std::max(stage_times) * (1 - 1 / packets);
}

class RoundEstimate : RoundSetting {
 public:
  explicit RoundEstimate(const RoundSetting& setting)
      : RoundSetting(setting),
        round_(protection.rounds()[round]),
        is_alone_(protection.rounds().size() == 1),
        value_bytes_(real(protection.value_bytes())),
        host_sharers_(group.has_hosts_to_itself ? 1 : config.host.ranks),
        nic_sharers_(std::ceil(host_sharers_ / config.host.nics)),
        cost_(shared(protection.cost_of(round))),
        sealing_(shared(protection.sealing)) {}

  double in_switches() const {
    TreeLoad load;
    const ReductionTree tree(topology, tree_members(config, placement, group), load);
    const TreePlan plan(config, tree, load, collective, round_, is_alone_);
    if (plan.packets == 0) return 0;
    const Time switch_ps = switches_of(config, tree.is_scale_up).latency_ps;
    const double sharers = tree.is_scale_up ? 1 : nic_sharers_;

    // A short last packet counts as a fraction, since a full one sets the round trip.
    const double bytes = real(plan.layout.payload({0, plan.packets}).total);
    const double payload = real(plan.layout.largest_packet_bytes());
    const double packets = bytes / payload;
    double round_trip = -real(switch_ps);  // the root is crossed once
    double slowest = 0;
    for (const TreeLevel& level : tree.levels) {
      const double link =
          time_of(payload + real(config.network.header_bytes), level.link.rate / plan.link_stretch);
      const double alu = time_of(payload * (level.children - 1), plan.alu_rate);
      round_trip +=
          2 * (link + real(level.link.latency_ps + switch_ps)) + alu + real(plan.alu_latency_ps);
      slowest = std::max({slowest, link * (&level == &tree.levels.back() ? sharers : 1), alu});
    }
    const CipherCost& cost = round_.sealed ? sealing_ : cost_;
    const double values = real(collective.count) * value_bytes_;
    const double own_values = values / collective.blocks();
    const double encrypted = collective.action == Action::all_gather ? own_values : values;
    const double decrypted = collective.action == Action::reduce_scatter ? own_values : values;
    const double network = packets * std::max(slowest, round_trip / real(plan.window));
    return 2 * real(cost.startup_ps + cost.latency_ps) + real(plan.setup_ps) + round_trip -
           network / packets + slowest * (1 - 1 / sharers) +
           pipeline(packets,
                    {time_of(encrypted, cost.encrypt_rate), network,
                     time_of(decrypted, cost.decrypt_rate), memory_time(encrypted + decrypted)});
  }

  double among_hosts(Algorithm algorithm) {
    if (collective.members == 1) return 0;
    const Pattern pattern(collective, algorithm, config.calls.farthest_first);
    protocol_ = {config, group, collective, protection, round, pattern};
    double startup = round_.sealed ? 0 : 2 * real(cost_.startup_ps + cost_.latency_ps);
    if (protocol_.encrypts_in_turn()) {
      const double values = real(collective.count) * value_bytes_;
      startup += time_of(values, cost_.encrypt_rate) + time_of(values, cost_.decrypt_rate);
      cost_ = {};
    }
    return startup + (pattern.pipeline_hops() > 0 ? in_a_pipeline(pattern) : step_by_step(pattern));
  }

 private:
  // The messages of one step that leave a host.
  struct Departures {
    double on_busiest_nic = 0;
    bool some_stay = false;
    std::vector<Link> path;  // the path of one message that leaves the host
  };

  // The ranks on a NIC share its engine.
  CipherCost shared(CipherCost cost) const {
    if (cost.place != CipherCost::Place::nic) return cost;
    cost.encrypt_rate /= nic_sharers_;
    cost.decrypt_rate /= nic_sharers_;
    return cost;
  }

  double memory_time(double bytes) const {
    return time_of(host_sharers_ * bytes, config.host.memory_rate);
  }

  std::uint32_t host_of(std::uint32_t member) const {
    return placement.host_of(group.ranks[member]);
  }

  std::vector<std::uint32_t> members_beside(std::uint32_t member) const {
    std::vector<std::uint32_t> members;
    for (std::uint32_t other = 0; other < collective.members; ++other) {
      if (host_of(other) == host_of(member)) members.push_back(other);
    }
    return members;
  }

  // Other groups on the same NICs are taken to do the same. `peers_of(member)` lists its messages.
  Departures departures_of(const std::vector<std::uint32_t>& members, auto peers_of) const {
    struct Nic {
      double members = 0;
      double messages = 0;
    };
    std::map<Port, Nic> nics;
    Departures departures;
    for (const std::uint32_t member : members) {
      const Address source = placement.nic_of(group.ranks[member]);
      ++nics[source.port].members;
      for (const std::uint32_t peer : peers_of(member)) {
        departures.some_stay |= host_of(peer) == source.host;
        if (host_of(peer) == source.host) continue;
        ++nics[source.port].messages;
        departures.path = topology.path(source, placement.nic_of(group.ranks[peer]));
      }
    }
    for (const auto& [port, nic] : nics) {
      departures.on_busiest_nic =
          std::max(departures.on_busiest_nic, nic.messages * nic_sharers_ / nic.members);
    }
    return departures;
  }

  // Follows the busiest member, which takes part in every step that any member does.
  double step_by_step(const Pattern& pattern) const {
    const bool is_allreduce = collective.action == Action::allreduce;
    const std::uint32_t busiest = is_allreduce ? 1 : collective.root;
    const std::vector<std::uint32_t> neighbours = members_beside(busiest);
    Departures departures;
    RangeSet encrypted;
    double total = 0;
    for (std::uint32_t index = 0; index < pattern.steps(); ++index) {
      const PatternStep step = pattern.step(busiest, 0, index);
      if (!step.send && !step.receive) continue;
      // A ring has the same partners in every step.
      if (index == 0 || pattern.lap_steps() == 0) {
        departures = departures_of(neighbours, [&](std::uint32_t member) {
          const PatternStep own = pattern.step(member, 0, index);
          const std::optional<Transfer>& transfer = own.send ? own.send : own.receive;
          return transfer ? std::vector{transfer->peer} : std::vector<std::uint32_t>();
        });
      }
      const auto is_fresh = [&](const std::optional<Transfer>& transfer) {
        return transfer && encrypted.insert(transfer->blocks.begin, transfer->blocks.end) ? 1 : 0;
      };
      const int fresh = is_fresh(step.send) + (step.reduces ? is_fresh(step.receive) : 0);
      const Range blocks = step.send ? step.send->blocks : step.receive->blocks;
      const std::uint64_t granules =
          ceil_div(ceil_div(collective.count, round_.granule) * blocks.size(), pattern.blocks());
      const bool crowds_uplinks = pattern.lap_steps() == 0;
      total += step_time(step, departures, std::min(granules * round_.granule, collective.count),
                         round_.sealed && is_alone_ ? 0 : fresh, crowds_uplinks);
      // Unless the members are a power of two, some first receive a neighbour's vector. The others
      // are a step ahead, which can hide one step's latency. Only `sealed` gets this credit, so
      // that `auto` prefers `sealed` in a close case.
      const bool folds =
          is_allreduce && pattern.lap_steps() == 0 && !std::has_single_bit(collective.members);
      if (index == 0 && folds && round_.sealed && is_alone_) {
        total -= step_time(step, departures, 0, 0, false);
      }
    }
    return total;
  }

  // The busiest member passes the vector on once, or twice in an allreduce. Before the pipeline is
  // full, the first range must make all the hops, and in a tree it waits at each hop for a
  // sibling's range.
  double in_a_pipeline(const Pattern& pattern) const {
    const std::array<const Pattern*, 1> patterns{&pattern};
    const std::uint64_t range = std::min(
        choose_ranges(config, collective, {&round_, 1}, patterns).elements, collective.count);
    const std::uint32_t middle = (collective.root + collective.members / 2) % collective.members;
    Departures both_ranges = departures_of(members_beside(middle), [&](std::uint32_t member) {
      std::vector<std::uint32_t> peers;
      for (std::uint32_t index = 0; index < 2 * pattern.steps(); ++index) {
        const PatternStep step = pattern.step(member, index % 2, index / 2);
        if (step.send) peers.push_back(step.send->peer);
      }
      return peers;
    });
    const std::uint64_t passes = collective.action == Action::allreduce ? 2 : 1;
    both_ranges.on_busiest_nic = std::max(both_ranges.on_busiest_nic / real(2 * passes),
                                          both_ranges.path.empty() ? 0.0 : 1.0);
    const PatternStep step{.reduces = reduces(collective.action)};
    const std::uint64_t siblings =
        pattern.algorithm() == Algorithm::tree && range < collective.count ? 2 : 1;
    const double values = real(collective.count) * value_bytes_;
    const double own_ciphers =
        round_.sealed ? 0 : time_of(values, std::min(cost_.encrypt_rate, cost_.decrypt_rate));
    return (pattern.pipeline_hops() - 1) *
               step_time(step, both_ranges, siblings * range, 0, false) +
           std::max(
               step_time(step, both_ranges,
                         range < collective.count ? passes * collective.count : range, 0, false),
               own_ciphers);
  }

  struct TransitTime {
    double latency = 0;
    double moving = 0;
  };

  TransitTime over(const std::vector<Link>& path, Time switch_ps, double messages,
                   double wire_bytes, double packets) const {
    TransitTime transit{real(path[0].latency_ps), time_of(messages * wire_bytes, path[0].rate)};
    for (const Link& link : std::span(path).subspan(1)) {
      transit.latency +=
          real(switch_ps + link.latency_ps) + time_of(wire_bytes / packets, link.rate);
    }
    return transit;
  }

  // `crowds_uplinks` says that all the hosts of a leaf send such a message out of the leaf at once.
  TransitTime transit_of(const Departures& departures, double bytes, double packets,
                         bool crowds_uplinks) const {
    const HostConfig& host = config.host;
    const double wire_bytes = bytes + std::ceil(packets) * real(config.network.header_bytes);
    TransitTime inside{real(host.local_latency_ps), time_of(bytes, host.copy_rate)};
    if (host.scale_up) {
      inside = over({host.scale_up->link, host.scale_up->link}, host.scale_up->switches.latency_ps,
                    1, wire_bytes, packets);
    }
    if (departures.path.empty()) return inside;
    const double share = protocol_.link_stretch() / real(protocol_.nics());
    TransitTime outside = over(departures.path, config.switches.latency_ps,
                               departures.on_busiest_nic * share, wire_bytes, packets);
    if (departures.some_stay) outside.moving = std::max(outside.moving, inside.moving);
    if (departures.path.size() > 2) {
      const double crowd =
          crowds_uplinks && topology.is_tree() ? config.network.oversubscription : 1;
      const double narrowest = std::ranges::min(departures.path, {}, &Link::rate).rate;
      outside.moving =
          std::max(outside.moving,
                   time_of(crowd * departures.on_busiest_nic * share * wire_bytes, narrowest));
    }
    return outside;
  }

  // `fresh` is how many messages' worth of its own values the member must first encrypt.
  double step_time(const PatternStep& step, const Departures& departures, std::uint64_t elements,
                   int fresh, bool crowds_uplinks) const {
    const bool seals = round_.sealed && !(protection.trusts_host && departures.path.empty());
    const CipherCost sealing = seals ? sealing_ : CipherCost{};
    const std::uint64_t lane_bytes = round_.bytes(elements);
    const double bytes = real(seals ? sealed_size(lane_bytes) : lane_bytes);
    const double packets = std::max(bytes / real(config.network.packet_bytes), 1.0);
    const double values = real(elements) * value_bytes_;
    const TransitTime transit = transit_of(departures, bytes, packets, crowds_uplinks);
    const double decrypted = step.completes && !round_.sealed ? values : 0;
    const double combined = step.reduces ? bytes : 0;
    const double combining = time_of(combined, config.host.reduce_rate);
    const bool overlaps = config.library.overlaps;
    return real(protocol_.cost_of(config, static_cast<std::uint64_t>(bytes)).total_ps() +
                2 * (sealing.startup_ps + sealing.latency_ps)) +
           real(protocol_.blocks()) * transit.latency + (overlaps ? 0 : combining) +
           pipeline(
               packets,
               {time_of(fresh * values, cost_.encrypt_rate) + time_of(bytes, sealing.encrypt_rate),
                transit.moving,
                time_of(decrypted, cost_.decrypt_rate) + time_of(bytes, sealing.decrypt_rate),
                overlaps ? combining : 0,
                memory_time((fresh + (seals ? 2 : 0)) * bytes + decrypted + combined)});
  }

  const Round& round_;
  bool is_alone_;
  double value_bytes_;
  double host_sharers_;  // the ranks, of any group, that share a host's memory
  double nic_sharers_;
  CipherCost cost_;
  CipherCost sealing_;
  Protocol protocol_;
};

}  // namespace

std::vector<Address> tree_members(const Config& config, const Placement& placement,
                                  const Group& group) {
  const bool is_scale_up = group.uses_scale_up(config.host);
  std::vector<Address> members;
  members.reserve(group.size());
  for (const std::uint32_t rank : group.ranks) {
    members.push_back(is_scale_up ? placement.scale_up_port_of(rank) : placement.nic_of(rank));
  }
  return members;
}

double estimate_round(const RoundSetting& setting, Algorithm algorithm) {
  RoundEstimate estimate(setting);
  if (algorithm != Algorithm::inc) return estimate.among_hosts(algorithm);
  try {
    return estimate.in_switches();
  } catch (const Error&) {
    return INFINITY;
  }
}

}  // namespace hear::sim
