#include "host/host.hpp"

#include <utility>

namespace hear::sim {

Host::Host(const Job& own_job, std::uint32_t host)
    : Node(own_job.fabric, host), job(own_job), result_log(job) {
  nics_.reserve(config().host.nics);
  for (Port port = 0; port < config().host.nics; ++port) nics_.emplace_back(*this, port);
  ranks_.reserve(config().host.ranks);
  for (const std::uint32_t rank : job.placement.ranks_on(host)) ranks_.emplace_back(*this, rank);
  at(0, [this] {
    for (Rank& rank : ranks_) rank.proceed();
    for (Port port = 0; port < nics_.size(); ++port) send_background(port);
  });
}

bool Host::finished() const {
  return finished_ranks_ == ranks_.size() && std::ranges::all_of(nics_, &Nic::idle);
}

Report Host::report() const {
  Report report = traffic_report();
  report.is_host = true;
  report.number = id();
  report.job = ranks_[0].number() / job.placement.ranks_per_job();
  report.finished = finished();
  report.results = result_log.results();
  const auto add_busy = [&](HostResource resource, Time time) {
    report.busy_ps[static_cast<std::size_t>(resource)] += static_cast<double>(time);
  };
  for (const Rank& rank : ranks_) {
    if (!job.programs.runs(rank.number())) continue;
    if (rank.finished()) {
      report.finished_ranks.push_back(rank.number());
    } else {
      report.waiting.push_back(rank.what_it_waits_for());
    }
    add_busy(HostResource::encryption, rank.ciphers.encryption.busy_ps());
    add_busy(HostResource::decryption, rank.ciphers.decryption.busy_ps());
    add_busy(HostResource::combining, rank.combining.busy_ps());
  }
  report.finished_rank_count = report.finished_ranks.size();
  for (const Nic& each : nics_) {
    if (each.engine == nullptr) continue;
    add_busy(HostResource::nic_encryption, each.engine->encryption.busy_ps());
    add_busy(HostResource::nic_decryption, each.engine->decryption.busy_ps());
  }
  for (Port port = 0; port < links().size(); ++port) {
    add_busy(port < nics_.size() ? HostResource::nic : HostResource::scale_up,
             links()[port].busy_ps());
  }
  add_busy(HostResource::memory, memory_.busy_ps());
  return report;
}

Ready Host::send(Rank& sender, Packets packets) {
  const PacketGroup::Header& header = packets->header;
  const Port port = header.source.port;
  if (port >= nics_.size()) return transmit(port, std::move(packets));
  if (header.direction == Direction::forward && header.destination.host == id()) {
    return copy(sender, std::move(packets));
  }
  return nics_[port].send(std::move(packets));
}

Ready Host::copy(Rank& sender, Packets packets) {
  Ready& ready = packets->header.ready;
  const Ready copied =
      work(sender.channel_to(packets->header.receiver), ready.until(now(), Cause::host),
           packets->header.payload, config().host.copy_rate);
  ready = copied.after(config().host.local_latency_ps, Cause::host);
  when_ready(std::move(packets), [this](Packets arrived) { hand_over(0, std::move(arrived)); });
  return copied;
}

Ready Host::work(Resource& core, const Ready& ready, Load load, double rate) {
  const double memory_rate = config().host.memory_rate;
  if (memory_rate == kIdeal) return rate == kIdeal ? ready : core.book(ready, load, rate);
  const Ready done = core.book(ready, load, std::min(rate, memory_rate));
  const Ready moved = memory_.book(Ready::at({now()}), load, memory_rate);
  return {done.head.until(moved.head.time, core.cause()),
          done.tail.until(moved.tail.time, core.cause())};
}

void Host::receive(Port port, Packets packets) {
  if (port >= nics_.size()) return hand_over(port, std::move(packets));
  nics_[port].receive(std::move(packets),
                      [this, port](Packets arrived) { hand_over(port, std::move(arrived)); });
}

// A tree sends one copy of a result to a NIC, for all the ranks behind it.
void Host::hand_over(Port port, Packets packets) {
  if (packets->header.direction == Direction::forward) {
    Rank& receiver = ranks_[job.placement.local_rank(packets->header.receiver)];
    return receiver.receive_message(std::move(packets));
  }
  if (port >= nics_.size()) return ranks_[port - nics_.size()].receive_result(*packets);
  const auto first_on = [&](std::size_t nic) {
    return ceil_div(nic * ranks_.size(), nics_.size());
  };
  for (std::size_t rank = first_on(port); rank < first_on(port + 1); ++rank)
    ranks_[rank].receive_result(*packets);
}

// Other users' traffic goes on for as long as the job does.
void Host::send_background(Port port) {
  Packets burst = nics_[port].next_background_burst();
  if (!burst) return;
  when_ready(std::move(burst), [this, port](Packets due) {
    if (finished_ranks_ == ranks_.size()) return;
    transmit(port, std::move(due));
    send_background(port);
  });
}

void Host::conclude() {
  while (finished_ranks_ < ranks_.size() && ranks_[finished_ranks_].finished()) ++finished_ranks_;
  if (id() != 0 || ranks_[0].progress() < reported_progress_ + 0.01) return;
  reported_progress_ = static_cast<float>(ranks_[0].progress());
  print(progress_line(ranks_[0].progress()));
}

std::unique_ptr<Node> make_host(const Job& job, std::uint32_t host) {
  return std::make_unique<Host>(job, host);
}

}  // namespace hear::sim
