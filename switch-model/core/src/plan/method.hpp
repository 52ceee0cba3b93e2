// Choosing the scheme of a phase, and the algorithm of each of its rounds.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "hear/sim/plan/call_plan.hpp"
#include "hear/sim/topology/placement.hpp"

namespace hear::sim {

// The estimates are a few per cent off, so a near tie goes to the usual choice.
inline constexpr double kEstimateMargin = 1.03;

// A phase that is yet to be planned.
struct PhaseSetting {
  std::uint32_t step;
  const Group& group;
  Collective collective;
  bool is_main;  // false for a phase inside the hosts, before or after the main one
};

// A phase's scheme, and the algorithm of each of its rounds.
struct Method {
  Protection protection;
  std::vector<Algorithm> algorithms;  // by round
  std::vector<std::string> notes;
};

CipherCost cipher_cost(const HostConfig& host, const std::string& rates_name, const Group& group);

// The collective that a round performs.
Collective collective_of_round(Collective phase, std::size_t round, const Protection& protection);

class MethodChooser {
 public:
  // `full_topology` returns the topology with all its paths, and is called only where there is a
  // choice to make. `replacement`, if given, replaces the schemes that steps name.
  MethodChooser(const Config& config, const Workload& workload, const Placement& placement,
                std::function<const Topology&()> full_topology,
                std::shared_ptr<const Scheme> replacement)
      : config_(config),
        workload_(workload),
        placement_(placement),
        full_topology_(std::move(full_topology)),
        replacement_(std::move(replacement)) {}

  // Refuses a phase that the scheme or the switches cannot serve.
  Method choose(const PhaseSetting& phase) const;
  // The same method for a vector that has been padded.
  Method padded(Method method, std::uint64_t count) const;
  // Picoseconds on an idle network, with the rounds one after another.
  double estimate(const PhaseSetting& phase, const Method& method) const;
  double estimate(const PhaseSetting& phase, const Protection& protection, std::size_t round,
                  Algorithm algorithm) const;
  // The host algorithm for a round that `obstacle` keeps out of the switches. Refuses the round
  // unless `switch.fallback` is set.
  Algorithm fall_back(const PhaseSetting& phase, const Protection& protection, std::size_t round,
                      const Error& obstacle, std::vector<std::string>& notes) const;

  bool trusts_host(const WorkStep& step) const;
  // The step's own scheme, with the scenario's parameters.
  Request request_of(const WorkStep& step, std::uint32_t ranks, std::uint64_t count) const;

 private:
  const WorkStep& step_of(const PhaseSetting& phase) const { return workload_.steps[phase.step]; }
  bool others_take_the_rest(const Request& request) const;
  Protection protect(const PhaseSetting& phase, const Request& request) const;
  Protection with_bare_scheme(const PhaseSetting& phase, const std::string& scheme) const;
  Method with_algorithms(const PhaseSetting& phase, Protection protection) const;
  Method seal_where_faster(const PhaseSetting& phase, Protection usual) const;
  Algorithm algorithm_for(const PhaseSetting& phase, const Protection& protection,
                          std::size_t round, std::vector<std::string>& notes) const;
  Algorithm on_hosts(const PhaseSetting& phase, const Protection& protection,
                     std::size_t round) const;
  // The first of the algorithms, unless another is faster by the margin.
  Algorithm fastest_of(const std::vector<Algorithm>& algorithms, const PhaseSetting& phase,
                       const Protection& protection, std::size_t round,
                       double margin = kEstimateMargin) const;

  const Config& config_;
  const Workload& workload_;
  const Placement& placement_;
  std::function<const Topology&()> full_topology_;
  std::shared_ptr<const Scheme> replacement_;
};

}  // namespace hear::sim
