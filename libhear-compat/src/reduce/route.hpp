// Which scheme protects a reduction. It follows from arguments and settings that all ranks share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/real.hpp"
#include "hear/scheme.hpp"
#include "reduce/wire_types.hpp"

namespace hear::shim {

struct RouteKey {
  MPI_Datatype type;
  MPI_Op op;
  std::size_t count;
  bool prefix = false;
  bool rooted = false;
  bool operator==(const RouteKey&) const = default;
};

inline constexpr std::size_t kShortWireBytes = 1024;

struct Route {
  // Refuses what the chosen scheme cannot hold.
  Route(const RouteKey& route_key, std::uint32_t ranks, bool only_sealed);

  // The MPI library reduces the ciphertext. Otherwise the hosts exchange sealed messages.
  bool homomorphic() const { return !wire_types.empty(); }
  // Whether a SHARP-like switch could reduce it: those add and xor, but neither multiply nor scan.
  bool offloadable() const;
  // For HEAR_REPORT: this rank's part in one reduction.
  void count_in_report(std::size_t bytes) const;

  RouteKey key;
  // Null if only the MPI library knows the datatype or the operation.
  std::shared_ptr<const Scheme> scheme;
  // For each plane of each round that is not sealed. Empty if the last round is sealed.
  std::vector<std::vector<WireType>> wire_types;
  // Whether HEAR_TRUST=node may first reduce an allreduce inside each node.
  bool allows_local_first = false;
  std::size_t block_elements = 0;
  // The length of the ciphertext in units of its wire type, if the reduction is short: one block,
  // one round and one plane, of at most kShortWireBytes and not widened. Otherwise 0.
  int short_units = 0;
  // The reduction is short, and neither HEAR_REPORT nor HEAR_TRUST=node affects its allreduce.
  bool needs_only_encrypting = false;
  bool has_user_op = false;
};

// Refuses the pair, with the library's own error class, if the library does.
void require_library_accepts(MPI_Datatype type, MPI_Op op);

}  // namespace hear::shim
