// The SimGrid links that stand for all the model's links of one bandwidth and latency. The core has
// already queued each packet on its own link, so any idle one of these can carry it. A million
// hosts thus need no platform of a million links.
#pragma once

#include <map>
#include <queue>
#include <string>
#include <utility>
#include <vector>

#include "compat.hpp"
#include "hear/sim/topology/topology.hpp"

namespace hear::sim {

namespace s4u = simgrid::s4u;

inline double seconds(Time time) {
  return static_cast<double>(time) * 1e-12;
}

class LinkPool {
 public:
  LinkPool(s4u::NetZone& zone, const std::string& name, Link link, std::size_t size)
      : link_(link), receiver_(compat::add_host(zone, name)) {
    for (std::size_t index = 0; index < size; ++index) {
      s4u::Host* sender = compat::add_host(zone, name + ":" + std::to_string(index));
      compat::add_link(zone, *sender, *receiver_, link.rate,
                       seconds(link.latency_ps) - lead_ps() * 1e-12);
      unused_.push_back(sender);
    }
  }

  const Link& link() const { return link_; }
  bool serves(const Link& link) const {
    return link.rate == link_.rate && link.latency_ps == link_.latency_ps;
  }
  // A transfer ends this much early, so that SimGrid's floating-point clock cannot put it behind
  // the other events of its picosecond.
  double lead_ps() const { return link_.latency_ps > 0 ? 0.5 : 0; }

  // The bytes hold a link from `now` until `end`. Null if every link is busy.
  s4u::CommPtr start_transfer(Time now, Time end, std::uint64_t bytes) {
    if (!used_.empty() && used_.top().first <= now) {
      unused_.push_back(used_.top().second);
      used_.pop();
    }
    if (unused_.empty()) return nullptr;
    s4u::Host* sender = unused_.back();
    unused_.pop_back();
    used_.emplace(end, sender);
    return s4u::Comm::sendto_async(sender, receiver_, bytes);
  }

 private:
  using Use = std::pair<Time, s4u::Host*>;  // until when, and the sender on that link

  Link link_;
  s4u::Host* receiver_;
  std::vector<s4u::Host*> unused_;
  std::priority_queue<Use, std::vector<Use>, std::greater<>> used_;
};

using LinkPools = std::map<std::pair<double, Time>, LinkPool>;  // by rate and latency

// SimGrid ends a transfer in time proportional to the number under way, so a pool is kept small.
inline LinkPools make_link_pools(const Topology& topology, s4u::NetZone& zone) {
  constexpr std::size_t kMostLinks = 256;
  std::map<std::pair<double, Time>, std::size_t> counts;
  for (NodeId id = 0; id < topology.nodes(); ++id) {
    for (const Endpoint& peer : topology.peers(id))
      ++counts[{peer.link.rate, peer.link.latency_ps}];
  }
  LinkPools pools;
  for (const auto& [kind, count] : counts) {
    pools.try_emplace(kind, zone, std::to_string(pools.size()), Link{kind.first, kind.second},
                      std::min(count, kMostLinks));
  }
  return pools;
}

}  // namespace hear::sim
