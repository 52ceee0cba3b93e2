#include "node_statistics.hpp"

#include <utility>

namespace hear::sim::sst {
namespace {

void add(SST::Statistics::Statistic<std::uint64_t>* statistic, std::uint64_t value) {
  if (statistic != nullptr) statistic->addData(value);
}

}  // namespace

NodeStatistics::NodeStatistics(SST::ComponentId_t id, Node* node)
    : ComponentExtension(id),
      node_(*node),
      is_host_(node->id() < node->fabric().topology->hosts()) {
  const auto add_traffic = [this](const char* name, std::uint64_t Traffic::* counter) {
    add_total(name, "", [counter](const Snapshot& now) { return now.report.traffic.*counter; });
  };
  add_traffic("sent_bytes", &Traffic::sent_bytes);
  add_traffic("sent_packets", &Traffic::sent_packets);
  add_traffic("retransmissions", &Traffic::retransmissions);
  add_ports();
  if (is_host_) {
    add_host_totals();
  } else {
    add_switch_totals();
  }
}

NodeStatistics::Statistic* NodeStatistics::enabled(const std::string& name,
                                                   const std::string& part) {
  Statistic* statistic = registerStatistic<std::uint64_t>(name, part);
  return statistic->isNullStatistic() ? nullptr : statistic;
}

void NodeStatistics::add_total(const std::string& name, const std::string& part,
                               decltype(Total::read) read) {
  if (Statistic* statistic = enabled(name, part)) totals_.push_back({statistic, std::move(read)});
}

void NodeStatistics::add_ports() {
  for (Port port = 0; port < node_.fabric().topology->peers(node_.id()).size(); ++port) {
    const std::string name = "port" + std::to_string(port);
    add_total("port_busy_ps", name,
              [this, port](const Snapshot&) { return node_.link(port).busy_ps(); });
    const OfPort own{enabled("port_sent_bytes", name), enabled("port_sent_packets", name),
                     enabled("port_received_bytes", name)};
    // SST enables a statistic by its name, and so for all ports or none.
    if (own.sent_bytes != nullptr || own.sent_packets != nullptr || own.received_bytes != nullptr) {
      ports_.push_back(own);
    }
  }
}

void NodeStatistics::add_host_totals() {
  using enum HostResource;
  finish_ps_ = enabled("finish_ps");
  add_total("elements", "",
            [](const Snapshot& now) { return now.report.results.verdict.elements; });
  add_total("wrong", "", [](const Snapshot& now) { return now.report.results.verdict.wrong; });
  const auto add_busy = [this](const char* name, const std::vector<HostResource>& resources) {
    add_total(name, "", [resources](const Snapshot& now) {
      double busy_ps = 0;
      for (const HostResource each : resources) {
        busy_ps += now.report.busy_ps[static_cast<std::size_t>(each)];
      }
      return static_cast<std::uint64_t>(busy_ps);
    });
  };
  add_busy("encryption_busy_ps", {encryption, nic_encryption});
  add_busy("decryption_busy_ps", {decryption, nic_decryption});
  add_busy("combining_busy_ps", {combining});
  add_busy("memory_busy_ps", {memory});
}

void NodeStatistics::add_switch_totals() {
  memory_bytes_ = enabled("memory_bytes");
  add_total("peak_memory_bytes", "",
            [](const Snapshot& now) { return now.report.peak_memory_bytes; });
  for (std::size_t op = 0; op < kLaneOpNames.size(); ++op) {
    const std::string alu(kLaneOpNames[op]);
    add_total("alu_operand_bytes", alu,
              [op](const Snapshot& now) { return now.usage.alus[op].operand_bytes; });
    add_total("alu_busy_ps", alu, [op](const Snapshot& now) { return now.usage.alus[op].busy_ps; });
  }
}

void NodeStatistics::count_arrivals(std::span<const Arrival> arrivals) {
  if (ports_.empty()) return;
  for (const Arrival& arrival : arrivals) {
    if (arrival.packets->header.direction == Direction::background) continue;
    add(ports_[arrival.port].received_bytes, wire_bytes(*arrival.packets, node_.config().network));
  }
}

void NodeStatistics::count_work(std::span<const Send> sends) {
  for (const Send& send : sends) {
    if (ports_.empty()) break;
    add(ports_[send.port].sent_bytes, wire_bytes(*send.packets, node_.config().network));
    add(ports_[send.port].sent_packets, send.packets->header.packets.size());
  }
  if (totals_.empty() && memory_bytes_ == nullptr) return;
  const Snapshot now{node_.report(), is_host_ ? SwitchUsage() : usage_of_switch(node_)};
  for (Total& total : totals_) {
    const std::uint64_t figure = total.read(now);
    if (figure <= total.published) continue;
    total.statistic->addData(figure - total.published);
    total.published = figure;
  }
  if (std::exchange(last_memory_bytes_, now.usage.memory_bytes) != now.usage.memory_bytes) {
    add(memory_bytes_, now.usage.memory_bytes);
  }
}

void NodeStatistics::count_finish(const Report& report) {
  add(finish_ps_, report.results.finish.time);
}

}  // namespace hear::sim::sst
