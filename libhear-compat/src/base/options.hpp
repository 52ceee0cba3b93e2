// The settings of the shim and of the PyTorch backend, read from the environment.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hear/scheme.hpp"

namespace hear::shim {

inline constexpr std::size_t kMaxBlocksInFlight = 16;

// Only `spawn` is still unprotected. HEAR_UNPROTECTED accepts the others, to no effect.
enum class Exposure { one_sided, io, partitioned, spawn };
inline constexpr std::array<std::string_view, 4> kExposureNames{"one-sided", "io", "partitioned",
                                                                "spawn"};

enum class Policy { abort, warn, allow };
inline constexpr std::array<std::string_view, 3> kPolicyNames{"abort", "warn", "allow"};

struct Options {
  // Throws, naming the setting, if one is bad.
  Options();

  // Returns `scheme`, or "sealed" if HEAR_VERIFY is set and `scheme` cannot be verified.
  std::string_view in_force(std::string_view scheme) const;
  // What the settings ask of the host library for this reduction.
  Request request_for(Dtype dtype, Op op, std::uint32_t ranks, std::size_t count,
                      bool prefix) const;
  // The elements of a pipeline block, as a multiple of `granule`, which takes `granule_bytes`.
  std::size_t block_elements_for(std::size_t granule, std::size_t granule_bytes) const;
  std::size_t block_elements_for(const Plan& plan) const;

  // Without a key file nothing is authenticated, the job's identity included.
  bool is_bound_to_job() const;
  // The sentences of the start-up line on float sums, verification and keys.
  std::string summary() const;
  // A warning for each HEAR_* variable that is no setting, or that the chosen schemes do not use.
  std::vector<std::string> warnings() const;

  std::string float_sum;
  std::string float_product;
  int gamma;
  std::optional<int> delta;
  std::optional<int> scale_bits;
  std::optional<std::size_t> scale_block;
  bool verify;
  bool trust_node;
  std::size_t block_elements;  // 0: as many as fit in `block_bytes`
  std::size_t block_bytes;
  std::size_t blocks_in_flight;
  int key_bits;
  std::size_t chop_above_bytes;
  std::size_t chunks;  // 0: by `chunk_bytes`
  std::size_t chunk_bytes;
  std::size_t threads;  // HEAR_THREADS, limited to the number of cores that the rank may use
  std::string allgather;
  std::array<Policy, kExposureNames.size()> unprotected;
  std::string record_path;
  bool quiet;
  std::string report_path;
  std::vector<std::byte> pre_shared_key;
  std::chrono::seconds start_timeout;

  // One NAME=value line for each setting that all ranks must share.
  std::string shared;
};

// The shim's options, which the first call reads from the environment.
const Options& options();

// The scheme for a request from `request_for`, with those of the parameters that it takes. The shim
// cannot ask whether switches reduce, so `auto` counts link bytes as if they did.
std::shared_ptr<const Scheme> scheme_for(Request request);

}  // namespace hear::shim
