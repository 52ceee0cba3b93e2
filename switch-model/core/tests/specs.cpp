#include "specs.hpp"

#include <nlohmann/json.hpp>

#include "hear/types.hpp"

namespace hear::sim::testing {
namespace {

using Json = nlohmann::json;

Json base() {
  Json spec = Json::parse(upgrade_first_release(
      "network.topology=fat-tree\nnetwork.hosts=11\nnetwork.radix=4\nnetwork.rate=12.5e9\n"
      "network.latency_ps=" +
      std::to_string(kLinkPs) + "\nswitch.latency_ps=" + std::to_string(kSwitchPs) +
      "\nnetwork.packet_bytes=1024\nnetwork.header_bytes=64\nswitch.memory_bytes=1000000000\n"
      "allreduce.scheme=hfp\nallreduce.dtype=float32\n"));
  Json flat = {{"allreduce.count", 5003}};
  for (const auto& [key, value] : spec.items()) {
    if (!value.is_object()) flat[key] = value;
    for (const auto& [inner, leaf] :
         (value.is_object() ? value : Json::object()).get<std::map<std::string, Json>>()) {
      flat[std::string(key).append(".").append(inner)] = leaf;
    }
  }
  flat["run.wired_for_one_root"] = false;
  return flat;
}

Json with_defaults(const Json& table, const char* defaults) {
  Json whole = Json::parse(defaults);
  whole.update(table);
  return whole;
}

void complete_tables(Json& spec) {
  Json& order = spec["workload.order"];
  const bool has_order = !order.empty();
  for (std::size_t index = 0; index < spec["workload.step"].size(); ++index) {
    Json& step = spec["workload.step"][index];
    step = with_defaults(step, R"({"group": null, "time": null, "size": null, "elements": null,
        "overlap": false, "offset": null, "wrap": false, "root": 0, "source": null, "dtype": null,
        "op": null, "scheme": null, "algorithm": null})");
    step.emplace("name", std::string("s").append(std::to_string(index)));
    if (!has_order) order.push_back(index);
  }
  for (Json& group : spec["workload.group"]) {
    group = with_defaults(group, R"({"size": null, "stride": 1, "ranks": null})");
  }
  const auto complete = [&](const char* key, const char* defaults) {
    if (spec[key].is_object()) spec[key] = with_defaults(spec[key], defaults);
  };
  complete("host.crypto", R"({"rate": "ideal", "latency": 0})");
  complete("host.scale_up", R"({"bandwidth": 1e11, "latency": 100000, "switch_latency": 50000,
      "reduces": false, "efficiency": 1, "memory": 100000000, "alu_rate": "ideal"})");
  complete("workload.transformer", R"({"layers": 4, "hidden": 64, "feed_forward": null,
      "gated": false, "heads": 4, "key_value_heads": null, "vocabulary": 0, "sequence": 32,
      "micro_batch": 1, "micro_batches": 1, "batch": null, "dtype": "float32", "flops": 1e12,
      "tensor_parallel": 1, "pipeline_parallel": 1, "data_parallel": null, "sharded": false,
      "overlap": true})");
}

}  // namespace

Spec spec_of_layers(const std::vector<Values>& layers) {
  static const Json kBase = base();
  Json spec = kBase;
  for (const Values& layer : layers) {
    for (const auto& [key, text] : layer) {
      const Json value = Json::parse(text, nullptr, false);
      spec[key] = value.is_discarded() ? Json(text) : value;
      if (!key.starts_with("host.rates.")) continue;
      const std::string table = key.substr(0, key.rfind('.'));
      spec.emplace(table + ".encrypt", "ideal");
      spec.emplace(table + ".decrypt", "ideal");
      spec.emplace(table + ".startup", 0);
    }
  }
  const Dtype dtype = parse_dtype(spec["allreduce.dtype"].get<std::string>());
  spec["allreduce.size"] = spec["allreduce.count"].get<std::uint64_t>() * info(dtype).bytes;
  spec.erase("allreduce.count");
  complete_tables(spec);
  return Spec(spec.dump());
}

}  // namespace hear::sim::testing
