#include "hear/sim/run/description.hpp"

#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

namespace hear::sim {
namespace {

using Json = nlohmann::ordered_json;

Json describe_round(const RoundPlan& plan, const Config& config) {
  const std::size_t bytes = plan.round->bytes(plan.collective.count);
  Json planes = Json::array();
  for (const Plane& plane : plan.round->planes) {
    planes.push_back({{"op", name(plane.lane_op)}, {"lane_bits", plane.lane_bits}});
  }
  return {{"algorithm", kAlgorithmNames[static_cast<std::size_t>(plan.algorithm)]},
          {"sealed", plan.round->sealed},
          {"packets", plan.tree != nullptr ? plan.tree->layout.packets()
                                           : ceil_div(bytes, config.network.packet_bytes)},
          {"bytes_per_rank", bytes},
          {"planes", planes}};
}

Json describe_call(const CallPlan& call, const Config& config) {
  const PhasePlan& phase = call.main_phase();
  const Protection& protection = *phase.protection;
  const Plan& plan = protection.scheme->plan();
  const TreePlan* tree = phase.rounds.back().tree;
  Json rounds = Json::array();
  std::size_t height = 0;
  for (const RoundPlan& round : phase.rounds) {
    rounds.push_back(describe_round(round, config));
    if (round.tree != nullptr) height = round.tree->tree->levels.size();
  }
  std::vector<std::string> notes = call.notes;
  notes.insert(notes.end(), plan.notes.begin(), plan.notes.end());
  const bool is_on_cores = protection.cost.place == CipherCost::Place::cores;
  return {{"step", call.step},
          {"reduces", reduces(call.collective.action)},
          {"scheme", plan.scheme},
          {"rates", is_on_cores ? protection.rates_name : ""},
          {"leak", plan.leak},
          {"stays_in_trusted_host", protection.trusts_host && phase.group->within_one_host},
          {"notes", notes},
          {"group_ranks", call.collective.members},
          {"hierarchical", call.places != nullptr},
          {"slices", call.slicing.slices},
          {"height", height},
          {"window_packets", tree != nullptr ? tree->window : 0},
          {"slots", tree != nullptr ? tree->slots : 0},
          {"rounds", rounds},
          {"shortening",
           call.shortening ? Json{call.shortening->least, call.shortening->full} : Json()}};
}

}  // namespace

std::string describe_calls(const Model& model) {
  Json calls = Json::array();
  std::set<std::tuple<std::uint32_t, const Protection*, std::vector<std::string>>> seen;
  for (const CallPlan* call : model.planner().declared()) {
    if (seen.emplace(call->step, call->main_phase().protection, call->notes).second) {
      calls.push_back(describe_call(*call, model.config()));
    }
  }
  return calls.dump();
}

}  // namespace hear::sim
