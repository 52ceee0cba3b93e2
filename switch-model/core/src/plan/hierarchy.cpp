#include "plan/hierarchy.hpp"

#include <map>

namespace hear::sim {

CommunicatorGroups::CommunicatorGroups(const Config& config, const Placement& placement,
                                       const std::vector<std::uint32_t>& ranks)
    : whole_{ranks} {
  const auto host_of = [&](std::uint32_t rank) { return placement.host_of(rank); };
  whole_.within_one_host =
      std::ranges::count(ranks, host_of(ranks[0]), host_of) == std::ssize(ranks);
  if (config.host.ranks == 1 || whole_.within_one_host) return;

  std::map<std::uint32_t, std::size_t> numbers;  // by host
  for (std::uint32_t member = 0; member < ranks.size(); ++member) {
    const std::size_t number =
        numbers.try_emplace(host_of(ranks[member]), by_host_.size()).first->second;
    by_host_.resize(std::max(by_host_.size(), number + 1));
    by_host_[number].push_back(member);
    most_on_a_host_ = std::max<std::uint32_t>(most_on_a_host_, by_host_[number].size());
  }
  if (most_on_a_host_ == 1) return;
  const bool is_even = std::size_t{most_on_a_host_} * hosts() == ranks.size();
  whole_.fills_its_hosts = is_even && most_on_a_host_ == config.host.ranks;
  uses_shares_ =
      is_even && (config.host.is_gpu_server() || config.calls.hierarchy == Hierarchy::always);
  places_.resize(ranks.size());
  for (std::uint32_t host = 0; host < hosts(); ++host) {
    std::vector<std::uint32_t>& members = by_host_[host];
    // Sorting by local rank puts the same share of every host on the same rail.
    std::ranges::sort(members, {},
                      [&](std::uint32_t member) { return placement.local_rank(ranks[member]); });
    for (std::uint32_t local = 0; local < members.size(); ++local)
      places_[members[local]] = {host, local};
  }
}

void CommunicatorGroups::make_groups() {
  if (!across_.empty()) return;
  across_.resize(uses_shares_ ? most_on_a_host_ : 1, {.has_hosts_to_itself = !uses_shares_});
  for (const std::vector<std::uint32_t>& members : by_host_) {
    Group& inside = first_inside_.emplace_back(Group{.within_one_host = true});
    for (std::size_t local = 0; local < members.size(); ++local) {
      inside.ranks.push_back(whole_.ranks[members[local]]);
      if (local < across_.size()) across_[local].ranks.push_back(inside.ranks.back());
    }
  }
  last_inside_ = first_inside_;
}

void CommunicatorGroups::outline_flat(const WorkStep& step, std::uint64_t granule, CallPlan& call) {
  call.slicing = {.blocks = call.collective.blocks(),
                  .block_elements = step.count,
                  .stride = round_up(step.count, granule)};
  Collective collective = call.collective;
  collective.count = call.slicing.slice_elements();
  call.stages = {{Stage::Scope::whole, {{&whole_, collective, 0}}}};
  call.main_stage = 0;
  call.places = nullptr;
}

// A share holds the blocks of the members that take it across the network.
void CommunicatorGroups::slice_for_shares(const WorkStep& step, std::uint32_t slices,
                                          std::uint64_t granule, Slicing& slicing) const {
  const std::uint64_t part = ceil_div(step.count, slices);
  slicing = {.slices = slices, .block_elements = step.count};
  if (!has_blocks(step.action)) {
    slicing.stride = round_up(part, most_on_a_host_);
    return;
  }
  slicing.blocks = whole_.size();
  slicing.stride = round_up(part, granule);
  for (std::uint32_t local = 0; local < most_on_a_host_; ++local) {
    for (const std::vector<std::uint32_t>& members : by_host_)
      slicing.order.push_back(members[local]);
  }
}

void CommunicatorGroups::outline_hierarchy(const WorkStep& step, std::uint32_t slices,
                                           std::uint64_t granule, CallPlan& call) {
  make_groups();
  call.slicing = {.block_elements = step.count, .stride = step.count};
  if (uses_shares_) slice_for_shares(step, slices, granule, call.slicing);
  call.places = &places_;
  call.stages.clear();
  const std::uint64_t count = call.slicing.slice_elements();
  const HostPlace root = places_[step.root];
  const auto add_inside = [&](Action action, std::vector<Group>& groups) {
    Stage& stage = call.stages.emplace_back(Stage{Stage::Scope::inside_hosts});
    for (Group& group : groups) stage.phases.push_back({&group, {action, group.size(), count}, 0});
  };
  const auto add_at_root = [&](Action action, std::vector<Group>& groups) {
    Group& group = groups[root.host];
    call.stages.push_back(
        {Stage::Scope::inside_root_host, {{&group, {action, group.size(), count, root.local}, 0}}});
  };

  if (reduces(step.action))
    add_inside(uses_shares_ ? Action::reduce_scatter : Action::reduce, first_inside_);
  if (step.action == Action::broadcast) add_at_root(Action::scatter, first_inside_);
  call.main_stage = call.stages.size();
  Stage& across = call.stages.emplace_back(Stage{Stage::Scope::across_hosts});
  const std::uint64_t share = count / across_.size();
  for (Group& group : across_) {
    across.phases.push_back(
        {&group, {step.action, hosts(), share, root.host}, across.phases.size() * share});
  }
  if (step.action == Action::reduce) {
    add_at_root(Action::gather, last_inside_);
  } else if (step.action != Action::reduce_scatter) {
    add_inside(uses_shares_ ? Action::all_gather : Action::broadcast, last_inside_);
  }
}

}  // namespace hear::sim
