// The machine that a spec describes. Rates are bytes per second, and 0 is ideal.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "hear/plane.hpp"
#include "hear/sim/spec.hpp"
#include "hear/sim/timing.hpp"

namespace hear::sim {

enum class Shape { star, fat_tree };
inline constexpr std::array<std::string_view, 2> kShapeNames{"star", "fat-tree"};

// `inc`, and then each HostAlgorithm in order.
enum class Algorithm { inc, ring, recursive_doubling, rabenseifner };
inline constexpr std::array<std::string_view, 4> kAlgorithmNames{
    "inc", "ring", "recursive-doubling", "rabenseifner"};

enum class Payload { full, sampled, none };

struct NetworkConfig {
  Shape shape;
  std::uint32_t hosts;
  std::uint32_t radix;
  std::uint32_t levels;  // 0: the fewest that hold the hosts
  double rate;
  Time latency_ps;
  std::uint64_t packet_bytes;
  std::uint64_t header_bytes;
  std::uint64_t segment_packets;
};

struct Alu {
  bool present;
  double rate;  // of operands combined into the total
  Time latency_ps;
};

struct SwitchConfig {
  Time latency_ps;
  std::uint64_t memory_bytes;
  bool port_order;
  std::array<Alu, kLaneOpNames.size()> alus;

  const Alu& alu(LaneOp op) const { return alus[static_cast<std::size_t>(op)]; }
};

// Rates count plaintext bytes over all of a host's cores. Each direction starts up once a round.
struct CipherCost {
  double encrypt_rate;
  double decrypt_rate;
  Time startup_ps;
};

struct HostConfig {
  Time overhead_ps;
  std::uint64_t window_bytes;  // 0: enough to keep the link busy
  CipherCost scheme;
  CipherCost seal;  // starts up once a message
  double reduce_rate;
};

struct Config {
  explicit Config(const Spec& spec);

  std::uint64_t seed;
  NetworkConfig network;
  SwitchConfig switches;
  HostConfig host;
  Algorithm algorithm;
  std::optional<Algorithm> host_algorithm;  // for sealed rounds under `inc`; unset, by size
  std::uint64_t count;                      // elements per rank
  Payload payload;
  std::uint64_t samples;
  std::optional<std::uint64_t> corrupt_packet;
};

}  // namespace hear::sim
