#include "hear/sim/run/nodes.hpp"

#include <map>
#include <stdexcept>
#include <tuple>

namespace hear::sim {

std::vector<Event> Nodes::first_events() const {
  const bool has_background = model_.config().faults.background_load > 0;
  const auto runs = [&](std::uint32_t rank) { return model_.programs().runs(rank); };
  std::vector<Event> events;
  for (NodeId host = 0; host < model_.topology().hosts(); ++host) {
    if (has_background || std::ranges::any_of(model_.placement().ranks_on(host), runs))
      events.push_back({host});
  }
  return events;
}

std::vector<Report> Nodes::reports() const {
  std::map<std::tuple<bool, std::uint32_t, std::uint64_t>, Report> merged;
  for (const std::unique_ptr<Node>& node : nodes_) {
    if (!node) continue;
    const Report report = node->report();
    const std::uint64_t digest = model_.workload().is_single_call ? report.results.digest : 0;
    const auto [entry, is_new] = merged.try_emplace({report.is_host, report.job, digest}, report);
    if (!is_new) entry->second.add(report);
  }
  std::vector<Report> reports;
  reports.reserve(merged.size());
  for (auto& [kind, report] : merged) reports.push_back(std::move(report));
  return reports;
}

BareLoop::BareLoop(const Model& model) : nodes(model), topology_(model.topology()) {
  agenda_[0] = nodes.first_events();
}

void BareLoop::run_next_instant() {
  auto due = agenda_.extract(agenda_.begin());
  nodes.advance(due.key(), due.mapped(), [&](NodeId id, Outbox& out) {
    for (Send& send : out.sends) {
      if (send.start < due.key()) throw std::logic_error("a send starts in the past");
      const Endpoint& to = topology_.peers(id)[send.port];
      agenda_[send.end + to.link.latency_ps].push_back({to.node, to.port, std::move(send.packets)});
    }
    for (const Time time : out.wakes) wake(id, time);
  });
}

std::vector<Report> run_on_bare_loop(const Model& model) {
  BareLoop loop(model);
  while (!loop.is_idle()) loop.run_next_instant();
  return loop.nodes.reports();
}

}  // namespace hear::sim
