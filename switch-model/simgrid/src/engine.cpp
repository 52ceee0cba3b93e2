// Every node is a SimGrid host, every direction of a link a SimGrid link, and every send a transfer
// over it. A transfer pays its latency before its bandwidth, but the core never overlaps two sends
// on a link, so each arrives when a packet would. There are no actors, and so no stacks: nodes run
// in SimGrid's timer and completion callbacks.
#include "engine.hpp"

#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "compat.hpp"

namespace hear::sim {
namespace {

namespace s4u = simgrid::s4u;

// SimGrid ends a transfer in time proportional to the number under way. Beyond this many, sends of
// one size that start on like links in one picosecond ride on one transfer, as they would all end
// with it.
constexpr std::size_t kSeparateTransfers = 256;

double seconds(Time time) {
  return static_cast<double>(time) * 1e-12;
}

// A transfer ends this much early, so that SimGrid's floating-point clock cannot put it behind the
// other events of its picosecond.
double lead_ps(const Link& link) {
  return link.latency_ps > 0 ? 0.5 : 0;
}

class Driver {
 public:
  Driver(const Model& model, s4u::Engine& engine)
      : topology_(model.topology()), sources_(topology_.nodes()) {
    s4u::NetZone* zone = compat::make_zone(engine);
    for (NodeId id = 0; id < topology_.nodes(); ++id) {
      hosts_.push_back(compat::add_host(*zone, std::to_string(id)));
      nodes_.push_back(model.make_node(id));
    }
    for (NodeId id = 0; id < topology_.nodes(); ++id) {
      // SimGrid has one route between two hosts, so a second link leaves from a host of its own.
      std::set<NodeId> joined;
      for (const Endpoint& peer : topology_.peers(id)) {
        s4u::Host* from = hosts_[id];
        if (!joined.insert(peer.node).second) {
          from = compat::add_host(*zone,
                                  std::to_string(id) + ":" + std::to_string(sources_[id].size()));
        }
        sources_[id].push_back(from);
        compat::add_link(*zone, *from, *hosts_[peer.node], peer.link.rate,
                         seconds(peer.link.latency_ps) - lead_ps(peer.link) * 1e-12);
      }
      instant(0).wakes.push_back(id);
    }
    zone->seal();
    compat::on_transfer_end([this](const s4u::Comm* comm) { arrive(comm); });
  }

  std::vector<Record> reports() const {
    std::vector<Record> all;
    all.reserve(nodes_.size());
    for (const auto& node : nodes_) all.push_back(node->report());
    return all;
  }

 private:
  struct Departure {
    NodeId from;
    Send send;
  };
  struct Instant {
    std::vector<Departure> arrivals;
    std::vector<NodeId> wakes;
    std::vector<Departure> departures;
  };
  struct Transfer {
    s4u::CommPtr comm;
    std::vector<Departure> riders;
  };

  const Endpoint& target_of(const Departure& departure) const {
    return topology_.peers(departure.from)[departure.send.port];
  }

  Instant& instant(Time time) {
    const auto [entry, is_new] = agenda_.try_emplace(time);
    if (is_new) {
      compat::at_date(std::max(seconds(time), s4u::Engine::get_clock()),
                      [this, time] { run(time); });
    }
    return entry->second;
  }

  void run(Time now) {
    ended_.clear();
    latest_ = now;
    Instant& due = agenda_.at(now);
    for (Departure& arrival : due.arrivals) {
      const Endpoint& to = target_of(arrival);
      nodes_[to.node]->deliver(to.port, std::move(arrival.send.train));
      due.wakes.push_back(to.node);
    }
    std::ranges::sort(due.wakes);
    const auto repeats = std::ranges::unique(due.wakes);
    due.wakes.erase(repeats.begin(), repeats.end());
    for (const NodeId id : due.wakes) advance(id, now);

    std::map<std::tuple<std::uint64_t, double, Time>, Transfer*> alike;
    for (Departure& departure : due.departures) {
      const Send& send = departure.send;
      const Endpoint& to = target_of(departure);
      Transfer*& transfer = alike[{send.head_bytes, to.link.rate, to.link.latency_ps}];
      if (transfer == nullptr || transfers_.size() < kSeparateTransfers) {
        s4u::CommPtr comm = s4u::Comm::sendto_async(sources_[departure.from][send.port],
                                                    hosts_[to.node], send.head_bytes);
        transfer = &transfers_[comm.get()];
        transfer->comm = std::move(comm);
      }
      transfer->riders.push_back(std::move(departure));
    }
    agenda_.erase(now);
  }

  void advance(NodeId id, Time now) {
    nodes_[id]->advance(now, outbox_);
    for (Send& send : outbox_.sends)
      instant(send.start).departures.push_back({id, std::move(send)});
    for (const Time wake : outbox_.wakes) instant(wake).wakes.push_back(id);
    for (const std::string& line : outbox_.lines) print_line(line);
    outbox_.clear();
  }

  void arrive(const s4u::Comm* comm) {
    auto entry = transfers_.extract(comm);
    if (entry.empty()) return;
    // The core rounds a packet's time on the link up to a whole picosecond; so does this.
    // SimGrid's clock is a double, whose error passes 0.05 ps after some minutes.
    std::vector<Departure>& riders = entry.mapped().riders;
    const long double clock = s4u::Engine::get_clock() * 1e12L + lead_ps(target_of(riders[0]).link);
    const auto rounded = static_cast<Time>(std::ceil(clock - std::max(0.05L, clock * 0x1p-51L)));
    Instant& now = instant(std::max(rounded, latest_));
    for (Departure& rider : riders) now.arrivals.push_back(std::move(rider));
    ended_.push_back(std::move(entry.mapped().comm));
  }

  const Topology& topology_;
  std::vector<s4u::Host*> hosts_;
  std::vector<std::vector<s4u::Host*>> sources_;  // by node and port
  std::vector<std::unique_ptr<Node>> nodes_;
  std::map<Time, Instant> agenda_;
  std::unordered_map<const s4u::Comm*, Transfer> transfers_;
  std::vector<s4u::CommPtr> ended_;  // SimGrid still uses a transfer after its callback
  Outbox outbox_;
  Time latest_ = 0;
};

}  // namespace

std::vector<Record> run_on_simgrid(const Model& model) {
  xbt_log_control_set("root.threshold:warning");
  // Never freed: taking a large platform apart is slower than the run, and the process ends next.
  static auto* const kEngine = new s4u::Engine("hearsim");
  compat::use_plain_links();
  static auto* const kDriver = new Driver(model, *kEngine);
  kEngine->run();
  return kDriver->reports();
}

std::string simgrid_version() {
  return compat::version();
}

}  // namespace hear::sim
