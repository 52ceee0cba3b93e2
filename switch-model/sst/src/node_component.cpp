// The `hearsst` element library: one SST component for each node of the core.
#include "events.hpp"

// These need events.hpp first.
#include <sst/core/component.h>
#include <sst/core/link.h>
#include <sys/prctl.h>

#include <csignal>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "hear/sim/run/model.hpp"

namespace hear::sim::sst {
namespace {

// A model is immutable and follows from the spec alone, so a process builds it only once.
const Model& model_of(const std::string& spec) {
  static std::mutex mutex;
  static auto& models = *new std::map<std::string, Model>;
  const std::lock_guard lock(mutex);
  if (const auto found = models.find(spec); found != models.end()) return found->second;
  return models.try_emplace(spec, Spec(spec)).first->second;
}

// Launchers may cut up the lines of several processes, so each has a file.
void append_line(const std::string& path, const std::string& line) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  static std::ofstream file(path);
  if (!(file << line << '\n' << std::flush)) throw std::runtime_error("cannot write " + path);
}

}  // namespace

#define HEAR_NODE_PARAMS                                                                   \
  {"node", "This node's number: hosts come first, and then the switches"},                 \
      {"spec", "The run, as JSON in base units; the same on every node"},                  \
      {"records",                                                                          \
       "Write each node's result to this path plus the MPI rank, and end with the parent " \
       "process. Empty: print results on standard output",                                 \
       ""}

#define HEAR_NODE_STATISTICS                              \
  {"sent_bytes", "Bytes sent, with headers", "bytes", 1}, \
      {"sent_packets", "Packets sent", "packets", 1},     \
      {"retransmissions", "Packets sent again after a timeout", "packets", 1}

class NodeComponent : public SST::Component {
 public:
  NodeComponent(SST::ComponentId_t id, SST::Params& params, bool is_host,
                std::initializer_list<const char*> own_statistics)
      : Component(id), records_(params.find<std::string>("records", "")) {
    if (!records_.empty()) prctl(PR_SET_PDEATHSIG, SIGKILL);
    guarded([&] {
      const Model& model = model_of(params.find<std::string>("spec"));
      const Topology& topology = model.topology();
      const auto node = params.find<NodeId>("node", topology.nodes());
      if (node >= topology.nodes() || is_host != (node < topology.hosts())) {
        refuse("node: " + getName() + " has a number that the spec gives to no such node");
      }
      node_ = model.make_node(node);
      peers_ = &topology.peers(node);
      for (Port port = 0; port < topology.peers(node).size(); ++port) connect(port);
    });
    alarm_ = configureSelfLink(
        "alarm", "1ps", new SST::Event::Handler<NodeComponent, &NodeComponent::on_wake>(this));
    for (const char* key : {"sent_bytes", "sent_packets", "retransmissions"}) add_statistic(key);
    for (const char* key : own_statistics) add_statistic(key);
    if (is_host) {
      registerAsPrimaryComponent();
      primaryComponentDoNotEndSim();
      holds_run_ = true;
    }
  }

  void setup() override { alarm_->send(new WakeEvent); }

  void finish() override {
    guarded([&] {
      const Report report = node_->report();
      const std::map<std::string_view, std::uint64_t> figures{
          {"sent_bytes", report.traffic.sent_bytes},
          {"sent_packets", report.traffic.sent_packets},
          {"retransmissions", report.traffic.retransmissions},
          {"peak_memory_bytes", report.peak_memory_bytes},
          {"finish_ps", report.results.finish.time},
          {"elements", report.results.verdict.elements},
          {"wrong", report.results.verdict.wrong}};
      for (const auto& [key, statistic] : statistics_) statistic->addData(figures.at(key));
      if (records_.empty()) return print_line(report.line());
      append_line(records_ + std::to_string(getRank().rank), report.line());
    });
  }

 private:
  void connect(Port port) {
    const std::string name = "port" + std::to_string(port);
    links_.push_back(configureLink(
        name, "1ps",
        new SST::Event::Handler<NodeComponent, &NodeComponent::on_packets, Port>(this, port)));
    if (links_.back() == nullptr) refuse("links: " + name + " of " + getName() + " is unconnected");
  }

  void add_statistic(const char* key) {
    auto* statistic = registerStatistic<std::uint64_t>(key);
    if (!statistic->isNullStatistic()) statistics_.emplace_back(key, statistic);
  }

  void on_packets(SST::Event* event, Port port) {
    arrivals_.push_back({port, std::move(static_cast<PacketEvent*>(event)->packets)});
    delete event;
    if (links_.size() == 1) return advance();  // one link brings one group at a time
    if (!std::exchange(wake_pending_, true)) alarm_->send(new WakeEvent);
  }

  void on_wake(SST::Event* event) {
    delete event;
    wake_pending_ = false;
    advance();
  }

  void advance() {
    thread_local Outbox out;
    const auto now = static_cast<Time>(getCurrentSimCycle());
    guarded([&] {
      node_->advance(now, arrivals_, out);
      for (Send& send : out.sends) send.packets->fill();
    });
    arrivals_.clear();
    for (Send& send : out.sends) {
      // SST's links take at least a picosecond.
      const Time borrowed_ps = (*peers_)[send.port].link.latency_ps == 0 ? 1 : 0;
      links_[send.port]->send(send.end - now - borrowed_ps,
                              new PacketEvent(std::move(send.packets)));
    }
    for (const Time wake : out.wakes) alarm_->send(wake - now, new WakeEvent);
    for (const std::string& line : out.lines) print_line(line);
    out.clear();
    if (holds_run_ && node_->finished()) {
      holds_run_ = false;
      primaryComponentOKToEndSim();
    }
  }

  template <typename Action>
  void guarded(Action action) {
    try {
      action();
    } catch (const std::exception& failure) {
      print_line(failure_line(failure));
      getSimulationOutput().fatal(CALL_INFO, 1, "%s\n", failure.what());
    }
  }

  std::string records_;
  std::unique_ptr<Node> node_;
  std::vector<Arrival> arrivals_;  // of this instant
  std::vector<SST::Link*> links_;
  SST::Link* alarm_ = nullptr;
  std::vector<std::pair<const char*, SST::Statistics::Statistic<std::uint64_t>*>> statistics_;
  const std::vector<Endpoint>* peers_ = nullptr;
  bool wake_pending_ = false;
  bool holds_run_ = false;
};

class HostComponent final : public NodeComponent {
 public:
  SST_ELI_REGISTER_COMPONENT(HostComponent, "hearsst", "host", SST_ELI_ELEMENT_VERSION(1, 0, 0),
                             "A host whose ranks compute, encrypt, communicate and decrypt",
                             COMPONENT_CATEGORY_NETWORK)
  SST_ELI_DOCUMENT_PARAMS(HEAR_NODE_PARAMS)
  SST_ELI_DOCUMENT_PORTS({"port%d",
                          "Each NIC's, and then each rank's to the scale-up switch",
                          {"hear::sim::sst::PacketEvent"}})
  SST_ELI_DOCUMENT_STATISTICS(HEAR_NODE_STATISTICS,
                              {"finish_ps", "When its last rank is done", "ps", 1},
                              {"elements", "Elements that it compared with the reference",
                               "elements", 1},
                              {"wrong", "Those that were wrong", "elements", 1})

  HostComponent(SST::ComponentId_t id, SST::Params& params)
      : NodeComponent(id, params, true, {"finish_ps", "elements", "wrong"}) {}
};

class SwitchComponent final : public NodeComponent {
 public:
  SST_ELI_REGISTER_COMPONENT(SwitchComponent, "hearsst", "switch", SST_ELI_ELEMENT_VERSION(1, 0, 0),
                             "A switch that reduces ciphertexts without a key, and forwards",
                             COMPONENT_CATEGORY_NETWORK)
  SST_ELI_DOCUMENT_PARAMS(HEAR_NODE_PARAMS)
  SST_ELI_DOCUMENT_PORTS({"port%d",
                          "To nodes with lower numbers in order, and then to the rest",
                          {"hear::sim::sst::PacketEvent"}})
  SST_ELI_DOCUMENT_STATISTICS(HEAR_NODE_STATISTICS,
                              {"peak_memory_bytes", "Most aggregation memory in use", "bytes", 1})

  SwitchComponent(SST::ComponentId_t id, SST::Params& params)
      : NodeComponent(id, params, false, {"peak_memory_bytes"}) {}
};

}  // namespace hear::sim::sst
