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
  bool prefix;
  bool operator==(const RouteKey&) const = default;
};

struct Route {
  // Refuses what the chosen scheme cannot hold.
  Route(const RouteKey& route_key, std::uint32_t ranks, bool only_sealed);

  // The MPI library reduces the ciphertext. Otherwise the hosts exchange sealed messages.
  bool homomorphic() const { return !wire_types.empty(); }
  // Whether a SHARP-like switch could reduce it: those add and xor, but neither multiply nor scan.
  bool offloadable() const;

  RouteKey key;
  // Null if only the MPI library knows the datatype or the operation.
  std::shared_ptr<const Scheme> scheme;
  // For each plane of each round that is not sealed. Empty if the last round is sealed.
  std::vector<std::vector<WireType>> wire_types;
  // Whether HEAR_TRUST=node may first reduce an allreduce inside each node.
  bool allows_local_first = false;
  std::size_t block_elements = 0;
  // How many of its wire type the vector is, if it is one block, round and plane, as it stands.
  std::size_t single_plane_units = 0;
};

// The elements of a pipeline block, as a multiple of `granule`, which takes `granule_bytes`.
std::size_t block_elements_for(std::size_t granule, std::size_t granule_bytes);

}  // namespace hear::shim
