// SST scripts that the first release exported hold their run as `key=value` lines, under other
// names than the scenario's. Keys that such a script lacks take the values that it then ran with.
#include <nlohmann/json.hpp>
#include <sstream>

#include "hear/plane.hpp"
#include "hear/sim/config/spec.hpp"

namespace hear::sim {
namespace {

using Json = nlohmann::json;

enum class Type { number, flag, text, rate };

struct Renaming {
  const char* old_key;
  Type type;
  Json fallback;
  const char* new_key = nullptr;  // null if it kept its name
};

std::vector<Renaming> renamings() {
  using enum Type;
  const Json unset;
  return {{"seed", number, 1},
          {"network.topology", text, "star"},
          {"network.hosts", number, unset},
          {"network.radix", number, 64},
          {"network.levels", number, 0},
          {"network.oversubscription", number, 1},
          {"network.dragonfly.hosts_per_switch", number, 0},
          {"network.dragonfly.switches_per_group", number, 0},
          {"network.dragonfly.global_links", number, 0},
          {"network.rate", number, unset, "network.bandwidth"},
          {"network.latency_ps", number, 0, "network.latency"},
          {"network.tier2.rate", number, unset, "network.tier2.bandwidth"},
          {"network.tier2.latency_ps", number, unset, "network.tier2.latency"},
          {"network.tier3.rate", number, unset, "network.tier3.bandwidth"},
          {"network.tier3.latency_ps", number, unset, "network.tier3.latency"},
          {"network.packet_bytes", number, unset, "network.packet"},
          {"network.header_bytes", number, 0, "network.header"},
          {"network.segment_bytes", number, 0, "network.segment"},
          {"network.segment_parts", number, 64},
          {"switch.latency_ps", number, 0, "switch.latency"},
          {"switch.memory_bytes", number, unset, "switch.memory"},
          {"switch.slots", number, 0},
          {"switch.fallback", flag, false},
          {"switch.order", text, "port"},
          {"host.ranks", number, 1},
          {"host.placement", text, "block"},
          {"host.overhead_ps", number, 0, "host.overhead"},
          {"host.message_overhead_ps", number, 0, "host.message_overhead"},
          {"host.gap_ps", number, 0, "host.gap"},
          {"host.local_latency_ps", number, 0, "host.local_latency"},
          {"host.copy_rate", rate, "ideal", "host.local_bandwidth"},
          {"host.memory_rate", rate, "ideal", "host.memory_bandwidth"},
          {"host.reduce_rate", rate, "ideal", "host.reduce"},
          {"host.cores", number, 1},
          {"host.window_bytes", number, 0, "host.window"},
          {"allreduce.algorithm", text, "inc"},
          {"allreduce.host_algorithm", text, "auto"},
          {"allreduce.short_bytes", number, 8192, "allreduce.short"},
          {"allreduce.partners", text, "nearest"},
          {"allreduce.local", flag, false},
          {"allreduce.scheme", text, unset},
          {"allreduce.dtype", text, unset},
          {"allreduce.op", text, "sum"},
          {"allreduce.gamma", number, 0},
          {"allreduce.delta", number, unset},
          {"allreduce.min_magnitude", number, unset},
          {"allreduce.max_magnitude", number, unset},
          {"allreduce.noise", text, unset},
          {"allreduce.scale_bits", number, unset},
          {"allreduce.exponent_block", number, 1},
          {"allreduce.scale_block", number, unset},
          {"allreduce.verify", flag, false},
          {"allreduce.decades", number, 0},
          {"allreduce.input", text, unset},
          {"allreduce.payload", text, "full"},
          {"allreduce.samples", number, 4},
          {"workload.seal", flag, false},
          {"jobs.count", number, 1},
          {"jobs.placement", text, "block"},
          {"background.load", number, 0},
          {"background.burst_bytes", number, 16384, "background.burst"},
          {"fault.corrupt_packet", number, unset},
          {"fault.replay_packet", number, unset},
          {"fault.loss", number, 0},
          {"fault.timeout_ps", number, 0, "fault.timeout"},
          {"fault.stragglers", number, 0},
          {"fault.straggler_delay_ps", number, 0, "fault.straggler_delay"},
          {"fault.straggler_slowdown", number, 1},
          {"allreduce.auto_may_seal", flag, false, "run.auto_may_seal"},
          {"allreduce.output", text, unset, "run.output"},
          {"timeline.ranks", number, 0, "run.traced_ranks"}};
}

Json parse_number(const std::string& key, const std::string& word) {
  Json number = Json::parse(word, nullptr, false);
  if (!number.is_number()) refuse(key + ": \"" + word + "\" is not a number");
  return number;
}

Json parse_numbers(const std::string& key, const std::string& text) {
  Json list = Json::array();
  std::istringstream words(text);
  for (std::string word; words >> word;) list.push_back(parse_number(key, word));
  return list;
}

class Lines {
 public:
  explicit Lines(std::string_view text) {
    std::istringstream lines{std::string(text)};
    for (std::string line; std::getline(lines, line);) {
      if (line.empty()) continue;
      const std::size_t equals = line.find('=');
      if (equals == std::string::npos) refuse("spec: \"" + line + "\" is not key=value");
      values[line.substr(0, equals)] = line.substr(equals + 1);
    }
  }

  // A rate of 0 was ideal, and a negative one that of an absent ALU.
  Json get(const std::string& key, Type type, const Json& fallback = {}) const {
    const auto found = values.find(key);
    if (found == values.end()) return fallback;
    if (type == Type::text) return found->second;
    Json number = parse_number(key, found->second);
    if (type == Type::flag) return number != 0;
    if (type == Type::rate && number <= 0) return number == 0 ? Json("ideal") : Json(0);
    return number;
  }

  std::map<std::string, std::string> values;
};

void upgrade_alus(const Lines& lines, Json& spec) {
  for (const std::string_view op : kLaneOpNames) {
    const std::string alu = "switch.alu." + std::string(op);
    const Json lanes_per_s = lines.get(alu + ".lanes_per_s", Type::number, 0);
    spec[alu] = {{"rate", lines.get(alu + ".rate", Type::rate, "ideal")},
                 {"lanes", lanes_per_s > 0 ? 1 : 0},
                 {"clock", lanes_per_s},
                 {"lane_bits", lines.get(alu + ".lane_bits", Type::number)},
                 {"latency", lines.get(alu + ".latency_ps", Type::number, 0)}};
  }
}

void upgrade_host_rates(const Lines& lines, Json& spec) {
  for (const auto& [key, value] : lines.values) {
    if (!key.starts_with("host.rates.")) continue;
    const std::string table = key.substr(0, key.rfind('.'));
    spec[table] = {{"encrypt", lines.get(table + ".encrypt", Type::rate, "ideal")},
                   {"decrypt", lines.get(table + ".decrypt", Type::rate, "ideal")},
                   {"startup", lines.get(table + ".startup_ps", Type::number, 0)}};
  }
}

Json upgraded_edges(const Lines& lines) {
  Json text = lines.get("network.edges", Type::text);
  if (text.is_null()) return text;
  Json edges = Json::array();
  for (const Json& number : parse_numbers("network.edges", text)) {
    if (edges.empty() || edges.back().size() == 4) edges.push_back(Json::array());
    edges.back().push_back(number);
  }
  return edges;
}

Json upgraded_groups(const Lines& lines) {
  Json groups = Json::array();
  for (const auto& [key, value] : lines.values) {
    if (!key.starts_with("groups.")) continue;
    Json lists = Json::array();
    std::istringstream texts(value);
    for (std::string list; std::getline(texts, list, ';');) {
      lists.push_back(parse_numbers(key, list));
    }
    groups.push_back(
        {{"name", key.substr(key.find('.') + 1)}, {"size", {}}, {"stride", 1}, {"ranks", lists}});
  }
  return groups;
}

Json upgraded_step(const Lines& lines, const std::string& prefix) {
  const auto get = [&](const char* key, Type type, const Json& fallback = {}) {
    return lines.get(prefix + key, type, fallback);
  };
  const bool counts_elements = get("kind", Type::text) == "allreduce";
  const Json count = get("count", Type::number, 0);
  const Json source = get("source", Type::number);
  return {{"name", get("name", Type::text, "")},
          {"kind", get("kind", Type::text)},
          {"group", get("groups", Type::text)},
          {"time", get("time_ps", Type::number)},
          {"size", counts_elements ? Json() : count},
          {"elements", counts_elements ? count : Json()},
          {"overlap", get("overlap", Type::flag, false)},
          {"offset", get("offset", Type::number)},
          {"wrap", get("wrap", Type::flag, false)},
          {"root", 0},
          {"source", lines.get("step." + source.dump() + ".name", Type::text)},
          {"dtype", get("dtype", Type::text)},
          {"op", get("op", Type::text)},
          {"scheme", get("scheme", Type::text)},
          {"algorithm", get("algorithm", Type::text)}};
}

void upgrade_workload(const Lines& lines, Json& spec) {
  Json steps = Json::array();
  for (std::string prefix; prefix = "step." + std::to_string(steps.size()) + ".",
                           lines.values.contains(prefix + "kind");) {
    steps.push_back(upgraded_step(lines, prefix));
  }
  spec["workload"] = {
      {"step", steps},
      {"group", upgraded_groups(lines)},
      {"order", parse_numbers("workload.program", lines.get("workload.program", Type::text, ""))},
      {"algorithm", {}},
      {"transformer", {}},
      {"trace", {}}};
}

}  // namespace

std::string upgrade_first_release(std::string_view text) {
  const Lines lines(text);
  Json spec = {{"network.edges", upgraded_edges(lines)},
               {"network.rails", false},
               {"network.leaf_hosts", 0},
               {"network.congestion", 0},
               {"switch.longest", {}},
               {"switch.streaming", {{"shortest", {}}, {"efficiency", 1}, {"setup", 0}}},
               {"host.cache", {}},
               {"host.uncached_bandwidth", "ideal"},
               {"library",
                {{"inline", 0},
                 {"buffer_overhead", 0},
                 {"eager", {}},
                 {"eager_bandwidth", "ideal"},
                 {"rendezvous", 0},
                 {"overlap", true},
                 {"channels", false},
                 {"tree_efficiency", 1},
                 {"block", {}},
                 {"block_overhead", 0}}},
               {"host.nics", 1},
               {"workload.repeat", 1},
               {"host.scale_up", {}},
               {"host.crypto", {}},
               {"allreduce.hierarchy", "auto"},
               {"run.wired_for_one_root", true},
               {"run.host_algorithms", {}},
               {"run.abridged", {}}};
  for (const Renaming& key : renamings()) {
    spec[key.new_key != nullptr ? key.new_key : key.old_key] =
        lines.get(key.old_key, key.type, key.fallback);
  }
  const Json count = lines.get("allreduce.count", Type::number, 0);
  const std::string dtype = lines.get("allreduce.dtype", Type::text, "");
  spec["allreduce.size"] = count.get<std::uint64_t>() * info(parse_dtype(dtype)).bytes;
  upgrade_alus(lines, spec);
  upgrade_host_rates(lines, spec);
  upgrade_workload(lines, spec);
  return spec.dump();
}

}  // namespace hear::sim
