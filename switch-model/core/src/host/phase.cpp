#include "host/phase.hpp"

#include "host/host.hpp"

namespace hear::sim {

Phase::Phase(RunningCall& own_call, std::uint32_t stage, std::uint32_t slice,
             const Moment& own_start)
    : call(own_call),
      start(own_start),
      role_(*call.plan.role(stage, call.entry.operation.member)),
      stage_(stage),
      slice_(slice) {
  if (plan().rounds.size() > 1) handover_ = std::make_unique<Handover>();
  if (call.rank.host.result_log.traces(call.rank.number()))
    extents_ = std::make_unique<std::array<Extent, 3>>();
  for (std::size_t round = 0; round < plan().rounds.size(); ++round) {
    const auto make =
        plan().rounds[round].tree != nullptr ? make_tree_exchange : make_host_exchange;
    exchanges_[round] = make(*this, static_cast<std::uint8_t>(round));
  }
  proceed();
  if (!is_message(plan().collective.action) || call.entry.operation.source)
    call.rank.listen(receive_key(), *this);
}

Phase::~Phase() = default;

MatchKey Phase::send_key() const {
  if (is_message(plan().collective.action)) return call.entry.send_key();
  MatchKey key = call.entry.collective_key();
  key.tag = slice_ * static_cast<std::uint32_t>(call.plan.stages.size()) + stage_;
  return key;
}

MatchKey Phase::receive_key() const {
  return is_message(plan().collective.action) ? call.entry.receive_key() : send_key();
}

PhaseData& Phase::data() {
  if (!data_) {
    data_ = std::make_unique<PhaseData>(
        call.rank.host.job.secret, call.plan,
        PhaseData::Place{call.entry.send_sequence, stage_, slice_, role_}, *call.data);
  }
  return *data_;
}

void Phase::receive_message(Packets packets) {
  Exchange& exchange = *exchanges_[packets->header.round];
  exchange.receive_message(std::move(packets));
}

// The earlier round goes first, so that what it sends is ahead on the link.
void Phase::proceed() {
  if (is_ending_) return;
  exchanges_[0]->proceed();
  while (handover_) {
    const std::uint64_t wanted = handover_->wanted;
    exchanges_[1]->proceed();
    if (handover_->wanted == wanted) break;
    exchanges_[0]->proceed();
  }
  if (!exchanges_[0]->finish() || (handover_ && !exchanges_[1]->finish())) return;
  is_ending_ = true;
  Host& host = call.rank.host;
  host.at(finish().time, [this] {
    for (std::size_t index = 0; extents_ && index < extents_->size(); ++index) {
      const Extent& extent = (*extents_)[index];
      call.rank.host.result_log.add_span(
          {call.rank.number(), static_cast<Track>(static_cast<std::size_t>(Track::encrypt) + index),
           call.plan.step, extent.begin_ps, extent.end_ps});
    }
    if (!is_message(plan().collective.action) || call.entry.operation.source)
      call.rank.stop_listening(receive_key());
    call.end_phase(stage_, finish());
  });
}

Moment Phase::finish() const {
  return exchanges_[plan().rounds.size() - 1]->finish()->until(call.rank.host.now());
}

void Phase::note_use(Track track, Time begin_ps, Time end_ps) {
  if (!extents_ || end_ps <= begin_ps) return;
  Extent& extent =
      (*extents_)[static_cast<std::size_t>(track) - static_cast<std::size_t>(Track::encrypt)];
  extent = {std::min(extent.begin_ps, begin_ps), std::max(extent.end_ps, end_ps)};
}

Ready Phase::encrypt(const CipherCost& cost, const Ready& ready, Load load, double rate) {
  const Ready done = call.rank.encrypt(cost, ready, load, rate);
  if (done.head.time > ready.head.time) note_use(Track::encrypt, ready.head.time, done.tail.time);
  return done;
}

Ready Phase::decrypt(const CipherCost& cost, const Ready& ready, Load load, double rate) {
  const Ready done = call.rank.decrypt(cost, ready, load, rate);
  if (done.head.time > ready.head.time) note_use(Track::decrypt, ready.head.time, done.tail.time);
  return done;
}

Ready Phase::send(Packets packets) {
  const Ready left = call.rank.host.send(call.rank, std::move(packets));
  note_use(Track::wire, call.rank.host.now(), left.tail.time);
  return left;
}

}  // namespace hear::sim
