// How one step runs on one communicator.
//
// A call is a pipeline of stages: one if it is flat, and up to three if it is hierarchical. A
// stage is some phases side by side, each a collective on a group of the members. The vector goes
// through the stages slice by slice, and in each phase through the one or two rounds of a scheme.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hear/scheme.hpp"
#include "hear/sim/check/inputs.hpp"
#include "hear/sim/plan/host_plan.hpp"
#include "hear/sim/plan/protocol.hpp"
#include "hear/sim/plan/tree_plan.hpp"

namespace hear::sim {

// The longest vector that a scheme takes. Longer ones move as sizes alone.
inline constexpr std::uint64_t kMostCarriedElements = std::uint64_t{1} << 34;

// Ranks that run a phase together.
struct Group {
  std::vector<std::uint32_t> ranks;
  bool within_one_host = false;
  bool has_hosts_to_itself = false;  // the other ranks on its hosts are idle meanwhile
  bool fills_its_hosts = false;      // it includes every rank on its hosts
  std::optional<ReductionTree> tree;

  std::uint32_t size() const { return static_cast<std::uint32_t>(ranks.size()); }
  bool uses_scale_up(const HostConfig& host) const {
    return within_one_host && host.ranks > 1 && host.scale_up;
  }
};

// A phase's scheme and the cost of its encryption. Hosts know these, and switches do not.
struct Protection {
  std::shared_ptr<const Scheme> scheme;
  std::string rates_name;  // what follows `host.rates.` in the keys that gave the cost
  CipherCost cost;         // the scheme's cost, for all rounds together
  // The cost of sealing and opening messages.
  CipherCost sealing;
  bool trusts_host = false;  // messages within a host are not sealed

  const std::vector<Round>& rounds() const { return scheme->plan().rounds; }
  std::uint64_t value_bytes() const { return info(scheme->request().dtype).bytes; }
  // A round's share of `cost`. Each round reads all the values, so they share encryption equally.
  // Those that are not sealed share decryption by their bytes, and the start-up equally.
  CipherCost cost_of(std::size_t round) const;
};

struct RoundPlan {
  const Round* round;
  Collective collective;  // every round before the last is an allreduce
  Algorithm algorithm;
  CipherCost cost;
  TreePlan* tree = nullptr;  // exactly one of `tree` and `hosts` is set
  std::optional<HostPlan> hosts;
  Protocol protocol;  // only with `hosts`
  Coverage carried;
};

struct PhasePlan {
  Group* group;
  Collective collective;
  std::uint64_t offset;  // where the phase's vector begins in a slice
  const Protection* protection;
  std::vector<RoundPlan> rounds;
};

// Where a member is in a communicator that spans several hosts.
struct HostPlace {
  std::uint32_t host;   // counted among the communicator's hosts
  std::uint32_t local;  // counted among the communicator's members on that host
};

struct Stage {
  enum class Scope { whole, inside_hosts, inside_root_host, across_hosts };

  Scope scope;
  std::vector<PhasePlan> phases;
};

// Which elements of the caller's vector a slice holds. A slice has the same part of each of the
// vector's blocks, padded to one length.
struct Slicing {
  std::uint32_t slices = 1;
  std::uint32_t blocks = 1;
  std::uint64_t block_elements = 0;  // in the caller's vector
  std::uint64_t stride = 0;          // elements of each block in a slice
  // The order of the blocks in a slice; empty if it is the caller's.
  std::vector<std::uint32_t> order;

  std::uint64_t slice_elements() const { return blocks * stride; }

  // Calls visit(position in the slice, elements of the vector) for each run that is not padding.
  void for_each_run(std::uint32_t slice, Range positions, auto visit) const {
    for (std::uint64_t position = positions.begin; position < positions.end;) {
      const std::uint64_t place = position / stride;
      const std::uint64_t end = std::min(positions.end, (place + 1) * stride);
      const std::uint64_t in_block = slice * stride + position % stride;
      const std::uint64_t first =
          (order.empty() ? place : order[place]) * block_elements + in_block;
      if (in_block < block_elements) {
        visit(position, Range{first, first + std::min(end - position, block_elements - in_block)});
      }
      position = end;
    }
  }
};

// The lengths to which a call can be cut so that its time and traffic stay linear in the length. A
// length counts the steps in each lap of a ring, or else the elements that flow through a pipeline.
struct Shortening {
  std::uint64_t full;
  std::uint64_t least;  // the shortest length at which the call reaches its steady rate
};

struct CallPlan {
  struct Role {
    const PhasePlan* phase;
    std::uint32_t member;  // in the phase's group
  };

  // None if the member has no part in that stage.
  std::optional<Role> role(std::size_t stage, std::uint32_t member) const;
  // The phase that applies the step's own scheme and algorithm, or the first of several.
  const PhasePlan& main_phase() const { return stages[main_stage].phases[0]; }

  std::uint32_t step;
  std::uint32_t communicator;
  Collective collective;  // as the caller sees it
  Slicing slicing;
  std::vector<Stage> stages;
  std::size_t main_stage = 0;
  const std::vector<HostPlace>* places = nullptr;  // by member; null if the call is flat
  const Inputs* inputs = nullptr;
  Coverage checked;  // the positions in each slice whose results are checked
  ErrorBound error_bound;
  std::optional<Shortening> shortening;
  std::vector<std::string> notes;
};

}  // namespace hear::sim
