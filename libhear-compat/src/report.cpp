#include "report.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <fstream>
#include <sstream>

#include "failure.hpp"
#include "options.hpp"

namespace hear::shim {
namespace {

constexpr std::array<std::string_view, 7> kSchemes{"masked", "fixed",   "exact", "aligned",
                                                   "hfp",    "hfp-log", "sealed"};
constexpr std::size_t kOffloadable = kSchemes.size();
constexpr std::size_t kNodeLocal = kOffloadable + 1;

// Calls and bytes of each row.
using Totals = std::array<std::array<std::uint64_t, 2>, kNodeLocal + 1>;
Totals totals{};

void count(std::size_t row, std::size_t bytes) {
  std::atomic_ref(totals[row][0]).fetch_add(1, std::memory_order_relaxed);
  std::atomic_ref(totals[row][1]).fetch_add(bytes, std::memory_order_relaxed);
}

std::string as_json(const Totals& all, int ranks) {
  const auto row = [&](std::size_t index) {
    return R"({"calls": )" + std::to_string(all[index][0]) + R"(, "bytes": )" +
           std::to_string(all[index][1]) + "}";
  };
  std::ostringstream json;
  json.imbue(std::locale::classic());
  json << std::boolalpha << "{\n  \"format\": 1,\n  \"ranks\": " << ranks
       << ",\n  \"protects\": \"reductions\",\n  \"authenticated\": "
       << !options().pre_shared_key.empty() << ",\n  \"verified\": " << options().verify
       << ",\n  \"schemes\": {";
  std::uint64_t bytes = 0;
  for (std::size_t index = 0; index < kSchemes.size(); ++index) {
    json << (index > 0 ? "," : "") << "\n    \"" << kSchemes[index] << "\": " << row(index);
    bytes += all[index][1];
  }
  json << "\n  },\n  \"offloadable\": " << row(kOffloadable) << ",\n  \"offloadable_share\": "
       << (bytes > 0 ? static_cast<double>(all[kOffloadable][1]) / static_cast<double>(bytes) : 0)
       << ",\n  \"node_local\": " << row(kNodeLocal) << "\n}\n";
  return json.str();
}

}  // namespace

std::string start_up_line() {
  const Options& chosen = options();
  std::string line = "only reductions are encrypted";
  if (chosen.trust_node) line += ", and only between nodes";
  line += "; all other MPI traffic is in the clear. Float sums: " + chosen.float_sum;
  if (chosen.float_sum == "hfp" && !chosen.verify) line += ", which shows the ratios between ranks";
  line += chosen.verify ? ". Results are verified." : ". Results are not verified.";
  return line + (chosen.pre_shared_key.empty() ? " Keys are not authenticated (set HEAR_KEY_FILE)."
                                               : " Keys are authenticated.");
}

void count_protected(const Route& route, std::size_t bytes) {
  if (options().report_path.empty()) return;
  count(choose("scheme", route.scheme ? route.scheme->plan().scheme : "sealed", kSchemes), bytes);
  if (route.homomorphic() && route.wire_types[0].built_in) count(kOffloadable, bytes);
}

void count_node_local(std::size_t bytes) {
  if (!options().report_path.empty()) count(kNodeLocal, bytes);
}

void write_report(MPI_Comm world) {
  const std::string& path = options().report_path;
  if (path.empty()) return;
  int rank = 0;
  int ranks = 0;
  PMPI_Comm_rank(world, &rank);
  PMPI_Comm_size(world, &ranks);
  // Counts and sizes are no secret from the network.
  Totals all{};
  check(HEAR_REAL(Reduce)(&totals, &all, 2 * all.size(), MPI_UINT64_T, MPI_SUM, 0, world));
  if (rank != 0) return;
  const std::string text = as_json(all, ranks);
  const std::string draft = path + "." + std::to_string(getpid()) + ".part";
  if (!(std::ofstream(draft) << text << std::flush) ||
      std::rename(draft.c_str(), path.c_str()) != 0) {
    std::remove(draft.c_str());
    say("HEAR_REPORT: cannot write " + path + ", so here it is:\n" + text);
  }
}

}  // namespace hear::shim
