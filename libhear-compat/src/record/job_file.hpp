// The scenario that stands for a recorded job, and the names of the files beside it. It knows no
// MPI.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace hear::shim::record {

// How the ranks lie on the hosts, in a scenario's terms.
struct Placement {
  // `host_of` gives, for each rank, any number that only the ranks of its host share.
  explicit Placement(std::span<const int> host_of);

  std::size_t hosts;
  std::size_t ranks_per_host = 1;
  bool is_cyclic = false;
  // False if a scenario cannot express the placement, and each rank gets a host.
  bool is_true = false;
};

// Each recording has a folder of its own, so none replaces a file or shares one with another.
std::filesystem::path folder_of(const std::filesystem::path& job_file, const std::string& id);

std::string job_file_text(const Placement& placement, const std::filesystem::path& folder);

}  // namespace hear::shim::record
