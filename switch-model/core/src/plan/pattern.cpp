#include "hear/sim/plan/pattern.hpp"

namespace hear::sim {

std::uint32_t Pattern::steps() const {
  if (step_.action == Action::allreduce) return schedule_.steps();
  return is_shift() ? 1 : members_ - 1;
}

Step Pattern::step(std::uint32_t member, std::uint32_t index) const {
  const auto leg = [](std::optional<std::uint32_t> peer, std::uint64_t block) {
    return peer ? std::optional(Leg{*peer, {block, block + 1}}) : std::nullopt;
  };
  if (is_shift()) {
    Step step;
    if (step_.action == Action::send) step.send = leg(step_.shift.target(member, members_), 0);
    if (!step_.received_apart) step.receive = leg(step_.shift.source(member, members_), 0);
    return step;
  }
  if (step_.action == Action::all_to_all) {
    const std::uint32_t target = (member + index + 1) % members_;
    return {leg(target, target), leg((member + members_ - index - 1) % members_, member)};
  }
  return schedule_.step(member, index + (step_.action == Action::all_gather ? members_ - 1 : 0));
}

}  // namespace hear::sim
