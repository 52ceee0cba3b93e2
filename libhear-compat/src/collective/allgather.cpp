// Chooses an all-gather's algorithm, and keeps what a channel's all-gathers have in common.
#include "collective/allgather.hpp"

#include <optional>
#include <span>

#include "base/failure.hpp"
#include "base/options.hpp"
#include "collective/allgather_run.hpp"
#include "hear/error.hpp"
#include "hear/settings.hpp"
#include "hear/types.hpp"

namespace hear::shim {

using gather::Algorithm;
using gather::Cutting;
using gather::Placement;

class Gatherer {
 public:
  Gatherer(Channel& channel, const NodeSplit& split)
      : channel_(channel),
        split_(split),
        placement_(Placement::apart(channel.context.geometry.local.size)) {
    if (split.node != MPI_COMM_NULL) placement_ = find_nodes();
  }

  bool gather(const std::vector<Layout>& blocks, const Cutting& cutting) {
    const Algorithm algorithm = prepare(cutting);
    std::optional<gather::Schedule>& schedule = schedules_[static_cast<std::size_t>(algorithm)];
    if (!schedule) schedule = schedule_for(algorithm, placement_, rank());
    return gather::run({channel_, calls_++, placement_, *schedule, blocks, cutting, window_});
  }

 private:
  int rank() const { return channel_.context.geometry.rank; }

  // The map is gathered sealed, since ranks with different maps would misplace plaintext.
  Placement find_nodes() {
    std::vector<int> leaders(placement_.order.size());
    leaders[rank()] = members_of(split_.node, channel_.collectives).front();
    std::vector<Layout> blocks;
    blocks.reserve(leaders.size());
    for (int& leader : leaders) blocks.emplace_back(std::as_writable_bytes(std::span(&leader, 1)));
    if (!gather::run({channel_, calls_++, placement_,
                      schedule_for(Algorithm::naive, placement_, rank()), blocks, Cutting(blocks),
                      window_, false})) {
      throw Error(Failure::authentication, "the map of ranks to nodes was altered on its way");
    }
    return Placement(leaders);
  }

  // Chooses from what all ranks know alike, and reserves the window if the choice needs one.
  Algorithm prepare(const Cutting& cutting) {
    const std::string& name = options().allgather;
    const std::size_t block_bytes = cutting.total_bytes / placement_.order.size();
    const Algorithm wanted =
        name == "auto"
            ? fastest(placement_, block_bytes, true)
            : static_cast<Algorithm>(choose(kAllgatherSetting.name, name, gather::kAlgorithmNames));
    if (!uses_window(wanted) || window_.reserve(cutting.window_bytes, split_, channel_.collectives))
      return wanted;
    if (name == "auto") return fastest(placement_, block_bytes, false);
    refuse(kAllgatherSetting.name + (": " + name) +
           " needs shared memory, which a node could not give; make room in /dev/shm, or use auto");
  }

  Channel& channel_;
  const NodeSplit& split_;
  Placement placement_;
  std::array<std::optional<gather::Schedule>, gather::kAlgorithmNames.size()> schedules_;
  gather::Window window_;
  std::uint64_t calls_ = 0;
};

int allgather(Channel& channel, const std::vector<Layout>& blocks) {
  const Cutting cutting(blocks);
  if (blocks.size() == 1 || cutting.total_bytes == 0) return MPI_SUCCESS;
  NodeSplit& split = nodes_of(channel);
  if (!split.gatherer) split.gatherer = std::make_shared<Gatherer>(channel, split);
  return split.gatherer->gather(blocks, cutting) ? MPI_SUCCESS : MPI_ERR_OTHER;
}

}  // namespace hear::shim
