#include "hear/sim/config/config.hpp"

#include <sstream>
#include <string>

namespace hear::sim {
namespace {

constexpr std::int64_t kMaxPacketBytes = 1 << 30;
constexpr std::array<std::string_view, 3> kSpreadNames{"block", "cyclic", "random"};

std::uint32_t read_count(const Spec& spec, const std::string& key, std::int64_t low = 0,
                         std::int64_t high = kMaxRunRanks) {
  return static_cast<std::uint32_t>(spec.integer(key, low, high));
}

std::optional<std::uint64_t> read_optional_count(const Spec& spec, const std::string& key,
                                                 std::int64_t low = 0) {
  return spec.is_set(key) ? std::optional(spec.count(key, low)) : std::nullopt;
}

std::optional<std::string> read_optional_text(const Spec& spec, const std::string& key) {
  return spec.is_set(key) ? std::optional(spec.text(key)) : std::nullopt;
}

double read_between(const Spec& spec, const std::string& key, double low, double high) {
  const double value = spec.real(key);
  if (!(value >= low && value <= high)) {
    std::ostringstream message;  // std::to_string would write 0.95 as 0.950000
    message << key << ": " << value << " is not between " << low << " and " << high;
    refuse(message.str());
  }
  return value;
}

double read_efficiency(const Spec& spec, const std::string& key) {
  return read_between(spec, key, 0.01, 1);
}

// What is unset is as in the tier below.
Link read_link(const Spec& spec, const std::string& table, std::optional<Link> below = {}) {
  const std::string rate = table + ".bandwidth";
  const std::string latency = table + ".latency";
  const Link link{below && !spec.is_set(rate) ? below->rate : spec.rate(rate),
                  below && !spec.is_set(latency) ? below->latency_ps : spec.time(latency)};
  if (link.rate == kIdeal) refuse(rate + ": it must be finite");
  return link;
}

std::vector<Edge> read_edges(const Spec& spec) {
  std::vector<Edge> edges(spec.is_set("network.edges") ? spec.length("network.edges") : 0);
  for (std::size_t index = 0; index < edges.size(); ++index) {
    const std::vector<double>& edge = spec.numbers("network.edges." + std::to_string(index));
    if (edge.size() != 4 || std::min(edge[0], edge[1]) < 0 ||
        std::max(edge[0], edge[1]) > 2 * kMaxRunRanks) {
      refuse("network.edges: a link is two nodes, a bandwidth and a latency");
    }
    if (!(edge[2] > 0) || edge[3] < 0 || edge[3] > static_cast<double>(kMaxTime >> 10)) {
      refuse("network.edges: a link's bandwidth or latency is out of range");
    }
    edges[index] = {static_cast<std::uint32_t>(std::max(edge[0], edge[1])),
                    static_cast<std::uint32_t>(std::min(edge[0], edge[1])),
                    {edge[2], static_cast<Time>(edge[3])}};
  }
  return edges;
}

// On a shared machine the slowest path sets the pace, and the slowest of more paths is slower.
void leave_room_for_other_jobs(const Spec& spec, NetworkConfig& network) {
  const double doublings = std::log2(std::max(network.hosts, 2U) / 2.0);
  const double slowdown = 1 + read_between(spec, "network.congestion", 0, 1) * doublings;
  for (Link& tier : network.tiers) tier.rate /= slowdown;
  for (Edge& edge : network.edges) edge.link.rate /= slowdown;
}

NetworkConfig read_network(const Spec& spec) {
  NetworkConfig network{
      .shape = static_cast<Shape>(spec.choice("network.topology", kShapeNames)),
      .hosts = read_count(spec, "network.hosts", 1),
      .radix = read_count(spec, "network.radix", 1),
      .levels = read_count(spec, "network.levels", 0, 3),
      .leaf_nics = read_count(spec, "network.leaf_hosts", 0, 1024),
      .oversubscription = read_count(spec, "network.oversubscription", 1),
      .rails = spec.flag("network.rails"),
      .hosts_per_switch = read_count(spec, "network.dragonfly.hosts_per_switch", 0, 1024),
      .switches_per_group = read_count(spec, "network.dragonfly.switches_per_group", 0, 1024),
      .global_links = read_count(spec, "network.dragonfly.global_links", 0, 1024),
      .edges = read_edges(spec),
      .packet_bytes = spec.count("network.packet", 1, kMaxPacketBytes),
      .header_bytes = spec.count("network.header", 0, kMaxPacketBytes),
      .segment_parts = spec.count("network.segment_parts", 1)};
  network.tiers[0] = read_link(spec, "network");
  network.tiers[1] = read_link(spec, "network.tier2", network.tiers[0]);
  network.tiers[2] = read_link(spec, "network.tier3", network.tiers[1]);
  leave_room_for_other_jobs(spec, network);
  if (network.leaf_nics == 0) network.leaf_nics = network.radix / 2;
  // Packets are lost one at a time, so they cannot move in groups.
  const std::uint64_t packets = spec.count("network.segment") / network.packet_bytes;
  network.segment_packets = spec.real("fault.loss") > 0 ? 1 : std::max<std::uint64_t>(packets, 1);
  return network;
}

SwitchConfig read_switches(const Spec& spec) {
  static constexpr std::array<std::string_view, 2> kOrders{"port", "arrival"};
  SwitchConfig switches{.table = "switch",
                        .latency_ps = spec.time("switch.latency"),
                        .memory_bytes = spec.count("switch.memory"),
                        .slots = spec.count("switch.slots"),
                        .port_order = spec.choice("switch.order", kOrders) == 0,
                        .fallback = spec.flag("switch.fallback"),
                        .longest_bytes = read_optional_count(spec, "switch.longest")};
  const double efficiency = read_efficiency(spec, "switch.streaming.efficiency");
  const Time setup_ps = spec.time("switch.streaming.setup");
  if (const auto shortest = read_optional_count(spec, "switch.streaming.shortest"))
    switches.streaming = {*shortest, efficiency, setup_ps};
  for (std::size_t op = 0; op < kLaneOpNames.size(); ++op) {
    const std::string table = "switch.alu." + std::string(kLaneOpNames[op]);
    Alu& alu = switches.alus[op];
    alu.rate = spec.rate_or_none(table + ".rate");
    alu.lanes_per_s = spec.real(table + ".lanes") * spec.real(table + ".clock");
    alu.latency_ps = spec.time(table + ".latency");
    if (spec.is_set(table + ".lane_bits")) {
      alu.widest_lane_bits = static_cast<int>(spec.integer(table + ".lane_bits", 1, INT32_MAX));
    }
  }
  return switches;
}

// Its switch has the arithmetic of NVLink's: integer sums, exclusive or, and plaintext floats.
// What it cannot reduce is left to the ranks.
std::optional<ScaleUp> read_scale_up(const Spec& spec) {
  if (!spec.is_set("host.scale_up")) return std::nullopt;
  ScaleUp fabric{.link = read_link(spec, "host.scale_up"),
                 .reduces = spec.flag("host.scale_up.reduces"),
                 .efficiency = read_efficiency(spec, "host.scale_up.efficiency"),
                 .switches = {.table = "host.scale_up",
                              .latency_ps = spec.time("host.scale_up.switch_latency"),
                              .memory_bytes = spec.count("host.scale_up.memory"),
                              .port_order = true,
                              .fallback = true}};
  for (const LaneOp op : {LaneOp::add, LaneOp::bit_xor, LaneOp::native}) {
    fabric.switches.alus[static_cast<std::size_t>(op)].rate = spec.rate("host.scale_up.alu_rate");
  }
  return fabric;
}

std::optional<CipherCost> read_crypto_engine(const Spec& spec) {
  static constexpr std::array<std::string_view, 3> kPlaces{"cores", "nic", "gpu"};
  if (!spec.is_set("host.crypto")) return std::nullopt;
  const double rate = spec.rate("host.crypto.rate");
  const CipherCost engine{
      .place = static_cast<CipherCost::Place>(spec.choice("host.crypto.engine", kPlaces)),
      .encrypt_rate = rate,
      .decrypt_rate = rate,
      .latency_ps = spec.time("host.crypto.latency")};
  return engine.place == CipherCost::Place::cores ? std::nullopt : std::optional(engine);
}

HostConfig read_host(const Spec& spec) {
  HostConfig host{.ranks = read_count(spec, "host.ranks", 1, 4096),
                  .nics = read_count(spec, "host.nics", 1, 4096),
                  .placement = static_cast<Spread>(spec.choice("host.placement", kSpreadNames)),
                  .overhead_ps = spec.time("host.overhead"),
                  .message_ps = spec.time("host.message_overhead"),
                  .gap_ps = spec.time("host.gap"),
                  .local_latency_ps = spec.time("host.local_latency"),
                  .window_bytes = spec.count("host.window"),
                  .reduce_rate = spec.rate("host.reduce"),
                  .copy_rate = spec.rate("host.local_bandwidth"),
                  .memory_rate = spec.rate("host.memory_bandwidth"),
                  .cache_bytes = read_optional_count(spec, "host.cache", 1),
                  .uncached_rate = spec.rate("host.uncached_bandwidth"),
                  .scale_up = read_scale_up(spec),
                  .crypto_engine = read_crypto_engine(spec)};
  host.nics = std::min(host.nics, host.ranks);  // a rank uses one NIC, so the others are idle
  const auto cores = static_cast<double>(spec.count("host.cores", 1));
  for (const std::string& name : spec.names_between("host.rates.", ".encrypt")) {
    const std::string table = "host.rates." + name;
    host.core_costs[name] = {.encrypt_rate = cores * spec.rate(table + ".encrypt"),
                             .decrypt_rate = cores * spec.rate(table + ".decrypt"),
                             .startup_ps = spec.time(table + ".startup")};
  }
  return host;
}

LibraryConfig read_library(const Spec& spec) {
  return {.inline_bytes = spec.count("library.inline"),
          .buffer_ps = spec.time("library.buffer_overhead"),
          .eager_bytes = read_optional_count(spec, "library.eager"),
          .eager_rate = spec.rate("library.eager_bandwidth"),
          .rendezvous_ps = spec.time("library.rendezvous"),
          .overlaps = spec.flag("library.overlap"),
          .channels = spec.flag("library.channels"),
          .tree_efficiency = read_efficiency(spec, "library.tree_efficiency"),
          .block_bytes = read_optional_count(spec, "library.block", 1),
          .block_ps = spec.time("library.block_overhead")};
}

FaultConfig read_faults(const Spec& spec) {
  return {.corrupt_packet = read_optional_count(spec, "fault.corrupt_packet"),
          .replay_packet = read_optional_count(spec, "fault.replay_packet"),
          .loss = read_between(spec, "fault.loss", 0, 0.25),
          .timeout_ps = spec.time("fault.timeout"),
          .stragglers = read_count(spec, "fault.stragglers"),
          .straggler_delay_ps = spec.time("fault.straggler_delay", kMaxTime),
          .straggler_slowdown = read_between(spec, "fault.straggler_slowdown", 1, 1000),
          .background_load = read_between(spec, "background.load", 0, 0.95),
          .background_bytes = spec.count("background.burst", 1, kMaxPacketBytes)};
}

Request read_request(const Spec& spec) {
  const auto bits = [&](const std::string& key) {
    return static_cast<int>(spec.integer(key, INT32_MIN, INT32_MAX));
  };
  const auto real = [&](const std::string& key) { return spec.real(key); };
  const auto noise = [&](const std::string& key) {
    return static_cast<Noise>(spec.choice(key, kNoiseNames));
  };
  Request request{.scheme = spec.text("allreduce.scheme"),
                  .dtype = read_dtype(spec, "allreduce.dtype"),
                  .op = static_cast<Op>(spec.choice("allreduce.op", kOpNames)),
                  .gamma = bits("allreduce.gamma"),
                  .delta = spec.optional("allreduce.delta", bits),
                  .noise = spec.optional("allreduce.noise", noise),
                  .scale_bits = spec.optional("allreduce.scale_bits", bits),
                  .exponent_block = spec.count("allreduce.exponent_block"),
                  .scale_block = read_optional_count(spec, "allreduce.scale_block"),
                  .verify = spec.flag("allreduce.verify")};
  request.count = spec.count("allreduce.size") / info(request.dtype).bytes;
  request.range = {
      spec.optional("allreduce.min_magnitude", real).value_or(request.range.min_magnitude),
      spec.optional("allreduce.max_magnitude", real).value_or(request.range.max_magnitude)};
  return request;
}

CallConfig read_calls(const Spec& spec) {
  static constexpr std::array<std::string_view, 2> kPartners{"nearest", "farthest"};
  static constexpr std::array<std::string_view, 4> kHierarchies{"auto", "always", "never", "short"};
  static constexpr std::array<std::string_view, 3> kPayloads{"full", "sampled", "none"};
  CallConfig calls{
      .request = read_request(spec),
      .algorithm = static_cast<Algorithm>(spec.choice("allreduce.algorithm", kAlgorithmNames)),
      .wants_best = spec.text("allreduce.host_algorithm") == "best",
      .short_bytes = spec.count("allreduce.short"),
      .farthest_first = spec.choice("allreduce.partners", kPartners) == 1,
      .trusts_host = spec.flag("allreduce.local"),
      .hierarchy = static_cast<Hierarchy>(spec.choice("allreduce.hierarchy", kHierarchies)),
      .decades = spec.real("allreduce.decades"),
      .input_path = read_optional_text(spec, "allreduce.input"),
      .payload = static_cast<Payload>(spec.choice("allreduce.payload", kPayloads)),
      .samples = spec.count("allreduce.samples", 1, 1 << 20)};
  if (!calls.wants_best && spec.text("allreduce.host_algorithm") != "auto") {
    const auto names = std::span(kAlgorithmNames).subspan(1, kAlgorithmNames.size() - 2);
    calls.host_algorithm =
        static_cast<Algorithm>(1 + spec.choice("allreduce.host_algorithm", names));
  }
  return calls;
}

template <std::size_t Count>
std::array<Time, Count> read_times(const Spec& spec, const std::string& key) {
  const std::vector<double>& numbers = spec.numbers(key);
  if (numbers.size() != Count || std::ranges::min(numbers) < 0) {
    refuse(key + ": expected " + std::to_string(Count) + " times");
  }
  std::array<Time, Count> times{};
  std::ranges::transform(numbers, times.begin(), checked_time);
  return times;
}

Abridgement read_abridgement(const Spec& spec) {
  if (!spec.is_set("run.abridged")) return {};
  const auto count = [&](const std::string& key) { return read_count(spec, key); };
  Abridgement abridged{.only_step = spec.optional("run.abridged.only_step", count),
                       .length = read_optional_count(spec, "run.abridged.length"),
                       .replicas = spec.optional("run.abridged.replicas", count)};
  for (std::size_t index = 0; index < spec.length("run.abridged.known"); ++index) {
    const std::string table = "run.abridged.known." + std::to_string(index);
    abridged.known[count(table + ".step")] = {
        {spec.time(table + ".time", kMaxTime),
         read_times<Moment().spent.size()>(spec, table + ".split")},
        read_times<kHostResources>(spec, table + ".busy")};
  }
  return abridged;
}

RunConfig read_run(const Spec& spec) {
  RunConfig run{.output_path = read_optional_text(spec, "run.output"),
                .traced_ranks = read_count(spec, "run.traced_ranks"),
                .auto_may_seal = spec.flag("run.auto_may_seal"),
                .wired_for_one_root = spec.flag("run.wired_for_one_root"),
                .abridged = read_abridgement(spec)};
  if (!spec.is_set("run.host_algorithms")) return run;
  run.host_algorithms.emplace();
  for (std::size_t step = 0; step < spec.length("run.host_algorithms"); ++step) {
    run.host_algorithms->push_back(static_cast<Algorithm>(
        spec.choice("run.host_algorithms." + std::to_string(step), kAlgorithmNames)));
  }
  return run;
}

}  // namespace

Config::Config(const Spec& spec)
    : seed(spec.count("seed")),
      network(read_network(spec)),
      switches(read_switches(spec)),
      host(read_host(spec)),
      library(read_library(spec)),
      faults(read_faults(spec)),
      jobs(read_count(spec, "jobs.count", 1)),
      job_placement(static_cast<Spread>(spec.choice("jobs.placement", kSpreadNames))),
      calls(read_calls(spec)),
      run(read_run(spec)) {
  if (std::uint64_t{network.hosts} * host.ranks > kMaxRunRanks) {
    refuse("host.ranks: a run holds at most " + std::to_string(kMaxRunRanks) + " ranks in all");
  }
  if (network.hosts % jobs != 0) {
    refuse("jobs.count: " + std::to_string(jobs) + " jobs cannot share " +
           std::to_string(network.hosts) + " hosts equally");
  }
  if (network.rails && network.shape != Shape::fat_tree) {
    refuse("network.rails: rails are the leaves of a fat tree; set network.topology to fat-tree");
  }
}

}  // namespace hear::sim
