// A whole run, checked and ready for an engine. Immutable, so nodes on any thread can read it.
#pragma once

#include <memory>
#include <string>

#include "hear/scheme.hpp"
#include "hear/secret.hpp"
#include "hear/sim/fabric.hpp"
#include "hear/sim/inputs.hpp"
#include "hear/sim/node.hpp"
#include "hear/sim/spec.hpp"

namespace hear::sim {

// The `allreduce` keys of a spec.
Request read_request(const Spec& spec);

class Model {
 public:
  // Refuses a spec that cannot run, naming the key. `scheme` replaces the one that the spec names.
  explicit Model(const Spec& spec, std::shared_ptr<const Scheme> scheme = nullptr);

  const Fabric& fabric() const { return fabric_; }
  const Config& config() const { return fabric_.config; }
  const Topology& topology() const { return fabric_.topology; }
  const Scheme& scheme() const { return *scheme_; }
  const Request& request() const { return scheme_->request(); }
  const Secret& secret() const { return secret_; }
  const Inputs& inputs() const { return *inputs_; }
  const std::string& output_path() const { return output_path_; }
  ErrorBound error_bound() const;

  // The model must outlive its nodes.
  std::unique_ptr<Node> make_node(NodeId id) const;

 private:
  std::shared_ptr<const Scheme> scheme_;
  Fabric fabric_;
  Secret secret_;
  std::unique_ptr<Inputs> inputs_;
  std::string output_path_;
};

}  // namespace hear::sim
