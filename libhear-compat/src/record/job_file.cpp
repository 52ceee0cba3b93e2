#include "record/job_file.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace hear::shim::record {
namespace {

constexpr std::string_view kPreface =
    R"(# Written by HEAR_RECORD. The folder in workload.trace holds each rank's calls, and no data.
# Links, switches and hosts have the simulator's default speeds. Describe yours in [network],
# [switch] and [host], or set workload.trace in a scenario that `hear calibrate` wrote.
)";

constexpr std::string_view kUnevenHosts =
    "# The job's ranks were not dealt evenly to its hosts, so here each has a host of its own.\n";

constexpr std::string_view kCases = R"(
[[case]]
name = "plain, on hosts"
allreduce.scheme = "plain"
allreduce.algorithm = "hosts"

[[case]]
name = "sealed, on hosts"
allreduce.scheme = "sealed"
allreduce.algorithm = "hosts"

[[case]]
name = "encrypted, in switches"
allreduce.scheme = "auto"
allreduce.algorithm = "inc"
)";

}  // namespace

Placement::Placement(std::span<const int> host_of) : hosts(host_of.size()) {
  std::unordered_map<int, std::size_t> numbers;  // in the order of each host's first rank
  for (const int host : host_of) numbers.emplace(host, numbers.size());
  if (host_of.size() % numbers.size() != 0) return;
  const std::size_t per_host = host_of.size() / numbers.size();
  bool in_blocks = true;
  bool round_robin = true;
  for (std::size_t rank = 0; rank < host_of.size(); ++rank) {
    in_blocks = in_blocks && numbers[host_of[rank]] == rank / per_host;
    round_robin = round_robin && numbers[host_of[rank]] == rank % numbers.size();
  }
  if (!in_blocks && !round_robin) return;
  hosts = numbers.size();
  ranks_per_host = per_host;
  is_cyclic = !in_blocks;
  is_true = true;
}

// The name keeps only characters that mean nothing in a TOML string or in a pattern of files.
std::filesystem::path folder_of(const std::filesystem::path& job_file, const std::string& id) {
  constexpr std::size_t kLongestStem = 100;
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-";
  std::string stem = job_file.stem().string().substr(0, kLongestStem);
  std::ranges::replace_if(
      stem, [&](char character) { return kPlain.find(character) == std::string_view::npos; }, '_');
  return job_file.parent_path() / (stem + "." + id + ".ranks");
}

std::string job_file_text(const Placement& placement, const std::filesystem::path& folder) {
  std::string text(kPreface);
  if (!placement.is_true) text += kUnevenHosts;
  text += "\n[network]\nhosts = " + std::to_string(placement.hosts) + "\n";
  text += "\n[switch]\nfallback = true\n";
  text += "\n[host]\nranks = " + std::to_string(placement.ranks_per_host) + "\n";
  if (placement.is_cyclic) text += "placement = \"cyclic\"\n";
  text += "\n[allreduce]\npayload = \"none\"\n";
  text += "\n[workload]\ntrace = \"" + folder.filename().string() + "\"\n";
  return text.append(kCases);
}

}  // namespace hear::shim::record
