// Small runs for tests: an event loop that shuffles what is simultaneous, and the sum of the
// reports.
#pragma once

#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "hear/sim/run/model.hpp"
#include "specs.hpp"

namespace hear::sim::testing {

// One message through `switches` switches, in 1 KiB packets of which only the last may be short.
inline Time message_time(Time bytes, Time switches = 1) {
  const Time packets = (bytes + 1023) / 1024;
  const Time first = std::min<Time>(bytes, 1024) + 64;
  return (switches + 1) * kLinkPs + switches * (kSwitchPs + first * kBytePs) +
         (bytes + packets * 64) * kBytePs;
}

struct Outcome {
  explicit Outcome(const std::vector<Report>& reports) {
    for (const Report& report : reports) all.add(report);
    time = all.results.finish.time;
    wire_bytes = all.traffic.sent_bytes;
    elements = all.results.verdict.elements;
    wrong = all.results.verdict.wrong;
    digest = all.results.lead_digest;
  }

  bool right() const { return all.finished && wrong == 0 && all.results.imbalance == 0; }
  double seconds() const { return static_cast<double>(time) * 1e-12; }
  Time spent_on(Cause cause) const {
    return all.results.finish.spent[static_cast<std::size_t>(cause)];
  }

  Report all;
  Time time = 0;
  std::uint64_t wire_bytes = 0;
  std::uint64_t elements = 0;
  std::uint64_t wrong = 0;
  std::uint64_t digest = 0;
};

// Like SST, it makes every node at the start, and fills packets as they leave. It delivers
// simultaneous packets in an order set by `shuffle`.
inline Outcome run(const Model& model, unsigned shuffle = 0) {
  std::map<Time, std::map<NodeId, std::vector<Arrival>>> agenda;
  std::vector<std::unique_ptr<Node>> nodes;
  for (NodeId id = 0; id < model.topology().nodes(); ++id) {
    nodes.push_back(model.make_node(id));
    agenda[0][id];
  }
  std::mt19937 random(shuffle);
  while (!agenda.empty()) {
    auto due = agenda.extract(agenda.begin());
    for (auto& [id, arrivals] : due.mapped()) {
      std::ranges::shuffle(arrivals, random);
      Outbox out;
      nodes[id]->advance(due.key(), arrivals, out);
      for (Send& send : out.sends) {
        if (send.start < due.key()) throw std::logic_error("a send starts in the past");
        const Endpoint& to = model.topology().peers(id)[send.port];
        send.packets->fill();
        agenda[send.end + to.link.latency_ps][to.node].push_back(
            {to.port, std::move(send.packets)});
      }
      for (const Time wake : out.wakes) agenda[wake][id];
    }
  }
  std::vector<Report> reports;
  reports.reserve(nodes.size());
  for (const auto& node : nodes) reports.push_back(node->report());
  return Outcome(reports);
}

inline const PhasePlan& first_phase(const Model& model) {
  return model.planner().declared().at(0)->main_phase();
}

// The message that a spec is refused with; empty if it is not.
template <typename... More>
std::string refusal_of(const Values& changes, const More&... more) {
  try {
    const Model model(spec_with(changes, more...));
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

template <typename... More>
Outcome run_with(const Values& changes, const More&... more) {
  return run(Model(spec_with(changes, more...)));
}

}  // namespace hear::sim::testing
