#include "host/host_node.hpp"

#include <utility>

#include "host/nic.hpp"
#include "host/rank.hpp"

namespace hear::sim {
namespace {

class Host final : public Node, private Machine {
 public:
  Host(const Model& run, std::uint32_t host)
      : Node(run.fabric(), host),
        Machine(run, *this),
        ledger_(run.fabric()),
        nic_(*this,
             [this](const Ready& arrival, Train train) { hand_over(arrival, std::move(train)); }) {
    const auto own = fabric().placement.ranks_on(host);
    ranks_.reserve(own.size());
    for (const std::uint32_t rank : own)
      ranks_.emplace_back(static_cast<Machine&>(*this), ledger_, rank);
    at(0, [this] {
      for (Rank& rank : ranks_) rank.proceed();
      nic_.start_background(working_);
    });
  }

  bool finished() const override { return !working_ && nic_.idle(); }

  Record report() const override {
    const Placement& placement = fabric().placement;
    std::string done;
    for (const std::uint32_t rank : placement.ranks_on(id())) {
      if (ranks_[placement.seat_of(rank)].finished()) done.append(std::to_string(rank)).append(" ");
    }
    return ledger_.write_to(
        traffic()
            .set("host", std::uint64_t{id()})
            .set("finished_ranks", done)
            .set("job", std::uint64_t{placement.ranks_on(id())[0] / placement.ranks_per_job()})
            .set("finished", finished()));
  }

 private:
  Rank& rank(std::uint32_t rank) override { return ranks_[fabric().placement.seat_of(rank)]; }

  void receive(Train train) override { nic_.receive(std::move(train)); }

  void hand_over(const Ready& arrival, Train train) {
    if (train.header.direction == Direction::forward) {
      Rank& receiver = rank(train.header.place);
      return receiver.receive(arrival, std::move(train));
    }
    for (Rank& each : ranks_) each.receive(arrival, train);
  }

  void send(Rank& sender, const Ready& ready, Train train) override {
    if (!fabric().contended) return dispatch(sender, ready, std::move(train));
    at(ready.head.time, [this, &sender, ready, train = std::move(train)]() mutable {
      dispatch(sender, ready, std::move(train));
    });
  }

  void dispatch(Rank& sender, const Ready& ready, Train train) {
    const Train::Header header = train.header;
    if (header.direction == Direction::up || header.destination != id()) {
      return sender.sent(header, nic_.send(ready, std::move(train)));
    }
    Stage core(Cause::host);
    const HostConfig& host = fabric().config.host;
    const Ready copied =
        work(core, ready.until(now(), Cause::host), header.payload, host.copy_rate);
    const Ready arrival = copied.after(host.local_latency_ps, Cause::host);
    at(arrival.head.time, [this, arrival, train = std::move(train)]() mutable {
      hand_over(arrival, std::move(train));
    });
    sender.sent(header, copied);
  }

  void conclude() override {
    while (done_ < ranks_.size() && ranks_[done_].finished()) ++done_;
    working_ = done_ < ranks_.size();
    if (id() != 0 || ranks_[0].progress() < reported_ + 0.01) return;
    reported_ = ranks_[0].progress();
    say(Record().set("progress", reported_).line());
  }

  Ledger ledger_;
  Nic nic_;
  std::vector<Rank> ranks_;
  std::size_t done_ = 0;
  bool working_ = true;
  double reported_ = 0;
};

}  // namespace

std::unique_ptr<Node> make_host(const Model& model, std::uint32_t host) {
  return std::make_unique<Host>(model, host);
}

}  // namespace hear::sim
