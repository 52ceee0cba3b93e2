// A node's statistics, which grow as the run goes.
#pragma once

#include "events.hpp"

// This needs events.hpp first.
#include <sst/core/componentExtension.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "hear/sim/switch/switch_node.hpp"

// clang-format off
#define HEAR_NODE_STATISTICS \
  {"sent_bytes", "The job's bytes that it sent into the network, with headers", "bytes", 1}, \
  {"sent_packets", "The job's packets that it sent into the network", "packets", 1}, \
  {"retransmissions", "Packets sent again after a timeout", "packets", 1}, \
  {"port_sent_bytes", "For each port: bytes queued on its link, with headers", "bytes", 2}, \
  {"port_sent_packets", "For each port: packets queued on its link", "packets", 2}, \
  {"port_received_bytes", "For each port: the job's bytes that arrived, with headers", "bytes", 2}, \
  {"port_busy_ps", "For each port: how long those packets occupy its link", "ps", 2}, \
  {"port_stall_ps", "For each networkIF: how long packets waited for room in it", "ps", 2}, \
  {"port_reordered_packets", "For each networkIF: packets that overtook an earlier one", "packets", 2}

#define HEAR_HOST_STATISTICS \
  {"finish_ps", "When its last rank is done; added once, at the end", "ps", 1}, \
  {"elements", "Elements that it compared with the reference", "elements", 1}, \
  {"wrong", "Those that were wrong", "elements", 1}, \
  {"encryption_busy_ps", "Work of the cores and engines that encrypt", "ps", 2}, \
  {"decryption_busy_ps", "Work of the cores and engines that decrypt", "ps", 2}, \
  {"combining_busy_ps", "Work of the cores that combine and copy", "ps", 2}, \
  {"memory_busy_ps", "Work of the memory that its ranks share", "ps", 2}

#define HEAR_SWITCH_STATISTICS \
  {"peak_memory_bytes", "Most aggregation memory in use; the sum is the peak so far", "bytes", 1}, \
  {"memory_bytes", "Aggregation memory in use, sampled when the switch sees it change", "bytes", 2}, \
  {"alu_operand_bytes", "For each ALU: bytes that it combined into totals", "bytes", 2}, \
  {"alu_busy_ps", "For each ALU: how long that took", "ps", 2}
// clang-format on

namespace hear::sim::sst {

// Only statistics that the script enabled cost any time.
class NodeStatistics final : public SST::ComponentExtension {
 public:
  NodeStatistics(SST::ComponentId_t id, Node* node);

  // Call `count_arrivals` before the node advances, and `count_work` afterwards.
  void count_arrivals(std::span<const Arrival> arrivals);
  void count_work(std::span<const Send> sends);
  void count_finish(const Report& report);

 private:
  using Statistic = SST::Statistics::Statistic<std::uint64_t>;

  struct Snapshot {
    Report report;
    SwitchUsage usage;
  };

  // A figure that only rises. The statistic gets each rise, so its sum is the figure.
  struct Total {
    Statistic* statistic;
    std::function<std::uint64_t(const Snapshot&)> read;
    std::uint64_t published = 0;
  };

  struct OfPort {
    Statistic* sent_bytes;
    Statistic* sent_packets;
    Statistic* received_bytes;
  };

  // Null unless the script enabled the statistic.
  Statistic* enabled(const std::string& name, const std::string& part = "");
  void add_total(const std::string& name, const std::string& part, decltype(Total::read) read);
  void add_ports();
  void add_host_totals();
  void add_switch_totals();

  Node& node_;
  bool is_host_;
  std::vector<Total> totals_;
  std::vector<OfPort> ports_;  // empty if none is enabled
  Statistic* finish_ps_ = nullptr;
  Statistic* memory_bytes_ = nullptr;
  std::uint64_t last_memory_bytes_ = 0;
};

}  // namespace hear::sim::sst
