#include "run_of_parameters.hpp"

#include <functional>
#include <map>
#include <mutex>

#include "parameters.hpp"

namespace hear::sim::sst {
namespace {

// These describe one component, and all others the run.
constexpr SST::ElementInfoParam kNode{
    "node", "(integer) This node's number: the hosts come first, and then the switches", nullptr};
constexpr SST::ElementInfoParam kRecords{
    "records",
    "(text) Write each node's result to this path plus the MPI rank, and end with the parent "
    "process. Unset, results go to standard output.",
    ""};
constexpr SST::ElementInfoParam kInRouter{
    "in_router",
    "(flag) Each networkIF is connected to a router with hearsst.reduction_ports, whose input "
    "latency stands for switch.latency",
    "false"};
constexpr SST::ElementInfoParam kInterface{
    "interface",
    "(text) In place of networkIF: a SimpleNetwork, such as merlin.linkcontrol, to load on each "
    "port of the network. It gets the parameters that begin with \"interface.\".",
    ""};

constexpr SST::ElementInfoParam kSpec{
    "spec", "(text) The whole run in one string, as scripts from earlier versions give it", ""};

// SST keeps the name of a shared set of parameters among its keys.
bool describes_run(const std::string& name) {
  return name != kNode.name && name != kRecords.name && name != kInRouter.name &&
         name != kInterface.name && !name.starts_with("interface.") && name != "<set_name>";
}

std::string spec_of(const ParameterValues& values) {
  const auto spec = values.find(kSpec.name);
  if (spec == values.end()) return spec_of_parameters(values);
  for (const auto& [name, value] : values) {
    if (name != kSpec.name) refuse(name + ": spec already holds the whole run; remove one of them");
  }
  return spec->second;
}

}  // namespace

Run::Run(const std::string& spec)
    : model(Spec(spec)), name(std::to_string(std::hash<std::string>()(spec))) {}

const Run& run_of(const SST::Params& params) {
  ParameterValues values;
  for (const std::string& name : params.getKeys()) {
    if (!describes_run(name)) continue;
    values.emplace_hint(values.end(), name, params.find<std::string>(name));
  }
  static std::mutex mutex;
  static auto& runs = *new std::map<ParameterValues, Run>;
  const std::lock_guard lock(mutex);
  if (const auto found = runs.find(values); found != runs.end()) return found->second;
  return runs.try_emplace(values, spec_of(values)).first->second;
}

std::vector<SST::ElementInfoParam> documented_parameters(bool of_switch) {
  std::vector<SST::ElementInfoParam> documented{kNode, kInterface};
  if (of_switch) documented.push_back(kInRouter);
  for (const Parameter& parameter : run_parameters()) {
    documented.push_back({parameter.name, parameter.description, parameter.default_value});
  }
  documented.insert(documented.end(), {kRecords, kSpec});
  return documented;
}

}  // namespace hear::sim::sst
