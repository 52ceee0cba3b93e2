// All the nodes of a run in one thread, for an engine that does not hold them itself. A node is
// made when something first happens to it.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "hear/sim/run/model.hpp"

namespace hear::sim {

// The arrival of packets at a node, or a wake-up if `packets` is null.
struct Event {
  NodeId node;
  Port port = 0;
  Packets packets;
};

class Nodes {
 public:
  explicit Nodes(const Model& model) : model_(model), nodes_(model.topology().nodes()) {}

  Node& node(NodeId id) {
    if (!nodes_[id]) nodes_[id] = model_.make_node(id);
    return *nodes_[id];
  }

  // The wakes at time 0.
  std::vector<Event> first_events() const;

  // Takes all the events of an instant, and calls emit(node, outbox) after each node's.
  void advance(Time now, std::vector<Event>& events, auto emit) {
    std::ranges::sort(events, {}, &Event::node);
    for (auto event = events.begin(); event != events.end();) {
      const NodeId id = event->node;
      for (; event != events.end() && event->node == id; ++event) {
        if (!event->packets) continue;
        event->packets->fill();
        arrivals_.push_back({event->port, std::move(event->packets)});
      }
      node(id).advance(now, arrivals_, outbox_);
      arrivals_.clear();
      emit(id, outbox_);
      outbox_.clear();
    }
  }

  // One report for all switches, and one for the hosts of each job. In a single call, hosts whose
  // results differ get separate reports.
  std::vector<Report> reports() const;

 private:
  const Model& model_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<Arrival> arrivals_;
  Outbox outbox_;
};

// The smallest possible engine: a map of events by time. Trials and live programs run on it.
class BareLoop {
 public:
  explicit BareLoop(const Model& model);

  bool is_idle() const { return agenda_.empty(); }
  Time next_time() const { return agenda_.begin()->first; }
  void run_next_instant();
  void wake(NodeId id, Time time) { agenda_[time].push_back({id}); }

  Nodes nodes;

 private:
  const Topology& topology_;
  std::map<Time, std::vector<Event>> agenda_;
};

std::vector<Report> run_on_bare_loop(const Model& model);

}  // namespace hear::sim
