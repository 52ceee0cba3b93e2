#include "host/rank.hpp"

namespace hear::sim {

double Rank::progress() const {
  const double of_call = exchanges_.empty() ? 0 : exchanges_.back()->progress();
  return (turn_ + of_call) / static_cast<double>(fabric_.workload.program.size());
}

void Rank::proceed() {
  if (std::exchange(proceeding_, true)) return;
  for (bool going = true; going && !finished();) {
    switch (phase_) {
      case Phase::choosing: going = choose(); break;
      case Phase::starting: going = start(); break;
      case Phase::gathering: going = gather(); break;
      case Phase::exchanging: going = exchange(); break;
      case Phase::ending: going = end(); break;
      case Phase::following: going = false;
    }
  }
  proceeding_ = false;
}

void Rank::proceed_at(Time time) {
  if (!awaited_.insert(time).second) return;
  machine_.node.at(time, [this, time] {
    awaited_.erase(time);
    proceed();
  });
}

bool Rank::is_current(const Train::Header& header) const {
  return !exchanges_.empty() && header.turn == turn_ &&
         (header.direction == Direction::forward || header.call == call_->index);
}

// A result that nobody waits for is another group's, or came twice.
void Rank::receive(const Ready& arrival, Train train) {
  const Train::Header header = train.header;
  if (is_current(header)) {
    proceeding_ = true;
    exchanges_[header.round]->receive(arrival, std::move(train));
    proceeding_ = false;
    proceed();
  } else if (header.direction == Direction::forward) {
    early_.emplace(header.turn, std::pair{arrival, std::move(train)});
  }
}

// A call can end while a packet that it sent up a tree again is still in the host.
void Rank::sent(const Train::Header& header, const Ready& left) {
  if (header.direction == Direction::up && !is_current(header)) return;
  on_wire_ = {on_wire_ ? on_wire_->first : left.head.time, left.tail.time};
  exchanges_[header.round]->sent(header, left);
  if (fabric_.contended) proceed();
}

// On a contended fabric, a rank must not run ahead of the engine's clock.
bool Rank::waits_for_engine() {
  if (!fabric_.contended || lane_.time <= machine_.node.now()) return false;
  proceed_at(lane_.time);
  return true;
}

bool Rank::choose() {
  const Config& config = fabric_.config;
  const WorkStep& next = step();
  const std::uint32_t index = fabric_.workload.program[turn_].step;
  const auto& seat =
      fabric_.workload.grouping(next).seats[rank_ % fabric_.placement.ranks_per_job()];
  const bool straggles = fabric_.placement.straggles(rank_);
  if (!seat || !next.communicates()) {
    const Time before = thread_.time;
    if (seat && next.action == Action::wait) thread_ = later(thread_, lane_);
    if (seat && next.action == Action::compute) {
      const double slowdown = straggles ? config.trouble.straggler_slowdown : 1;
      thread_ =
          thread_.after(std::llround(static_cast<double>(next.time_ps) * slowdown), Cause::compute);
      trace(Track::compute, before, thread_.time);
    }
    ledger_.add_step_time(index, thread_.time - before);
    next_turn();
    return true;
  }
  call_ = fabric_.call_of(index, rank_);
  member_ = call_->team->member_of[seat->index];
  call_start_ = std::max(thread_.time, lane_.time);
  lane_ =
      later(thread_.after(straggles ? config.trouble.straggler_delay_ps : 0, Cause::compute), lane_)
          .after(config.host.overhead_ps, Cause::host);
  phase_ = Phase::starting;
  return true;
}

bool Rank::start() {
  if (waits_for_engine()) return false;
  const Team& team = *call_->team;
  if (team.company_size(member_) == 1) {
    phase_ = Phase::exchanging;
    return true;
  }
  Machine::Meeting& meeting = machine_.meetings[{turn_, call_->index}];
  ++meeting.present;
  meeting.moment = later(meeting.moment, lane_);
  Rank& leader = machine_.rank(team.rank_of(member_));
  phase_ = &leader == this ? Phase::gathering : Phase::following;
  if (meeting.present == team.company_size(member_)) leader.proceed_at(machine_.node.now());
  return false;
}

// Each of k ranks combines a kth of the others' vectors.
bool Rank::gather() {
  const double company = call_->team->company_size(member_);
  const auto meeting = machine_.meetings.find({turn_, call_->index});
  if (meeting->second.present < company) return false;
  lane_ = with_company(meeting->second.moment,
                       fabric_.config.host.reduce_rate * company / (company - 1));
  machine_.meetings.erase(meeting);
  phase_ = Phase::exchanging;
  return true;
}

// All the ranks of a company pass over one vector each.
Moment Rank::with_company(const Moment& from, double rate_per_rank) {
  const std::uint32_t company = call_->team->company_size(member_);
  const std::uint64_t bytes =
      company * call_->count * info(machine_.model.reduction(*call_)->request.dtype).bytes;
  Stage cores(Cause::host);
  const Ready ready = Ready::at(from.after(fabric_.config.host.local_latency_ps, Cause::host));
  return machine_.work(cores, ready, {bytes, bytes, bytes}, company * rate_per_rank).tail;
}

bool Rank::exchange() {
  if (exchanges_.empty()) {
    if (waits_for_engine()) return false;
    begin_rounds();
  }
  // Earlier rounds go first, so that what they send is ahead on the link.
  for (std::size_t round = 0; round < exchanges_.size();) {
    const std::uint64_t wanted = round > 0 ? handovers_[round - 1].wanted : 0;
    exchanges_[round]->proceed();
    round = round > 0 && handovers_[round - 1].wanted != wanted ? round - 1 : round + 1;
  }
  if (!std::ranges::all_of(exchanges_, [](const auto& each) { return each->finish().has_value(); }))
    return false;
  end_rounds(*exchanges_.back()->finish());
  return true;
}

void Rank::begin_rounds() {
  const Model& model = machine_.model;
  const Reduction* reduction = model.reduction(*call_);
  if (reduction != nullptr && fabric_.config.payload != Payload::none) {
    data_ = std::make_unique<RankData>(model, *call_, turn_, member_);
  }
  cores_ = {};
  handovers_.resize(call_->rounds.size() - 1);
  for (std::size_t round = 0; round < call_->rounds.size(); ++round) {
    const ExchangeContext context{
        .machine = machine_,
        .rank = *this,
        .cores = cores_,
        .call = *call_,
        .reduction = reduction,
        .data = data_.get(),
        .from_earlier = round > 0 ? &handovers_[round - 1] : nullptr,
        .to_later = round < handovers_.size() ? &handovers_[round] : nullptr,
        .member = member_,
        .turn = turn_,
        .round = static_cast<std::uint8_t>(round),
        .start = lane_};
    exchanges_.push_back(context.plan().tree ? make_tree_exchange(context)
                                             : make_host_exchange(context));
  }
  const auto [first, last] = early_.equal_range(turn_);
  for (auto entry = first; entry != last; ++entry) {
    auto& [arrival, train] = entry->second;
    Exchange& exchange = *exchanges_[train.header.round];
    exchange.receive(arrival, std::move(train));
  }
  early_.erase(first, last);
}

void Rank::end_rounds(const Moment& finish) {
  for (const auto& [track, stage] :
       {std::pair{Track::encrypt, &cores_.encryption}, {Track::decrypt, &cores_.decryption}}) {
    if (stage->busy() > 0) trace(track, stage->first_use(), stage->last_use());
  }
  if (const auto span = std::exchange(on_wire_, std::nullopt)) {
    trace(Track::wire, span->first, span->second);
  }
  lane_ = finish.until(machine_.node.now());
  exchanges_.clear();
  handovers_.clear();
  phase_ = Phase::ending;
}

bool Rank::end() {
  if (waits_for_engine()) return false;
  const bool alone = call_->team->company_size(member_) == 1;
  end_call(alone ? lane_ : with_company(lane_, fabric_.config.host.copy_rate));
  return true;
}

void Rank::end_call(const Moment& finish) {
  if (data_) ledger_.add_result(*call_, turn_, member_, data_->verdict(), data_->digest());
  data_.reset();
  const Team& team = *call_->team;
  for (std::uint32_t i = 1; phase_ == Phase::ending && i < team.company_size(member_); ++i) {
    Rank& follower = machine_.rank(team.ranks[team.companies[member_][i]]);
    follower.end_call(finish);
    follower.proceed_at(machine_.node.now());
  }
  lane_ = finish;
  if (!step().overlaps) thread_ = lane_;
  ledger_.add_step_time(call_->step, lane_.time - call_start_);
  trace(Track::call, call_start_, lane_.time);
  phase_ = Phase::choosing;
  next_turn();
}

void Rank::next_turn() {
  ++turn_;
  if (finished()) ledger_.add_finish(later(thread_, lane_));
}

void Rank::trace(Track track, Time begin, Time end) {
  ledger_.add_span(rank_, track, fabric_.workload.program[turn_].step, begin, end);
}

}  // namespace hear::sim
