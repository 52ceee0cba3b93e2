// Every send is a SimGrid transfer, over a SimGrid link with the bandwidth and latency of the
// model's link. A transfer pays its latency before its bandwidth, but no two overlap on a link, so
// each arrives when a packet would. There are no actors, and so no stacks: nodes run in SimGrid's
// timer and completion callbacks.
#include "engine.hpp"

#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

#include "compat.hpp"
#include "hear/sim/run/footprint.hpp"
#include "hear/sim/run/nodes.hpp"
#include "link_pool.hpp"

namespace hear::sim {
namespace {

class Driver {
 public:
  Driver(const Model& model, s4u::Engine& engine)
      : topology_(model.topology()),
        nodes_(model),
        expected_sends_(estimate_footprint(model).events) {
    s4u::NetZone* zone = compat::make_zone(engine);
    pools_ = make_link_pools(topology_, *zone);
    zone->seal();
    instant(0).events = nodes_.first_events();
    compat::on_transfer_end([this](const s4u::Comm* comm) { arrive(comm); });
  }

  std::vector<Report> reports() const { return nodes_.reports(); }

 private:
  // Sends of one size that start in the same picosecond, on links of the same rate and latency, all
  // end together. They therefore share one SimGrid transfer.
  struct Transfer {
    LinkPool* pool;
    std::uint64_t bytes;
    Time end;
    std::vector<Event> arrivals;
    s4u::CommPtr comm;
  };
  struct Instant {
    std::vector<Event> events;
    std::vector<Transfer> departures;
  };

  Instant& instant(Time time) {
    if (last_ != nullptr && last_time_ == time) return *last_;
    const auto [entry, is_new] = agenda_.try_emplace(time);
    if (is_new) {
      compat::at_date(std::max(seconds(time), s4u::Engine::get_clock()),
                      [this, time] { run(time); });
    }
    last_time_ = time;
    return *(last_ = &entry->second);
  }

  void run(Time now) {
    ended_.clear();
    latest_ = now;
    Instant& due = agenda_.at(now);
    nodes_.advance(now, due.events, [this](NodeId id, Outbox& out) { take(id, out); });
    for (Transfer& transfer : due.departures) depart(now, std::move(transfer));
    last_ = nullptr;
    agenda_.erase(now);
  }

  void take(NodeId id, Outbox& out) {
    for (Send& send : out.sends) {
      const Endpoint& to = topology_.peers(id)[send.port];
      std::vector<Transfer>& departures = instant(send.start).departures;
      auto alike = std::ranges::find_if(departures, [&](const Transfer& transfer) {
        return transfer.bytes == send.head_bytes && transfer.pool->serves(to.link);
      });
      if (alike == departures.end()) {
        alike = departures.insert(
            alike, {&pools_.at({to.link.rate, to.link.latency_ps}), send.head_bytes, send.end});
      }
      alike->arrivals.push_back({to.node, to.port, std::move(send.packets)});
    }
    for (const Time wake : out.wakes) instant(wake).events.push_back({id});
    for (const std::string& line : out.lines) print_line(line);
    has_heard_from_hosts_ |= !out.lines.empty();
    if (!has_heard_from_hosts_) count_progress(out.sends.size());
  }

  // Estimates progress from the number of sends. On a large machine, much can happen before the
  // first host reports progress itself.
  void count_progress(std::size_t sends) {
    constexpr std::size_t kSendsPerLine = 1 << 18;
    constexpr double kMostUnconfirmed = 0.9;
    if ((sends_ + sends) / kSendsPerLine > sends_ / kSendsPerLine) {
      print_line(
          progress_line(std::min(static_cast<double>(sends_) / expected_sends_, kMostUnconfirmed)));
    }
    sends_ += sends;
  }

  // Should all of a pool's links be busy, a timer stands in for the transfer.
  void depart(Time now, Transfer transfer) {
    transfer.comm = transfer.pool->start_transfer(now, transfer.end, transfer.bytes);
    if (!transfer.comm) return deliver(transfer.end + transfer.pool->link().latency_ps, transfer);
    const s4u::Comm* comm = transfer.comm.get();
    transfers_.emplace(comm, std::move(transfer));
  }

  void arrive(const s4u::Comm* comm) {
    auto entry = transfers_.extract(comm);
    if (entry.empty()) return;
    // The core rounds a packet's time on the link up to a whole picosecond; so does this.
    // SimGrid's clock is a double, whose error passes 0.05 ps after some minutes.
    Transfer& transfer = entry.mapped();
    const long double clock = s4u::Engine::get_clock() * 1e12L + transfer.pool->lead_ps();
    const auto rounded = static_cast<Time>(std::ceil(clock - std::max(0.05L, clock * 0x1p-51L)));
    deliver(std::max(rounded, latest_), transfer);
    ended_.push_back(std::move(transfer.comm));
  }

  void deliver(Time time, Transfer& transfer) {
    std::vector<Event>& events = instant(time).events;
    if (events.size() < transfer.arrivals.size()) events.swap(transfer.arrivals);
    std::ranges::move(transfer.arrivals, std::back_inserter(events));
  }

  const Topology& topology_;
  Nodes nodes_;
  double expected_sends_;
  std::size_t sends_ = 0;
  bool has_heard_from_hosts_ = false;
  LinkPools pools_;
  std::map<Time, Instant> agenda_;
  Instant* last_ = nullptr;  // a cache of the instant that was last asked for
  Time last_time_ = 0;
  std::unordered_map<const s4u::Comm*, Transfer> transfers_;
  std::vector<s4u::CommPtr> ended_;  // SimGrid still uses a transfer after its callback
  Time latest_ = 0;
};

}  // namespace

std::vector<Report> run_on_simgrid(const Model& model) {
  xbt_log_control_set("root.threshold:warning");
  // Never freed: taking a large run apart is slow, and the process ends next.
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
