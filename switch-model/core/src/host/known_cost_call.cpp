#include "host/activities.hpp"
#include "host/host.hpp"

namespace hear::sim {
namespace {

// An operation books its resources in parts, so that overlapping operations can alternate on them.
// A part is a fraction of the shortest known operation.
Time parts_of(const KnownCost& cost, const Abridgement& abridged) {
  constexpr Time kPartsOfShortest = 4;
  constexpr Time kMostParts = 256;
  Time shortest = cost.elapsed.time;
  for (const auto& [step, other] : abridged.known)
    shortest = std::min(shortest, other.elapsed.time);
  return std::clamp<Time>(cost.elapsed.time / std::max<Time>(shortest / kPartsOfShortest, 1), 1,
                          kMostParts);
}

class KnownCostCall final : public Activity {
 public:
  KnownCostCall(Rank& rank, const Scoreboard::Entry& entry, const Moment& start,
                const KnownCost& cost)
      : rank_(rank),
        entry_(entry),
        cost_(cost),
        parts_(parts_of(cost, rank.host.config().run.abridged)),
        clock_(start) {
    take_part();
  }

  double progress() const override {
    return static_cast<double>(taken_) / static_cast<double>(parts_);
  }

 private:
  // The parts add up to the whole exactly.
  Time part_of(Time whole) const { return whole / parts_ + (taken_ < whole % parts_ ? 1 : 0); }

  void take_part() {
    const Moment begin = clock_;
    for (std::size_t cause = 0; cause < clock_.spent.size(); ++cause) {
      clock_.advance(part_of(cost_.elapsed.spent[cause]), static_cast<Cause>(cause));
    }
    clock_ = clock_.until(begin.time + part_of(cost_.elapsed.time));
    for (std::size_t which = 0; which < kHostResources; ++which) {
      const Time busy = part_of(cost_.busy_ps[which]);
      if (busy == 0) continue;
      Resource& resource = rank_.resource(static_cast<HostResource>(which));
      clock_ = clock_.until(resource.occupy(begin, busy).time + busy, resource.cause());
    }
    ++taken_;
    rank_.host.at(clock_.time,
                  [this] { taken_ < parts_ ? take_part() : rank_.finish(entry_, clock_); });
  }

  Rank& rank_;
  const Scoreboard::Entry& entry_;
  const KnownCost& cost_;
  Time parts_;
  Time taken_ = 0;
  Moment clock_;
};

}  // namespace

std::unique_ptr<Activity> start_known_cost_call(Rank& rank, const Scoreboard::Entry& entry,
                                                const Moment& start, const KnownCost& cost) {
  return std::make_unique<KnownCostCall>(rank, entry, start, cost);
}

}  // namespace hear::sim
