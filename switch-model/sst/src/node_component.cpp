// The `hearsst` element library: one SST component for each node of the core.
#include "events.hpp"

// These need events.hpp first.
#include <sst/core/component.h>
#include <sst/core/link.h>
#include <sys/prctl.h>

#include <charconv>
#include <csignal>
#include <fstream>
#include <mutex>
#include <string>
#include <vector>

#include "failure.hpp"
#include "network_ports.hpp"
#include "node_statistics.hpp"
#include "run_of_parameters.hpp"

namespace hear::sim::sst {
namespace {

// Launchers may cut up the lines of several processes, so each has a file.
void append_line(const std::string& path, const std::string& line) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  static std::ofstream file(path);
  if (!(file << line << '\n' << std::flush)) throw std::runtime_error("cannot write " + path);
}

NodeId read_node(const SST::Params& params, const Topology& topology, bool is_host) {
  const NodeId first = is_host ? 0 : topology.hosts();
  const NodeId end = is_host ? topology.hosts() : topology.nodes();
  const auto text = params.find<std::string>("node", "");
  NodeId node = end;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), node);
  if (node < first || node >= end || rest != text.data() + text.size()) {
    refuse(std::string("node: this run's ") + (is_host ? "hosts" : "switches") +
           " have the numbers " + std::to_string(first) + " to " + std::to_string(end - 1) +
           ", not \"" + text + "\"");
  }
  return node;
}

}  // namespace

class NodeComponent : public SST::Component {
 public:
  NodeComponent(SST::ComponentId_t id, SST::Params& params, bool is_host)
      : Component(id), records_(params.find<std::string>("records", "")) {
    if (!records_.empty()) prctl(PR_SET_PDEATHSIG, SIGKILL);
    params.enableVerify(false);  // SST would warn of names with a number or a scheme in them
    guarded(*this, [&] {
      static const bool counts_picoseconds = getCoreTimeBase() == SST::UnitAlgebra("1ps");
      if (!counts_picoseconds) refuse("timebase: hearsst needs SST's default of 1ps");
      const Run& run = run_of(params);
      node_ = run.model.make_node(read_node(params, run.model.topology(), is_host));
      peers_ = &run.model.topology().peers(node_->id());
      join_network(run, params, is_host);
      links_.resize(peers_->size());
      for (Port port = network_ports(); port < links_.size(); ++port) connect(port);
    });
    alarm_ = configureSelfLink(
        "alarm", "1ps", new SST::Event::Handler<NodeComponent, &NodeComponent::on_wake>(this));
    statistics_.reset(loadComponentExtension<NodeStatistics>(node_.get()));
    if (is_host) {
      registerAsPrimaryComponent();
      primaryComponentDoNotEndSim();
      holds_run_ = true;
    }
  }

  void init(unsigned phase) override {
    if (network_ != nullptr) network_->init(phase);
  }

  void setup() override {
    if (network_ != nullptr) guarded(*this, [&] { network_->setup(); });
    alarm_->send(new WakeEvent);
  }

  void complete(unsigned phase) override {
    if (network_ != nullptr) network_->complete(phase);
  }

  void finish() override {
    guarded(*this, [&] {
      Report report = node_->report();
      statistics_->count_finish(report);
      if (network_ != nullptr) {
        network_->finish();
        network_->add_router_traffic(report);
      }
      if (records_.empty()) return print_line(report.line());
      append_line(records_ + std::to_string(getRank().rank), report.line());
    });
  }

 private:
  void join_network(const Run& run, const SST::Params& params, bool is_host) {
    const auto interface = params.find<std::string>("interface", "");
    const std::unique_ptr<SST::SubComponentSlotInfo> slots(getSubComponentSlotInfo(kNetworkSlot));
    if (!slots && interface.empty()) return;
    if (slots && !interface.empty())
      refuse("interface: networkIF is filled too; remove one of them");
    const bool in_router = !is_host && params.find<bool>("in_router", false);
    // A network may bring several packets to one port at once, so the node takes them one by one.
    const auto deliver = [this](Port port, Packets packets) {
      Arrival arrival{port, std::move(packets)};
      advance({&arrival, 1});
    };
    network_.reset(loadComponentExtension<NetworkPorts>(
        node_.get(), NetworkPorts::Options{run.name, in_router, interface,
                                           params.get_scoped_params("interface"), deliver}));
  }

  Port network_ports() const { return network_ != nullptr ? network_->ports() : 0; }

  void connect(Port port) {
    const std::string name = "port" + std::to_string(port);
    links_[port] = configureLink(
        name, "1ps",
        new SST::Event::Handler<NodeComponent, &NodeComponent::on_packets, Port>(this, port));
    if (links_[port] == nullptr) {
      refuse("links: " + name + " of " + getName() + " is unconnected" +
             (network_ == nullptr ? std::string(", and it has no ") + kNetworkSlot : ""));
    }
  }

  void on_packets(SST::Event* event, Port port) {
    arrivals_.push_back({port, std::move(static_cast<PacketEvent*>(event)->packets)});
    delete event;
    if (links_.size() == 1) return take_arrivals();  // one link brings one group at a time
    if (!std::exchange(wake_pending_, true)) alarm_->send(new WakeEvent);
  }

  void on_wake(SST::Event* event) {
    delete event;
    wake_pending_ = false;
    take_arrivals();
  }

  void take_arrivals() {
    advance(arrivals_);
    arrivals_.clear();
  }

  void advance(std::span<Arrival> arrivals) {
    thread_local Outbox out;
    const auto now = static_cast<Time>(getCurrentSimCycle());
    guarded(*this, [&] {
      statistics_->count_arrivals(arrivals);
      node_->advance(now, arrivals, out);
      statistics_->count_work(out.sends);
      for (Send& send : out.sends) transmit(now, std::move(send));
    });
    for (const Time wake : out.wakes) alarm_->send(wake - now, new WakeEvent);
    for (const std::string& line : out.lines) print_line(line);
    out.clear();
    if (holds_run_ && node_->finished()) {
      holds_run_ = false;
      primaryComponentOKToEndSim();
    }
  }

  void transmit(Time now, Send send) {
    send.packets->fill();
    if (send.port < network_ports()) return network_->send(std::move(send));
    // SST's links take at least a picosecond.
    const Time borrowed_ps = (*peers_)[send.port].link.latency_ps == 0 ? 1 : 0;
    links_[send.port]->send(send.end - now - borrowed_ps, new PacketEvent(std::move(send.packets)));
  }

  std::string records_;
  std::unique_ptr<Node> node_;
  std::vector<Arrival> arrivals_;          // the packets that came over links in this instant
  std::vector<SST::Link*> links_;          // by port; null for a port in the network
  std::unique_ptr<NetworkPorts> network_;  // null if all ports have links
  std::unique_ptr<NodeStatistics> statistics_;
  SST::Link* alarm_ = nullptr;
  const std::vector<Endpoint>* peers_ = nullptr;
  bool wake_pending_ = false;
  bool holds_run_ = false;
};

class HostComponent final : public NodeComponent {
 public:
  SST_ELI_REGISTER_COMPONENT(HostComponent, "hearsst", "host", SST_ELI_ELEMENT_VERSION(1, 1, 0),
                             "A host whose ranks compute, encrypt, communicate and decrypt",
                             COMPONENT_CATEGORY_NETWORK)
  SST_ELI_DOCUMENT_PORTS({"port%d",
                          "Each NIC's, unless it has a networkIF, and then each rank's to the "
                          "scale-up switch",
                          {"hear::sim::sst::PacketEvent"}})
  SST_ELI_DOCUMENT_SUBCOMPONENT_SLOTS({kNetworkSlot, "One for each NIC, or one for all",
                                       "SST::Interfaces::SimpleNetwork"})
  SST_ELI_DOCUMENT_STATISTICS(HEAR_NODE_STATISTICS, HEAR_HOST_STATISTICS)

  static const std::vector<SST::ElementInfoParam>& ELI_getParams() {
    static const auto kParameters = documented_parameters(false);
    return kParameters;
  }

  HostComponent(SST::ComponentId_t id, SST::Params& params) : NodeComponent(id, params, true) {}
};

class SwitchComponent final : public NodeComponent {
 public:
  SST_ELI_REGISTER_COMPONENT(SwitchComponent, "hearsst", "switch", SST_ELI_ELEMENT_VERSION(1, 1, 0),
                             "A switch that reduces ciphertexts without a key. It also forwards, "
                             "unless it is on a network.",
                             COMPONENT_CATEGORY_NETWORK)
  SST_ELI_DOCUMENT_PORTS({"port%d",
                          "Without a networkIF: to nodes with lower numbers in order, and then to "
                          "the rest",
                          {"hear::sim::sst::PacketEvent"}})
  SST_ELI_DOCUMENT_SUBCOMPONENT_SLOTS({kNetworkSlot, "One for each port, or one for all",
                                       "SST::Interfaces::SimpleNetwork"})
  SST_ELI_DOCUMENT_STATISTICS(HEAR_NODE_STATISTICS, HEAR_SWITCH_STATISTICS)

  static const std::vector<SST::ElementInfoParam>& ELI_getParams() {
    static const auto kParameters = documented_parameters(true);
    return kParameters;
  }

  SwitchComponent(SST::ComponentId_t id, SST::Params& params) : NodeComponent(id, params, false) {}
};

}  // namespace hear::sim::sst
