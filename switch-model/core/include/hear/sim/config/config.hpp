// The machine that a spec describes, and how its calls are to run. Rates are bytes per second.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hear/plane.hpp"
#include "hear/scheme.hpp"
#include "hear/sim/config/spec.hpp"
#include "hear/sim/config/timing.hpp"

namespace hear::sim {

inline constexpr std::uint64_t kMaxRunRanks = 1U << 22;

enum class Shape { star, fat_tree, dragonfly, custom };
inline constexpr std::array<std::string_view, 4> kShapeNames{"star", "fat-tree", "dragonfly",
                                                             "custom"};

// `inc` (in-network computing) runs in switches. `hosts` leaves the choice among the host
// algorithms to the planner. Those algorithms must lie between `inc` and `hosts`.
enum class Algorithm { inc, ring, recursive_doubling, rabenseifner, tree, hosts };
inline constexpr std::array<std::string_view, 6> kAlgorithmNames{
    "inc", "ring", "recursive-doubling", "rabenseifner", "tree", "hosts"};

// Which elements travel as real bytes. For the others, only sizes travel.
enum class Payload { full, sampled, none };
// How ranks are placed on hosts, or jobs on the machine.
enum class Spread { block, cyclic, random };
// When a call reduces inside each host before it crosses the network.
enum class Hierarchy { automatic, always, never, if_short };

struct Link {
  double rate;
  Time latency_ps;
};

// A link between two nodes, given by their numbers. Hosts have the lowest numbers.
struct Edge {
  std::uint32_t higher;
  std::uint32_t lower;
  Link link;
};

struct NetworkConfig {
  Shape shape;
  std::uint32_t hosts;
  std::uint32_t radix;
  std::uint32_t levels;     // 0: the fewest that hold the hosts
  std::uint32_t leaf_nics;  // of a fat tree
  std::uint32_t oversubscription;
  bool rails;
  // The shape of a dragonfly. 0 derives a value from the radix.
  std::uint32_t hosts_per_switch;
  std::uint32_t switches_per_group;
  std::uint32_t global_links;
  std::vector<Edge> edges;  // of a custom fabric
  // Links by level, from the hosts up. In a dragonfly: host, local and global links.
  std::array<Link, 3> tiers;
  std::uint64_t packet_bytes;
  std::uint64_t header_bytes;
  // The most packets in a packet group, which moves as one event.
  std::uint64_t segment_packets;
  // The fewest groups into which a message is cut where it may share a link.
  std::uint64_t segment_parts;
};

struct Alu {
  double rate = 0;         // of operands combined into the total; 0 if switches lack this ALU
  double lanes_per_s = 0;  // replaces the rate, unless it is 0
  int widest_lane_bits = INT32_MAX;
  Time latency_ps = 0;
};

// A switch's protocol for long vectors, like SHARP's streaming aggregation. Its rate does not
// depend on the number of children.
struct Streaming {
  std::uint64_t shortest_bytes;
  double efficiency;  // the share of a link's rate that it reaches
  Time setup_ps;
};

struct SwitchConfig {
  std::string table;  // the prefix of its scenario keys, for error messages
  Time latency_ps;
  std::uint64_t memory_bytes;
  std::uint64_t slots;  // 0: as many as fit
  bool port_order;
  bool fallback;
  std::array<Alu, kLaneOpNames.size()> alus;
  // The longest vector that the switch reduces without streaming.
  std::optional<std::uint64_t> longest_bytes;
  std::optional<Streaming> streaming;

  const Alu& alu(LaneOp op) const { return alus[static_cast<std::size_t>(op)]; }
  bool streams(std::uint64_t bytes) const {
    return streaming && bytes >= streaming->shortest_bytes;
  }
  bool takes(std::uint64_t bytes) const {
    return streams(bytes) || bytes <= longest_bytes.value_or(bytes);
  }
};

// The fabric inside a server: a link from each rank to one switch.
struct ScaleUp {
  Link link;
  bool reduces;
  double efficiency;  // the share of a link's rate that collectives in its switch reach
  SwitchConfig switches;
};

// Rates count plaintext bytes.
struct CipherCost {
  enum class Place { cores, nic, gpu };

  Place place = Place::cores;
  double encrypt_rate = kIdeal;
  double decrypt_rate = kIdeal;
  Time startup_ps = 0;  // before cores begin a round or a sealed message
  Time latency_ps = 0;  // of each packet through an engine
};

struct HostConfig {
  std::uint32_t ranks;
  std::uint32_t nics;
  Spread placement;
  Time overhead_ps;
  Time message_ps;
  Time gap_ps;
  Time local_latency_ps;
  std::uint64_t window_bytes;  // 0: enough to keep the link busy
  double reduce_rate;
  double copy_rate;
  double memory_rate;
  std::optional<std::uint64_t> cache_bytes;
  double uncached_rate;
  std::optional<ScaleUp> scale_up;
  // The cost on all a rank's cores together, by the name of a scheme or a kernel.
  std::map<std::string, CipherCost> core_costs;
  std::optional<CipherCost> crypto_engine;

  bool is_gpu_server() const { return nics > 1 || scale_up; }
};

// How MPI or NCCL moves messages between ranks.
struct LibraryConfig {
  std::uint64_t inline_bytes;
  Time buffer_ps;                            // added to each message longer than `inline_bytes`
  std::optional<std::uint64_t> eager_bytes;  // unset if no message needs a rendezvous
  double eager_rate;
  Time rendezvous_ps;
  bool overlaps;  // a message is combined while it is still arriving
  // A ring runs through all ranks and uses all NICs, as NCCL's channels do.
  bool channels;
  double tree_efficiency;
  // If set, an allreduce on the hosts encrypts, reduces and decrypts one such block at a time.
  std::optional<std::uint64_t> block_bytes;
  Time block_ps;  // added to each message of such a block
};

// The `fault` and `background` tables.
struct FaultConfig {
  std::optional<std::uint64_t> corrupt_packet;
  std::optional<std::uint64_t> replay_packet;
  double loss;      // of each packet on each link of the network
  Time timeout_ps;  // 0: derived from the round-trip time
  std::uint32_t stragglers;
  Time straggler_delay_ps;
  double straggler_slowdown;
  double background_load;
  std::uint64_t background_bytes;
};

// The `allreduce` table: the single call, and the defaults of a workload's calls.
struct CallConfig {
  Request request;  // without a rank count
  Algorithm algorithm;
  std::optional<Algorithm> host_algorithm;  // unset for `auto` and `best`
  bool wants_best;
  std::uint64_t short_bytes;  // the longest vector for which `auto` takes recursive doubling
  bool farthest_first;
  bool trusts_host;  // the ranks of a host may see each other's plaintext
  Hierarchy hierarchy;
  // The powers of ten over which the magnitudes of generated inputs spread.
  double decades;
  std::optional<std::string> input_path;
  Payload payload;
  std::uint64_t samples;
};

// What an earlier run found for one pass through a step, which this run uses in place of packets.
struct KnownCost {
  Moment elapsed;
  std::array<Time, kHostResources> busy_ps;  // for each rank
};

// How a run is cut down, so that a few short runs give the result of a long one.
struct Abridgement {
  std::optional<std::uint32_t> only_step;    // this step runs once, and no other step runs
  std::optional<std::uint64_t> length;       // replaces that step's `Shortening::full`
  std::optional<std::uint32_t> replicas;     // only this many of a transformer's replicas run
  std::map<std::uint32_t, KnownCost> known;  // by step
};

// The `run` table, which Python adds to the scenario's keys.
struct RunConfig {
  std::optional<std::string> output_path;
  std::uint32_t traced_ranks;
  bool auto_may_seal;
  // The first release's SST scripts wire only one path to the top if switches do all the work,
  // however many reduction trees there are.
  bool wired_for_one_root;
  // The algorithm that `best` stands for in each step. `hosts` leaves that step to the estimates.
  std::optional<std::vector<Algorithm>> host_algorithms;
  Abridgement abridged;
};

struct Config {
  explicit Config(const Spec& spec);

  std::uint64_t seed;
  NetworkConfig network;
  SwitchConfig switches;
  HostConfig host;
  LibraryConfig library;
  FaultConfig faults;
  std::uint32_t jobs;
  Spread job_placement;
  CallConfig calls;
  RunConfig run;
};

// Refuses an unknown name.
inline Dtype read_dtype(const Spec& spec, const std::string& key) {
  std::array<std::string_view, kDtypes.size()> names;
  std::ranges::transform(kDtypes, names.begin(), &DtypeInfo::name);
  return static_cast<Dtype>(spec.choice(key, names));
}

}  // namespace hear::sim
