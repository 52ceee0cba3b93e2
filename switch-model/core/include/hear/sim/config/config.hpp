// The machine that a spec describes. Rates are bytes per second, and 0 is ideal.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "hear/plane.hpp"
#include "hear/sim/config/spec.hpp"
#include "hear/sim/config/timing.hpp"

namespace hear::sim {

inline constexpr std::uint64_t kMaxRunRanks = 1U << 22;

enum class Shape { star, fat_tree, dragonfly, custom };
inline constexpr std::array<std::string_view, 4> kShapeNames{"star", "fat-tree", "dragonfly",
                                                             "custom"};

// `inc`, each HostAlgorithm in order, and the one of those that suits the size.
enum class Algorithm { inc, ring, recursive_doubling, rabenseifner, hosts };
inline constexpr std::array<std::string_view, 5> kAlgorithmNames{
    "inc", "ring", "recursive-doubling", "rabenseifner", "hosts"};

enum class Payload { full, sampled, none };
enum class Spread { block, cyclic, random };

struct Link {
  double rate;
  Time latency_ps;
};

struct NetworkConfig {
  Shape shape;
  std::uint32_t hosts;
  std::uint32_t radix;
  std::uint32_t levels;  // 0: the fewest that hold the hosts
  std::uint32_t oversubscription;
  // Of a dragonfly. 0: what balances the radix.
  std::uint32_t hosts_per_switch;
  std::uint32_t switches_per_group;
  std::uint32_t global_links;
  std::string edges;          // of a custom fabric: `node node rate latency_ps` over and over
  std::array<Link, 3> tiers;  // from the hosts up; local and global links in a dragonfly
  std::uint64_t packet_bytes;
  std::uint64_t header_bytes;
  std::uint64_t segment_packets;
  std::uint64_t segment_parts;
};

struct Alu {
  bool present;
  double rate;         // of operands combined into the total
  double lanes_per_s;  // replaces the rate, unless it is 0
  int widest_lane_bits;
  Time latency_ps;
};

struct SwitchConfig {
  Time latency_ps;
  std::uint64_t memory_bytes;
  std::uint64_t slots;  // 0: as many as fit
  bool port_order;
  bool fallback;
  std::array<Alu, kLaneOpNames.size()> alus;

  const Alu& alu(LaneOp op) const { return alus[static_cast<std::size_t>(op)]; }
};

// Rates count plaintext bytes over all of a rank's cores. Each direction starts up once a round.
struct CipherCost {
  double encrypt_rate = 0;
  double decrypt_rate = 0;
  Time startup_ps = 0;

  CipherCost times(double cores) const {
    return {encrypt_rate * cores, decrypt_rate * cores, startup_ps};
  }
};

// Free for `plain`, and for a scheme whose rates the spec leaves out.
CipherCost read_cipher_cost(const Spec& spec, const std::string& scheme);

struct HostConfig {
  std::uint32_t ranks;
  Spread placement;
  Time overhead_ps;
  Time message_ps;
  Time gap_ps;
  Time local_latency_ps;
  std::uint64_t window_bytes;  // 0: enough to keep the link busy
  CipherCost seal;             // starts up once a message
  double reduce_rate;
  double copy_rate;
  double memory_rate;
};

struct Trouble {
  std::optional<std::uint64_t> corrupt_packet;
  std::optional<std::uint64_t> replay_packet;
  double loss;      // of each packet on each link
  Time timeout_ps;  // 0: from the round trip
  std::uint32_t stragglers;
  Time straggler_delay_ps;
  double straggler_slowdown;
  double background_load;
  std::uint64_t background_bytes;
};

struct Config {
  explicit Config(const Spec& spec);

  std::uint64_t seed;
  NetworkConfig network;
  SwitchConfig switches;
  HostConfig host;
  Trouble trouble;
  std::uint32_t jobs;
  Spread job_placement;
  std::optional<Algorithm> host_algorithm;  // for what switches cannot reduce; unset, by size
  std::uint64_t short_bytes;                // the most that recursive doubling is chosen for
  bool farthest_first;
  bool local_first;
  Payload payload;
  std::uint64_t samples;
  std::uint32_t traced_ranks;
};

}  // namespace hear::sim
