// Chooses an all-gather's algorithm, and keeps what a context's all-gathers have in common.
#include "collective/allgather.hpp"

#include <optional>
#include <span>
#include <utility>

#include "base/failure.hpp"
#include "base/options.hpp"
#include "base/settings.hpp"
#include "collective/allgather_run.hpp"
#include "hear/error.hpp"
#include "hear/types.hpp"

namespace hear::shim {

using gather::Algorithm;
using gather::Placement;
using gather::Slicing;

class Gatherer {
 public:
  explicit Gatherer(Placement placement) : placement_(std::move(placement)) {}

  // `nodes` is null unless the call may use the node's shared window. Only a blocking call may,
  // since the window serves one call at a time.
  gather::Job plan(CollectiveCall& call, const std::vector<Layout>& blocks, const Slicing& slicing,
                   const NodeSplit* nodes) {
    return job_for(choose_algorithm(call, slicing, nodes), call, blocks, slicing, nodes);
  }

  gather::Job job_for(Algorithm algorithm, CollectiveCall& call, const std::vector<Layout>& blocks,
                      const Slicing& slicing, const NodeSplit* nodes = nullptr) {
    std::optional<gather::Schedule>& schedule = schedules_[static_cast<std::size_t>(algorithm)];
    if (!schedule) schedule = schedule_for(algorithm, placement_, call.geometry().rank);
    return {call, placement_, *schedule, blocks, slicing, window_, nodes};
  }

 private:
  // Chooses from what all ranks know alike, and reserves the window if the choice needs one.
  Algorithm choose_algorithm(const CollectiveCall& call, const Slicing& slicing,
                             const NodeSplit* nodes) {
    const std::string& name = options().allgather;
    const std::size_t block_bytes = slicing.total_bytes / placement_.order.size();
    const Algorithm wanted =
        name == "auto"
            ? fastest(placement_, block_bytes, true)
            : static_cast<Algorithm>(choose(kAllgatherSetting.name, name, gather::kAlgorithmNames));
    if (!uses_window(wanted)) return wanted;
    if (nodes != nullptr) {
      call.context->call_order.wait_until_idle();
      if (window_.reserve(slicing.window_bytes, *nodes, call.context->comm)) return wanted;
    }
    if (nodes == nullptr || name == "auto") return fastest(placement_, block_bytes, false);
    refuse(kAllgatherSetting.name + (": " + name) +
           " needs shared memory, which a node could not give; make room in /dev/shm, or use auto");
  }

  Placement placement_;
  std::array<std::optional<gather::Schedule>, gather::kAlgorithmNames.size()> schedules_;
  gather::Window window_;
};

namespace {

Gatherer& gatherer_apart(Context& context) {
  std::shared_ptr<Gatherer>& gatherer = state_of(context).gatherer;
  if (!gatherer)
    gatherer = std::make_shared<Gatherer>(Placement::apart(context.geometry.local.size));
  return *gatherer;
}

// Finds each rank's node. The map is gathered in sealed messages, since ranks with different maps
// could send plaintext to another node. It blocks.
Placement find_nodes(const std::shared_ptr<Context>& context, const NodeSplit& nodes) {
  std::vector<int> leaders(context->geometry.local.size);
  leaders[context->geometry.rank] = members_of(nodes.node, context->comm).front();
  std::vector<Layout> blocks;
  blocks.reserve(leaders.size());
  for (int& leader : leaders) blocks.emplace_back(std::as_writable_bytes(std::span(&leader, 1)));
  CollectiveCall call(context, /*blocks=*/true);
  call.is_reported = false;
  const Slicing slicing(blocks);
  const gather::Job job = gatherer_apart(*context).job_for(Algorithm::naive, call, blocks, slicing);
  if (gather::run(job).get() != MPI_SUCCESS)
    throw Error(Failure::authentication, "the map of ranks to nodes was altered on its way");
  return Placement(leaders);
}

// Only a blocking call can find the nodes. Until one has, every rank counts as a node.
gather::Job plan(CollectiveCall& call, const std::vector<Layout>& blocks, const Slicing& slicing) {
  Context& context = *call.context;
  if (options().trust_node && call.is_blocking) {
    NodeSplit& nodes = nodes_of(context);
    if (!nodes.gatherer)
      nodes.gatherer = std::make_shared<Gatherer>(find_nodes(call.context, nodes));
    return nodes.gatherer->plan(call, blocks, slicing, &nodes);
  }
  const std::shared_ptr<NodeSplit>& nodes = state_of(context).nodes;
  Gatherer& gatherer = nodes && nodes->gatherer ? *nodes->gatherer : gatherer_apart(context);
  return gatherer.plan(call, blocks, slicing, nullptr);
}

}  // namespace

Task<int> allgather(CollectiveCall& call, const std::optional<Layout>& own,
                    const std::vector<Layout>& blocks) {
  const int own_error = own ? copy(*own, blocks[call.geometry().rank]) : MPI_SUCCESS;
  const Slicing slicing(blocks);
  if (blocks.size() == 1 || slicing.total_bytes == 0) co_return own_error;
  const gather::Job job = plan(call, blocks, slicing);
  Task<int> running = gather::run(job);
  const int error = co_await running;
  co_return first_error(error, own_error);
}

}  // namespace hear::shim
