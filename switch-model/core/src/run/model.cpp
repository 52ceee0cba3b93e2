#include "hear/sim/run/model.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "plan/estimate.hpp"
#include "hear/scheme_table.hpp"
#include "hear/sim/switch/switch_node.hpp"
#include "host/host_node.hpp"
#include "plan/kernel_rates.hpp"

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

// The estimates are a few per cent off, so a near tie goes to `sealed`.
constexpr double kEstimateMargin = 1.03;

// Makes each allreduce step's Reduction.
class Planner {
 public:
  Planner(const Spec& spec, std::shared_ptr<const Scheme> replacement)
      : spec_(spec), replacement_(std::move(replacement)) {}

  Reduction plan(const Fabric& fabric, const CallPlan& call) {
    const WorkStep& step = fabric.step_of(call);
    try {
      Reduction reduction = with_scheme(fabric, call, "");
      // SST scripts of the first release lack this flag, and may lack the links that hosts need.
      if (reduction.request.scheme == "auto" && !replacement_ &&
          spec_.flag("allreduce.auto_may_seal")) {
        fall_back_to_sealed(fabric, call, reduction);
      }
      add_inputs(fabric, call, reduction);
      return reduction;
    } catch (const Error& error) {
      if (error.failure() != Failure::argument) throw;
      step.refuse_because(error.what());
    }
  }

 private:
  // Whether `uses` holds for the request of any allreduce step.
  bool any_step(const Workload& workload, auto uses) const {
    return std::ranges::any_of(workload.steps, [&](const WorkStep& step) {
      return step.action == Action::allreduce &&
             uses(read_request(spec_, workload.grouping(step).size(), step.prefix));
    });
  }

  // The steps of a workload share their parameters, so it is enough that one of them takes each.
  bool others_take_the_rest(const Workload& workload, const Request& request) const {
    return std::ranges::all_of(unused_parameters(request), [&](Parameter parameter) {
      return any_step(workload, [&](const Request& other) {
        return std::ranges::count(unused_parameters(other), parameter) == 0;
      });
    });
  }

  // `other` replaces the scheme that the step names, unless it is empty.
  Reduction with_scheme(const Fabric& fabric, const CallPlan& call,
                        const std::string& other) const {
    const auto ranks = static_cast<std::uint32_t>(call.team->ranks.size());
    Reduction reduction{.request = read_request(spec_, ranks, fabric.step_of(call).prefix)};
    in_allreduce_table([&] {
      Request request = reduction.request;
      request.ranks = call.team->members();
      if (!other.empty()) request.scheme = other;
      if (!other.empty() || others_take_the_rest(fabric.workload, request)) {
        request = without_unused_parameters(request);
      }
      reduction.scheme = replacement_ ? replacement_ : make_scheme(request);
      if (request.ranks == ranks) return;
      reduction.local = make_scheme({"plain", request.dtype, request.op, ranks, request.count});
    });
    reduction.rates_name = kernel_rates_name(spec_, *reduction.scheme);
    reduction.cost = read_cipher_cost(spec_, reduction.rates_name);
    return reduction;
  }

  // Replaces what `auto` stands for with `sealed` where that moves fewer bytes or takes less time.
  // A fault in a result packet needs switches that reduce, however slowly.
  void fall_back_to_sealed(const Fabric& fabric, const CallPlan& call, Reduction& reduction) {
    const Config& config = fabric.config;
    const Scheme& usual = *reduction.scheme;
    if (usual.plan().rounds.back().sealed || call.team->members() == 1 || call.count == 0 ||
        config.trouble.corrupt_packet || config.trouble.replay_packet) {
      return;
    }
    const Algorithm asked = fabric.step_of(call).algorithm;
    Request request = usual.request();
    request.scheme = "auto";
    Reduction sealed = with_scheme(fabric, call, "sealed");
    std::string reason = "would put more bytes on a host's link";
    if (automatic_scheme_by_link_bytes(request, asked == Algorithm::inc) != "sealed") {
      if (!topology_) topology_.emplace(config.network, true);
      const double time = estimate_time(config, *topology_, *call.team, asked, reduction);
      const double baseline = estimate_time(config, *topology_, *call.team, asked, sealed);
      if (time * kEstimateMargin <= baseline) return;
      reason =
          std::isinf(time) ? "needs more than the switches have" : "was not expected to be faster";
    }
    const std::string block = request.exponent_block > 1
                                  ? " with exponent_block " + std::to_string(request.exponent_block)
                                  : "";
    sealed.note = "auto took sealed where " + usual.plan().scheme + block + " " + reason + ".";
    reduction = std::move(sealed);
  }

  void add_inputs(const Fabric& fabric, const CallPlan& call, Reduction& reduction) const {
    const double decades = spec_.real("allreduce.decades", 0);
    if (decades > 0 && !any_step(fabric.workload, spreads_magnitudes)) {
      refuse("allreduce.decades: it is for floats that are not multiplied; leave it out");
    }
    if (spec_.has("allreduce.input") && fabric.workload.is_single_call) {
      reduction.inputs = file_inputs(reduction.request, spec_.text("allreduce.input"));
      return;
    }
    // Groups of one step may lie differently on the hosts, so this allows for the worst.
    const std::uint32_t local_ranks =
        std::min(fabric.config.host.ranks, reduction.request.ranks - call.team->members() + 1);
    reduction.inputs =
        generated_inputs(reduction.request, {.admitted = reduction.scheme->plan().input_range,
                                             .local_ranks = local_ranks,
                                             .decades = decades,
                                             .seed = fabric.config.seed + mix(call.step)});
  }

  const Spec& spec_;
  std::shared_ptr<const Scheme> replacement_;
  std::optional<Topology> topology_;  // with all paths, for estimates
};

}  // namespace

CipherCost Reduction::cost_of(std::size_t round) const {
  const auto& rounds = scheme->plan().rounds;
  const auto bytes_of = [&](const Round& each) {
    return static_cast<double>(each.bytes(std::max<std::size_t>(request.count, 1)));
  };
  double decrypted_bytes = 0;
  Time unsealed = 0;
  for (const Round& each : rounds) {
    decrypted_bytes += each.sealed ? 0 : bytes_of(each);
    unsealed += each.sealed ? 0 : 1;
  }
  return {cost.encrypt_rate * static_cast<double>(rounds.size()),
          cost.decrypt_rate * decrypted_bytes / bytes_of(rounds[round]),
          cost.startup_ps / std::max<Time>(unsealed, 1)};
}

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
  if (spec.has("allreduce.scale_block")) {
    request.scale_block = spec.integer("allreduce.scale_block");
  }
  request.verify = spec.flag("allreduce.verify");
  return request;
}

Model::Model(const Spec& spec, const std::shared_ptr<const Scheme>& scheme)
    : fabric_(spec,
              [this, planner = std::make_shared<Planner>(spec, scheme)](const Fabric& fabric,
                                                                        const CallPlan& call) {
                Reduction& reduction = reductions_[{call.step, call.team->members()}];
                if (!reduction.scheme) reduction = planner->plan(fabric, call);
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
