#include "rank.hpp"

namespace hear::sim {

double Rank::progress() const {
  const double of_call =
      exchange_ ? (round_ + exchange_->progress()) / static_cast<double>(call_->rounds.size()) : 0;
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
      case Phase::following: going = false;
    }
  }
  proceeding_ = false;
}

void Rank::proceed_at(Time time) {
  if (std::exchange(awaited_, time) == time && time > machine_.node.now()) return;
  machine_.node.at(time, [this] { proceed(); });
}

bool Rank::is_current(const Train::Header& header) const {
  return exchange_ && header.call == call_->index && header.turn == turn_ && header.round == round_;
}

// A result that nobody waits for is another group's, or came twice.
void Rank::receive(const Ready& arrival, Train train) {
  const Train::Header& header = train.header;
  const bool forwarded = header.direction == Direction::forward;
  if (forwarded ? exchange_ && header.turn == turn_ && header.round == round_
                : is_current(header)) {
    proceeding_ = true;
    exchange_->receive(arrival, std::move(train));
    proceeding_ = false;
    proceed();
  } else if (forwarded) {
    const std::pair key{header.turn, header.round};
    early_.emplace(key, std::pair{arrival, std::move(train)});
  }
}

// A tree's round can end while a packet that it sent again is still in the host.
void Rank::sent(const Train::Header& header, const Ready& left) {
  if (header.direction == Direction::up && !is_current(header)) return;
  on_wire_ = {on_wire_ ? on_wire_->first : left.head.time, left.tail.time};
  exchange_->sent(header.packets, left);
  if (fabric_.contended) proceed();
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
  round_ = 0;
  phase_ = Phase::starting;
  return true;
}

bool Rank::start() {
  if (fabric_.contended && lane_.time > machine_.node.now()) {
    proceed_at(lane_.time);
    return false;
  }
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
  if (!exchange_) {
    if (fabric_.contended && lane_.time > machine_.node.now()) {
      proceed_at(lane_.time);
      return false;
    }
    if (round_ == call_->rounds.size()) {
      const bool alone = call_->team->company_size(member_) == 1;
      end_call(alone ? lane_ : with_company(lane_, fabric_.config.host.copy_rate));
      return true;
    }
    begin_round();
  }
  exchange_->proceed();
  const std::optional<Moment> finish = exchange_->finish();
  if (finish) end_round(*finish);
  return finish.has_value();
}

void Rank::begin_round() {
  const Model& model = machine_.model;
  const Reduction* reduction = model.reduction(*call_);
  if (round_ == 0 && reduction != nullptr && fabric_.config.payload != Payload::none) {
    data_ = std::make_unique<RankData>(model, *call_, turn_, member_);
  }
  const ExchangeContext context{machine_, *this, *call_, reduction, data_.get(),
                                member_,  turn_, round_, lane_};
  exchange_ = context.plan().tree ? make_tree_exchange(context) : make_host_exchange(context);
  const auto [first, last] = early_.equal_range({turn_, round_});
  for (auto entry = first; entry != last; ++entry) {
    exchange_->receive(entry->second.first, std::move(entry->second.second));
  }
  early_.erase(first, last);
}

void Rank::end_round(const Moment& finish) {
  for (const auto& [track, stage] : {std::pair{Track::encrypt, &exchange_->encryption},
                                     {Track::decrypt, &exchange_->decryption}}) {
    if (stage->busy() > 0) trace(track, stage->first_use(), stage->last_use());
  }
  if (const auto span = std::exchange(on_wire_, std::nullopt)) {
    trace(Track::wire, span->first, span->second);
  }
  lane_ = finish.until(machine_.node.now());
  exchange_.reset();
  ++round_;
}

void Rank::end_call(const Moment& finish) {
  if (data_) ledger_.add_result(*call_, turn_, member_, data_->verdict(), data_->digest());
  data_.reset();
  const Team& team = *call_->team;
  for (std::uint32_t i = 1; phase_ == Phase::exchanging && i < team.company_size(member_); ++i) {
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
