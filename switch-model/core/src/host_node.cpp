#include "host_node.hpp"

#include <array>
#include <charconv>
#include <utility>

#include "exchange.hpp"

namespace hear::sim {
namespace {

class Host final : public Node {
 public:
  Host(const Model& model, std::uint32_t rank)
      : Node(model.config().network, 1),
        model_(model),
        rank_(rank),
        rounds_(model.fabric().rounds.size()),
        data_(model, rank),
        clock_(model.config().host.overhead_ps) {}

  bool finished() const override { return round_ == rounds_; }

  Record report() const override {
    std::array<char, 16> hex{};
    char* end = std::to_chars(hex.begin(), hex.end(), data_.digest(), 16).ptr;
    return traffic()
        .set("rank", std::uint64_t{rank_})
        .set("finished", finished())
        .set("finish_ps", static_cast<std::uint64_t>(clock_))
        .set("digest", std::string(hex.data(), end))
        .set("elements", data_.verdict().elements)
        .set("wrong", data_.verdict().wrong)
        .set("max_error", data_.verdict().max_error);
  }

 private:
  void receive(Time now, Port, Train train, Outbox& out) override {
    if (exchange_ && train.header.round == round_) return exchange_->receive(now, train, out);
    early_.emplace_back(now, std::move(train));
  }

  void begin_round(Outbox& out) {
    const ExchangeContext context{model_, *this, data_, rank_, round_, clock_};
    exchange_ = model_.fabric().rounds[round_].tree ? make_tree_exchange(context)
                                                    : make_host_exchange(context);
    for (auto& [arrival, train] : std::exchange(early_, {}))
      receive(arrival, 0, std::move(train), out);
  }

  void proceed(Time now, Outbox& out) override {
    for (; round_ < rounds_; ++round_, exchange_.reset()) {
      if (!exchange_) begin_round(out);
      exchange_->proceed(now, out);
      const std::optional<Time> finish = exchange_->finish();
      if (!finish) break;
      clock_ = std::max(*finish, now);
    }
    if (rank_ == 0) report_progress(out);
  }

  void report_progress(Outbox& out) {
    const double done =
        (round_ + (exchange_ ? exchange_->progress() : 0)) / static_cast<double>(rounds_);
    if (done < reported_ + 0.01) return;
    reported_ = done;
    out.lines.push_back(Record().set("progress", done).line());
  }

  const Model& model_;
  std::uint32_t rank_;
  std::size_t rounds_;
  RankData data_;
  std::uint32_t round_ = 0;
  std::unique_ptr<Exchange> exchange_;
  std::vector<std::pair<Time, Train>> early_;  // from ranks that are a round ahead
  Time clock_;  // when the current round began, or the last one ended
  double reported_ = 0;
};

}  // namespace

std::unique_ptr<Node> make_host(const Model& model, std::uint32_t rank) {
  return std::make_unique<Host>(model, rank);
}

}  // namespace hear::sim
