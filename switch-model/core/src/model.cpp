#include "hear/sim/model.hpp"

#include <utility>

#include "hear/sim/switch_node.hpp"
#include "host_node.hpp"
#include "kernel_rates.hpp"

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

Reduction make_reduction(const Spec& spec, const Workload& workload, std::uint32_t index,
                         std::uint32_t members, const std::shared_ptr<const Scheme>& replacement) {
  const WorkStep& step = workload.steps[index];
  Reduction reduction;
  const auto scheme_for = [&](std::uint32_t ranks, const std::string& name) {
    Request request = reduction.request;
    request.ranks = ranks;
    request.verify &= name == request.scheme;
    request.scheme = name;
    return in_allreduce_table([&] { return make_scheme(request); });
  };
  try {
    reduction.request = read_request(spec, workload.grouping(step).size(), step.prefix);
    reduction.scheme = replacement ? replacement : scheme_for(members, reduction.request.scheme);
    if (members < reduction.request.ranks)
      reduction.local = scheme_for(reduction.request.ranks, "plain");
  } catch (const Error& error) {
    if (error.failure() != Failure::argument) throw;
    step.refuse_because(error.what());
  }
  const Plan& plan = reduction.scheme->plan();
  reduction.rates_name = kernel_rates_name(spec, *reduction.scheme);
  reduction.cost = read_cipher_cost(spec, reduction.rates_name);
  reduction.inputs = spec.has("allreduce.input") && workload.is_single_call
                         ? file_inputs(reduction.request, spec.text("allreduce.input"))
                         : generated_inputs(reduction.request, plan.input_range,
                                            spec.integer("seed", 1, 0, UINT64_MAX) + mix(index));
  return reduction;
}

}  // namespace

Request read_request(const Spec& spec, std::uint32_t ranks, const std::string& prefix) {
  const auto key = [&](const char* name) {
    return spec.has(prefix + name) ? prefix + name : std::string("allreduce.") + name;
  };
  const auto bit_count = [&](const char* name) {
    return static_cast<int>(spec.integer(name, 0, 0, INT32_MAX));
  };
  const std::string dtype = spec.text(key("dtype"));
  Request request{.scheme = spec.text(key("scheme")),
                  .dtype = in_allreduce_table([&] { return parse_dtype(dtype); }),
                  .op = static_cast<Op>(spec.choice(key("op"), kOpNames)),
                  .ranks = ranks,
                  .count = spec.integer(prefix + "count"),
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
  request.verify = spec.flag("allreduce.verify");
  return request;
}

Model::Model(const Spec& spec, const std::shared_ptr<const Scheme>& scheme)
    : fabric_(spec,
              [&](const Workload& workload, std::uint32_t step, std::uint32_t members) {
                Reduction& reduction = reductions_[{step, members}];
                if (!reduction.scheme)
                  reduction = make_reduction(spec, workload, step, members, scheme);
                return reduction.scheme->plan().rounds;
              }),
      secret_(Secret::from_seed(config().seed)),
      output_path_(spec.text("allreduce.output", "")) {}

const Reduction* Model::reduction(const CallPlan& call) const {
  const auto found = reductions_.find({call.step, call.team->members()});
  return found == reductions_.end() ? nullptr : &found->second;
}

ErrorBound Model::error_bound(const CallPlan& call) const {
  const Reduction& chosen = *reduction(call);
  std::size_t depth = 0;
  if (const auto& hosts = call.rounds.back().hosts) {
    depth = hosts->pattern().schedule().depth();
  } else {
    for (const TreeLevel& level : call.team->tree->levels) depth += level.children - 1;
  }
  ErrorBound bound = chosen.scheme->error_bound(depth);
  if (!chosen.local) return bound;
  const ErrorBound local = chosen.local->error_bound(config().host.ranks - 1);
  bound.relative += local.relative * (1 + bound.relative);
  bound.absolute += local.absolute;
  bound.partial_results_bounded = true;
  return bound;
}

std::unique_ptr<Node> Model::make_node(NodeId id) const {
  return id < topology().hosts() ? make_host(*this, id) : make_switch(fabric_, id);
}

}  // namespace hear::sim
