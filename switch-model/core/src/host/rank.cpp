#include "host/rank.hpp"

#include "host/activities.hpp"
#include "host/host.hpp"
#include "host/phase.hpp"

namespace hear::sim {

Rank::Rank(Host& own_host, std::uint32_t number)
    : host(own_host), number_(number), board_(host.job.workload, host.job.programs.of(number)) {
  board_.on_more([this] { host.at(0, [this] { proceed(); }); });
}

double Rank::progress() const {
  if (finished()) return 1;
  const auto [before, with] = board_.progress();
  const double of_call = activities_.empty() ? 0 : activities_.rbegin()->second->progress();
  return before + (with - before) * of_call;
}

std::string Rank::what_it_waits_for() const {
  const std::string rank = "rank " + std::to_string(number_);
  const Scoreboard::Entry* entry = board_.oldest();
  if (entry == nullptr) return rank + " never began";
  const Operation& operation = entry->operation;
  const Workload& workload = host.job.workload;
  const WorkStep& step = workload.steps[operation.step];
  const std::string in_step = step.name.empty() ? "" : " in step \"" + step.name + "\"";
  if (operation.source) {
    return rank + " waits" + in_step + " for message " + std::to_string(entry->receive_sequence) +
           " with tag " + std::to_string(operation.tag) + " from rank " +
           std::to_string(workload.communicators[operation.communicator][*operation.source]);
  }
  return rank + " waits" + in_step + " for its " +
         std::string(kActionNames[static_cast<std::size_t>(step.action)]) + ", call " +
         std::to_string(entry->send_sequence) + " on communicator " +
         std::to_string(operation.communicator);
}

void Rank::proceed() {
  while (const Scoreboard::Entry* entry = board_.next_ready()) start(*entry);
}

// When a computation ends, or a call begins.
Moment Rank::start_of(const Scoreboard::Entry& entry) const {
  const Config& config = host.config();
  const Operation& operation = entry.operation;
  const bool straggles = host.job.placement.straggles(number_);
  if (host.job.workload.steps[operation.step].action == Action::compute) {
    const double slowed =
        static_cast<double>(operation.compute_ps) * config.faults.straggler_slowdown;
    return entry.ready.after(straggles ? checked_time(std::round(slowed)) : operation.compute_ps,
                             Cause::compute);
  }
  const Time delay = straggles ? config.faults.straggler_delay_ps : 0;
  const bool is_known = config.run.abridged.known.contains(operation.step);
  return entry.ready.until(entry.issued_ps + delay, Cause::compute)
      .after(is_known ? 0 : config.host.overhead_ps, Cause::host);
}

void Rank::start(const Scoreboard::Entry& entry) {
  const Action action = host.job.workload.steps[entry.operation.step].action;
  if (action == Action::wait) return end(entry, Moment(entry.ready));
  if (action == Action::compute) {
    return host.at(start_of(entry).time, [this, &entry] { finish(entry, start_of(entry)); });
  }
  host.at(start_of(entry).time, [this, &entry] {
    const auto& known = host.config().run.abridged.known;
    const auto cost = known.find(entry.operation.step);
    activities_[entry.index] =
        cost == known.end() ? start_call(*this, entry, start_of(entry))
                            : start_known_cost_call(*this, entry, start_of(entry), cost->second);
  });
}

void Rank::finish(const Scoreboard::Entry& entry, Moment moment) {
  activities_.erase(entry.index);
  end(entry, moment);
  proceed();
}

// A wait counts from when the program reached it, and anything else from when it could start.
void Rank::end(const Scoreboard::Entry& entry, const Moment& moment) {
  const std::uint32_t step = entry.operation.step;
  const Action action = host.job.workload.steps[step].action;
  const Time begin = action == Action::wait ? entry.issued_ps : entry.ready.time;
  host.result_log.add_step_time(step, moment.time - begin);
  if (action != Action::wait) {
    host.result_log.add_span({number_, action == Action::compute ? Track::compute : Track::call,
                              step, begin, moment.time});
  }
  host.result_log.add_finish(moment);
  board_.finish(entry, moment);
}

Rank::Messaging& Rank::messaging() {
  if (!messaging_) messaging_ = std::make_unique<Messaging>();
  return *messaging_;
}

void Rank::listen(const MatchKey& key, Phase& phase) {
  listeners_[key] = &phase;
  if (!messaging_) return;
  auto& early = messaging_->early;
  for (auto next = early.lower_bound(key); next != early.end() && next->first == key;
       next = early.erase(next)) {
    phase.receive_message(std::move(next->second));
  }
}

void Rank::receive_message(Packets packets) {
  const MatchKey key = packets->header.key;
  const auto listener = listeners_.find(key);
  if (listener == listeners_.end()) {
    messaging().early.emplace(key, std::move(packets));
  } else {
    listener->second->receive_message(std::move(packets));
  }
}

// A result that nobody waits for is another rank's on the same NIC, or came twice.
void Rank::receive_result(const PacketGroup& result) {
  const auto listener = listeners_.find(result.header.key);
  if (listener != listeners_.end()) listener->second->receive_result(result);
}

Ciphers& Rank::ciphers_of(const CipherCost& cost) {
  return cost.place == CipherCost::Place::nic
             ? *host.nic(host.job.placement.nic_of(number_).port).engine
             : ciphers;
}

Ready Rank::encrypt(const CipherCost& cost, const Ready& ready, Load load, double rate) {
  return apply(ciphers_of(cost).encryption, cost, ready, load, rate);
}

Ready Rank::decrypt(const CipherCost& cost, const Ready& ready, Load load, double rate) {
  return apply(ciphers_of(cost).decryption, cost, ready, load, rate);
}

// An engine works on the packets as they pass, so it adds nothing to the memory's load.
Ready Rank::apply(Resource& cipher, const CipherCost& cost, const Ready& ready, Load load,
                  double rate) {
  if (cost.place == CipherCost::Place::cores)
    return rate == kIdeal ? ready : host.work(cipher, ready, load, rate);
  return (rate == kIdeal ? ready : cipher.book(ready, load, rate))
      .after(cost.latency_ps, cipher.cause());
}

Resource& Rank::resource(HostResource which) {
  const Placement& placement = host.job.placement;
  const CipherCost in_nic{.place = CipherCost::Place::nic};
  switch (which) {
    case HostResource::encryption: return ciphers.encryption;
    case HostResource::decryption: return ciphers.decryption;
    case HostResource::combining: return combining;
    case HostResource::memory: return host.memory();
    case HostResource::nic: return host.link(placement.nic_of(number_).port);
    case HostResource::nic_encryption: return ciphers_of(in_nic).encryption;
    case HostResource::nic_decryption: return ciphers_of(in_nic).decryption;
    default: return host.link(placement.scale_up_port_of(number_).port);
  }
}

}  // namespace hear::sim
