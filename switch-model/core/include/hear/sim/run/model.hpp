// A whole run, checked and ready for an engine. Immutable, so nodes on any thread can read it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "hear/scheme.hpp"
#include "hear/secret.hpp"
#include "hear/sim/plan/fabric.hpp"
#include "hear/sim/check/inputs.hpp"
#include "hear/sim/node/node.hpp"
#include "hear/sim/config/spec.hpp"

namespace hear::sim {

// The `allreduce` keys of a spec, of which those with a step's `prefix` come first.
Request read_request(const Spec& spec, std::uint32_t ranks,
                     const std::string& prefix = "allreduce.");

// What hosts know of an allreduce step, and switches do not.
struct Reduction {
  std::shared_ptr<const Scheme> scheme;  // among the members
  std::shared_ptr<const Scheme> local;   // inside a host; null if each rank is a member
  Request request;                       // among all the ranks of a group
  std::unique_ptr<Inputs> inputs;
  std::string rates_name;  // what follows `host.rates.` in the keys that gave the cost
  CipherCost cost;         // of all rounds together
  std::string note;        // why `auto` took `sealed`, if it had a choice

  // A round's share of `cost`. Each round reads all the values, so they share encryption equally.
  // Those that are not sealed share decryption by their bytes, and the start-up equally.
  CipherCost cost_of(std::size_t round) const;
};

class Model {
 public:
  // Refuses a spec that cannot run, naming the key. `scheme` replaces the one that the spec names.
  explicit Model(const Spec& spec, const std::shared_ptr<const Scheme>& scheme = nullptr);

  const Fabric& fabric() const { return fabric_; }
  const Config& config() const { return fabric_.config; }
  const Topology& topology() const { return fabric_.topology(); }
  const Secret& secret() const { return secret_; }
  const std::string& output_path() const { return output_path_; }
  // Null unless the call is an allreduce.
  const Reduction* reduction(const CallPlan& call) const;
  ErrorBound error_bound(const CallPlan& call) const;

  // The model must outlive its nodes.
  std::unique_ptr<Node> make_node(NodeId id) const;

 private:
  std::map<std::pair<std::uint32_t, std::uint32_t>, Reduction> reductions_;  // by step and members
  Fabric fabric_;
  Secret secret_;
  std::string output_path_;
};

}  // namespace hear::sim
