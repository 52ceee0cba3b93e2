// Small runs for tests: their specs, a bare event loop, and the sum of their reports.
#pragma once

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "hear/sim/run/model.hpp"

namespace hear::sim::testing {

using Values = Spec::Values;

// 100 Gb/s, so a byte takes 80 ps.
inline constexpr Time kBytePs = 80;
inline constexpr Time kLinkPs = 300'000;
inline constexpr Time kSwitchPs = 100'000;
inline constexpr Time kPacketPs = (1024 + 64) * kBytePs;

// One message through `switches` switches, in 1 KiB packets of which only the last may be short.
inline Time message_time(Time bytes, Time switches = 1) {
  const Time packets = (bytes + 1023) / 1024;
  const Time first = std::min<Time>(bytes, 1024) + 64;
  return (switches + 1) * kLinkPs + switches * (kSwitchPs + first * kBytePs) +
         (bytes + packets * 64) * kBytePs;
}

// Later changes win.
template <typename... More>
Spec spec_with(const Spec::Values& changes, const More&... more) {
  Spec::Values values{{"network.topology", "fat-tree"},
                      {"network.hosts", "11"},
                      {"network.radix", "4"},
                      {"network.rate", "12.5e9"},
                      {"network.latency_ps", std::to_string(kLinkPs)},
                      {"network.packet_bytes", "1024"},
                      {"network.header_bytes", "64"},
                      {"switch.latency_ps", std::to_string(kSwitchPs)},
                      {"switch.memory_bytes", "1000000000"},
                      {"allreduce.scheme", "hfp"},
                      {"allreduce.dtype", "float32"},
                      {"allreduce.count", "5003"}};
  for (const Spec::Values& layer : {changes, more...}) {
    for (const auto& [key, value] : layer) values[key] = value;
  }
  return Spec(values);
}

struct Outcome {
  Outcome(const Model& model, const std::vector<Record>& reports) {
    for (NodeId id = 0; id < reports.size(); ++id) {
      const auto number = [&](const char* key) {
        return std::get<std::uint64_t>(reports[id].at(key));
      };
      wire_bytes += number("sent_bytes");
      lost_packets += number("lost_packets");
      retransmissions += number("retransmissions");
      if (id >= model.topology().hosts()) {
        peak_memory_bytes = std::max(peak_memory_bytes, number("peak_memory_bytes"));
        continue;
      }
      finished &= std::get<bool>(reports[id].at("finished"));
      if (static_cast<Time>(number("finish_ps")) >= time) last_host = reports[id];
      time = std::max(time, static_cast<Time>(number("finish_ps")));
      elements += number("elements");
      wrong += number("wrong");
      const auto hex = [&](const char* key) {
        return std::stoull(std::get<std::string>(reports[id].at(key)), nullptr, 16);
      };
      digest += hex("lead_digest");
      imbalance += hex("imbalance");
    }
  }

  bool right() const { return finished && wrong == 0 && imbalance == 0; }
  double seconds() const { return static_cast<double>(time) * 1e-12; }

  bool finished = true;
  Time time = 0;
  std::uint64_t wire_bytes = 0;
  std::uint64_t peak_memory_bytes = 0;
  std::uint64_t elements = 0;
  std::uint64_t wrong = 0;
  std::uint64_t lost_packets = 0;
  std::uint64_t retransmissions = 0;
  std::uint64_t digest = 0;
  std::uint64_t imbalance = 0;
  Record last_host;
};

// The least that an engine can be. It delivers simultaneous trains in an order set by `shuffle`.
inline Outcome run(const Model& model, unsigned shuffle = 0) {
  struct Instant {
    std::vector<std::pair<Endpoint, Train>> arrivals;
    std::set<NodeId> wakes;
  };
  std::map<Time, Instant> agenda;
  std::vector<std::unique_ptr<Node>> nodes;
  for (NodeId id = 0; id < model.topology().nodes(); ++id) {
    nodes.push_back(model.make_node(id));
    agenda[0].wakes.insert(id);
  }
  std::mt19937 random(shuffle);
  while (!agenda.empty()) {
    auto due = agenda.extract(agenda.begin());
    std::ranges::shuffle(due.mapped().arrivals, random);
    for (auto& [to, train] : due.mapped().arrivals) {
      nodes[to.node]->deliver(to.port, std::move(train));
      due.mapped().wakes.insert(to.node);
    }
    for (const NodeId id : due.mapped().wakes) {
      Outbox out;
      nodes[id]->advance(due.key(), out);
      for (Send& send : out.sends) {
        if (send.start < due.key()) throw std::logic_error("a send starts in the past");
        const Endpoint& to = model.topology().peers(id)[send.port];
        agenda[send.end + to.link.latency_ps].arrivals.emplace_back(to, std::move(send.train));
      }
      for (const Time wake : out.wakes) agenda[wake].wakes.insert(id);
    }
  }
  std::vector<Record> reports;
  reports.reserve(nodes.size());
  for (const auto& node : nodes) reports.push_back(node->report());
  return {model, reports};
}

template <typename... More>
Outcome run_with(const Spec::Values& changes, const More&... more) {
  return run(Model(spec_with(changes, more...)));
}

}  // namespace hear::sim::testing
