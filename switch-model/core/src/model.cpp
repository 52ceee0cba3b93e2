#include "hear/sim/model.hpp"

#include <utility>

#include "hear/sim/switch_node.hpp"
#include "host_node.hpp"

namespace hear::sim {
namespace {

// The host library names its parameters without the scenario's table.
template <typename Make>
auto in_allreduce_table(const Make& make) {
  try {
    return make();
  } catch (const Error& error) {
    const std::string message = error.what();
    if (error.failure() != Failure::argument || message.starts_with("HEAR_")) throw;
    refuse("allreduce." + (message.starts_with("count") ? "size" + message.substr(5) : message));
  }
}

std::shared_ptr<const Scheme> scheme_of(const Spec& spec) {
  return in_allreduce_table([request = read_request(spec)] { return make_scheme(request); });
}

}  // namespace

Request read_request(const Spec& spec) {
  const Config config(spec);
  const auto bit_count = [&](const char* key) {
    return static_cast<int>(spec.integer(key, 0, 0, INT32_MAX));
  };
  const std::string dtype = spec.text("allreduce.dtype");
  Request request{.scheme = spec.text("allreduce.scheme"),
                  .dtype = in_allreduce_table([&] { return parse_dtype(dtype); }),
                  .op = static_cast<Op>(spec.choice("allreduce.op", kOpNames)),
                  .ranks = config.network.hosts,
                  .count = config.count,
                  .gamma = bit_count("allreduce.gamma")};
  if (spec.has("allreduce.delta")) request.delta = bit_count("allreduce.delta");
  request.range = {spec.real("allreduce.min_magnitude", request.range.min_magnitude),
                   spec.real("allreduce.max_magnitude", request.range.max_magnitude)};
  if (spec.has("allreduce.noise")) {
    request.noise = static_cast<Noise>(spec.choice("allreduce.noise", kNoiseNames));
  }
  if (spec.has("allreduce.scale_bits")) {
    request.scale_bits = static_cast<int>(std::clamp(spec.real("allreduce.scale_bits"), -1e9, 1e9));
  }
  request.exponent_block = spec.integer("allreduce.exponent_block", 1);
  request.verify = spec.integer("allreduce.verify", 0, 0, 1) != 0;
  return request;
}

Model::Model(const Spec& spec, std::shared_ptr<const Scheme> scheme)
    : scheme_(scheme ? std::move(scheme) : scheme_of(spec)),
      fabric_(Config(spec), scheme_->plan().rounds),
      secret_(Secret::from_seed(config().seed)),
      inputs_(spec.has("allreduce.input") ? file_inputs(request(), spec.text("allreduce.input"))
                                          : generated_inputs(*scheme_, config().seed)),
      output_path_(spec.text("allreduce.output", "")) {}

ErrorBound Model::error_bound() const {
  const auto& hosts = fabric_.rounds.back().hosts;
  if (hosts) return scheme_->error_bound(hosts->schedule().depth());
  std::size_t depth = 0;
  for (const std::uint32_t children : topology().fan_in()) depth += children - 1;
  return scheme_->error_bound(depth);
}

std::unique_ptr<Node> Model::make_node(NodeId id) const {
  return id < topology().hosts() ? make_host(*this, id) : make_switch(fabric_, id);
}

}  // namespace hear::sim
