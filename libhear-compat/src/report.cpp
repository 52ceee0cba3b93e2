#include "report.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>
#include <utility>

#include "failure.hpp"
#include "options.hpp"

namespace hear::shim {
namespace {

constexpr std::array<std::string_view, 7> kSchemes{"masked", "fixed",   "exact", "aligned",
                                                   "hfp",    "hfp-log", "sealed"};
constexpr std::size_t kOffloadable = kSchemes.size();
constexpr std::size_t kNodeLocal = kOffloadable + 1;
constexpr std::size_t kFirstTraffic = kNodeLocal + 1;

// Calls and bytes of each row.
using Totals = std::array<std::array<std::uint64_t, 2>, kFirstTraffic + 2>;
Totals totals{};

struct Unprotected {
  std::mutex mutex;
  std::map<std::string, std::uint64_t> calls;
};

Unprotected& unprotected() {
  static Unprotected& kUnprotected = *new Unprotected;
  return kUnprotected;
}

// Up a binomial tree, as lines of a name and a count.
std::map<std::string, std::uint64_t> unprotected_in_job(MPI_Comm world, int rank, int ranks) {
  constexpr int kTag = 101;
  std::unique_lock lock(unprotected().mutex);
  std::map<std::string, std::uint64_t> calls = unprotected().calls;
  lock.unlock();
  for (int step = 1; step < ranks; step *= 2) {
    if ((rank & step) != 0) {
      std::string text;
      for (const auto& [name, count] : calls)
        text.append(name).append(" ").append(std::to_string(count)).append("\n");
      check(HEAR_REAL(Send)(text.data(), static_cast<int>(text.size()), MPI_CHAR, rank - step, kTag,
                            world));
      break;
    }
    if (rank + step >= ranks) continue;
    std::string text(1 << 15, ' ');  // more than the names of all functions
    check(HEAR_REAL(Recv)(text.data(), static_cast<int>(text.size()), MPI_CHAR, rank + step, kTag,
                          world, MPI_STATUS_IGNORE));
    std::ranges::replace_if(
        text, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; }, ' ');
    std::istringstream words(text);
    std::string name;
    for (std::uint64_t count = 0; words >> name >> count;) calls[name] += count;
  }
  return calls;
}

void count(std::size_t row, std::size_t bytes) {
  std::atomic_ref(totals[row][0]).fetch_add(1, std::memory_order_relaxed);
  std::atomic_ref(totals[row][1]).fetch_add(bytes, std::memory_order_relaxed);
}

std::string as_json(const Totals& all, const std::map<std::string, std::uint64_t>& exposed,
                    int ranks) {
  const auto row = [&](std::size_t index) {
    return R"({"calls": )" + std::to_string(all[index][0]) + R"(, "bytes": )" +
           std::to_string(all[index][1]) + "}";
  };
  std::ostringstream json;
  json.imbue(std::locale::classic());
  json << std::boolalpha << "{\n  \"format\": 1,\n  \"ranks\": " << ranks
       << ",\n  \"protects\": \"all\",\n  \"authenticated\": " << !options().pre_shared_key.empty()
       << ",\n  \"verified\": " << options().verify << ",\n  \"schemes\": {";
  std::uint64_t bytes = 0;
  for (std::size_t index = 0; index < kSchemes.size(); ++index) {
    json << (index > 0 ? "," : "") << "\n    \"" << kSchemes[index] << "\": " << row(index);
    bytes += all[index][1];
  }
  json << "\n  },\n  \"offloadable\": " << row(kOffloadable) << ",\n  \"offloadable_share\": "
       << (bytes > 0 ? static_cast<double>(all[kOffloadable][1]) / static_cast<double>(bytes) : 0)
       << ",\n  \"node_local\": " << row(kNodeLocal)
       << ",\n  \"point_to_point\": " << row(kFirstTraffic)
       << ",\n  \"collectives\": " << row(kFirstTraffic + 1)
       << ",\n  \"key_bits\": " << options().key_bits << ",\n  \"unprotected\": {";
  const char* separator = "";
  for (const auto& [name, calls] : exposed)
    json << std::exchange(separator, ", ") << '"' << name << "\": " << calls;
  json << "}\n}\n";
  return json.str();
}

}  // namespace

std::string start_up_line() {
  const Options& chosen = options();
  std::string line = "reductions, messages and collectives are encrypted";
  if (chosen.trust_node) line += ", but may be in the clear inside a node";
  std::string allowed;
  for (std::size_t index = 0; index < kExposureNames.size(); ++index) {
    if (chosen.unprotected[index] == Policy::abort) continue;
    allowed.append(allowed.empty() ? "" : ", ").append(kExposureNames[index]);
  }
  line +=
      allowed.empty() ? "; any other transfer stops the job" : "; allowed in the clear: " + allowed;
  line += ". Float sums: " + chosen.float_sum;
  if (chosen.float_sum == "hfp" && !chosen.verify) line += ", which shows the ratios between ranks";
  line += chosen.verify ? ". Reductions are verified." : ". Reductions are not verified.";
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

void count_sealed(Traffic traffic, std::size_t bytes) {
  if (!options().report_path.empty())
    count(kFirstTraffic + static_cast<std::size_t>(traffic), bytes);
}

std::uint64_t count_unprotected(const char* call) {
  const std::lock_guard lock(unprotected().mutex);
  return ++unprotected().calls[call];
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
  const auto exposed = unprotected_in_job(world, rank, ranks);
  if (rank != 0) return;
  const std::string text = as_json(all, exposed, ranks);
  if (!write_whole(path, text))
    say("HEAR_REPORT: cannot write " + path + ", so here it is:\n" + text);
}

bool write_whole(const std::string& path, const std::string& text) {
  const std::string draft = path + "." + std::to_string(getpid()) + ".part";
  std::ofstream file(draft);
  file << text;
  file.close();
  if (file && std::rename(draft.c_str(), path.c_str()) == 0) return true;
  std::remove(draft.c_str());
  return false;
}

}  // namespace hear::shim
