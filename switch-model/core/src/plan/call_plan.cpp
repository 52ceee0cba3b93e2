#include "hear/sim/plan/call_plan.hpp"

namespace hear::sim {

CipherCost Protection::cost_of(std::size_t round) const {
  const auto bytes_of = [&](const Round& each) {
    return static_cast<double>(each.bytes(std::max<std::size_t>(scheme->request().count, 1)));
  };
  double decrypted_bytes = 0;
  Time unsealed = 0;
  for (const Round& each : rounds()) {
    decrypted_bytes += each.sealed ? 0 : bytes_of(each);
    unsealed += each.sealed ? 0 : 1;
  }
  CipherCost share = cost;
  share.encrypt_rate *= static_cast<double>(rounds().size());
  if (unsealed > 0) share.decrypt_rate *= decrypted_bytes / bytes_of(rounds()[round]);
  share.startup_ps /= std::max<Time>(unsealed, 1);
  return share;
}

std::optional<CallPlan::Role> CallPlan::role(std::size_t stage, std::uint32_t member) const {
  const std::vector<PhasePlan>& phases = stages[stage].phases;
  if (places == nullptr) return Role{phases.data(), member};
  const HostPlace place = (*places)[member];
  switch (stages[stage].scope) {
    case Stage::Scope::inside_hosts: return Role{&phases[place.host], place.local};
    case Stage::Scope::inside_root_host:
      if (place.host != (*places)[collective.root].host) return std::nullopt;
      return Role{phases.data(), place.local};
    default:
      if (place.local >= phases.size()) return std::nullopt;
      return Role{&phases[place.local], place.host};
  }
}

}  // namespace hear::sim
