// A round that the hosts run, as one member sees it. Its pattern runs once on each range of the
// vector. Several ranges are under way at once, and they start and conclude in order.
#include <vector>

#include "host/host.hpp"
#include "host/range_exchange.hpp"

namespace hear::sim {
namespace {

class HostExchange final : public Exchange {
 public:
  HostExchange(Phase& phase, std::uint8_t round)
      : phase_(phase),
        plan_(*phase.plan().rounds[round].hosts),
        round_(round),
        running_(std::min(plan_.ranges(), plan_.ranges_at_once())),
        finish_(phase.start) {
    ask_earlier_round();
  }

  void receive_message(Packets packets) override {
    const std::uint32_t range = packets->header.range;
    const std::pair key(range, packets->header.transfer_tag);
    mailbox_.emplace(key, std::move(packets));
    if (range >= started_) return;
    running(range)->proceed();
    if (running(range)->done()) phase_.proceed();
  }

  void proceed() override {
    while (true) {
      while (may_start_next()) start_next();
      if (concluded_ == started_ || !running(concluded_)->done()) return;
      conclude_oldest();
    }
  }

  std::optional<Moment> finish() const override {
    return concluded_ == plan_.ranges() ? std::optional(finish_) : std::nullopt;
  }

  double progress() const override {
    const RangeExchange* oldest = running_[concluded_ % running_.size()].get();
    return (concluded_ + (oldest != nullptr ? oldest->progress() : 0)) / plan_.ranges();
  }

 private:
  std::unique_ptr<RangeExchange>& running(std::uint32_t range) {
    return running_[range % running_.size()];
  }

  // A range takes much longer than the later round's window lasts, so it starts well before that
  // round asks for its results.
  bool may_start_next() const {
    const std::uint32_t at_once = plan_.ranges_at_once();
    if (started_ == plan_.ranges() || started_ - concluded_ == at_once) return false;
    const Handover* earlier = phase_.from_earlier(round_);
    const Handover* next = phase_.to_later(round_);
    return (next == nullptr || started_ < at_once ||
            plan_.elements(started_ - at_once).begin < next->wanted) &&
           (earlier == nullptr || earlier->has(plan_.elements(started_).end));
  }

  void start_next() {
    Handover* earlier = phase_.plan().collective.count > 0 ? phase_.from_earlier(round_) : nullptr;
    Moment start = earlier != nullptr ? earlier->ready(plan_.elements(started_).end) : phase_.start;
    // A range that had to wait for room inherits the time split of the range that made the room.
    const Time now = phase_.call.rank.host.now();
    if (finish_.time <= now) start = later(start, finish_);
    running(started_) =
        std::make_unique<RangeExchange>(phase_, round_, started_, start.until(now), mailbox_);
    running(started_++)->proceed();
  }

  void conclude_oldest() {
    finish_ = later(std::exchange(running(concluded_), nullptr)->conclude(), finish_);
    if (Handover* next = phase_.to_later(round_))
      next->add(plan_.elements(concluded_).end, finish_);
    ++concluded_;
    ask_earlier_round();
  }

  void ask_earlier_round() {
    if (Handover* earlier = phase_.from_earlier(round_)) {
      earlier->wanted =
          plan_.elements(std::min(concluded_ + plan_.ranges_at_once(), plan_.ranges() - 1)).end;
    }
  }

  Phase& phase_;
  const HostPlan& plan_;
  std::uint8_t round_;
  Mailbox mailbox_;
  std::vector<std::unique_ptr<RangeExchange>> running_;  // used in rotation
  std::uint32_t started_ = 0;
  std::uint32_t concluded_ = 0;
  Moment finish_;
};

}  // namespace

std::unique_ptr<Exchange> make_host_exchange(Phase& phase, std::uint8_t round) {
  return std::make_unique<HostExchange>(phase, round);
}

}  // namespace hear::sim
