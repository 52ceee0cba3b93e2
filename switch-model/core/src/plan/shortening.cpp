#include "plan/shortening.hpp"

#include <ranges>

namespace hear::sim {
namespace {

// The two short runs together have three times the least length, so shortening pays only for a call
// of at least this many times that length.
constexpr std::uint64_t kLeastGain = 4;

std::uint32_t lap_steps(const RoundPlan& plan) {
  return plan.hosts ? plan.hosts->pattern().lap_steps() : 0;
}

// The time of a short message is mostly latency, which depends on how many switches lie between
// two neighbours. So the run must be long enough for a block to pass from one leaf to the next.
std::uint64_t least_lap_steps(const NetworkConfig& network, const RoundPlan& ring) {
  const std::uint64_t block = ring.hosts->elements(0).size() / ring.collective.members;
  const std::uint64_t packets = ring.round->bytes(block) / network.packet_bytes;
  return packets >= 64 ? 4 : packets >= 16 ? 16 : 64;
}

// The least length in elements: several times what a member has under way. It is 0 if the round
// takes the vector as a whole.
std::uint64_t least_elements(const RoundPlan& plan) {
  if (plan.tree != nullptr) return 8 * plan.tree->window * plan.tree->layout.unit_elements();
  if (plan.hosts->ranges() == 1) return 0;
  return std::uint64_t{4} * plan.hosts->ranges_at_once() * plan.hosts->elements(0).size();
}

}  // namespace

std::optional<Shortening> shortening_of(const NetworkConfig& network, const PhasePlan& phase) {
  Shortening shortening{phase.collective.count, least_elements(phase.rounds.back())};
  const auto ring = std::ranges::max_element(phase.rounds, {}, lap_steps);
  if (lap_steps(*ring) > 0) {
    shortening = {lap_steps(*ring), least_lap_steps(network, *ring)};
  } else if (const RoundPlan& first = phase.rounds[0]; first.hosts && shortening.least > 0) {
    shortening.least = round_up(least_elements(first), shortening.least);
  }
  if (shortening.least == 0 || shortening.full < kLeastGain * shortening.least) return std::nullopt;
  return shortening;
}

std::uint64_t shorten(PhasePlan& phase, std::uint64_t length) {
  if (std::ranges::any_of(phase.rounds, lap_steps)) {
    for (RoundPlan& plan : phase.rounds) {
      if (lap_steps(plan) > 0) plan.hosts->shorten_laps(static_cast<std::uint32_t>(length));
    }
    return 0;
  }
  std::uint64_t end = length;
  for (RoundPlan& plan : std::views::reverse(phase.rounds)) {
    if (plan.tree != nullptr) {
      plan.tree->packets = plan.tree->layout.packets_of(end - 1).end;
      end = plan.tree->layout.place(plan.tree->packets - 1).elements.end;
    } else {
      plan.hosts->stop_at(end);
      end = plan.hosts->elements(plan.hosts->ranges() - 1).end;
    }
  }
  return length;
}

}  // namespace hear::sim
