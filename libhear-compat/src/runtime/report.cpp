#include "runtime/report.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "base/failure.hpp"
#include "base/interposition.hpp"
#include "base/job.hpp"
#include "base/options.hpp"
#include "hear/scheme_table.hpp"
#include "hear/sealed.hpp"

namespace hear::shim {
namespace {

constexpr std::size_t kOffloadable = 0;
constexpr std::size_t kNodeLocal = 1;
constexpr std::size_t kFirstTraffic = 2;
constexpr std::size_t kFirstScheme = kFirstTraffic + 4;

// Calls and bytes of each row. The schemes' rows are in the order of their table.
using Totals = std::vector<std::array<std::uint64_t, 2>>;

Totals& own_totals() {
  static Totals& kTotals = *new Totals(kFirstScheme + all_schemes().size());
  return kTotals;
}

std::size_t row_of(const SchemeTraits& scheme) {
  return kFirstScheme + (&scheme - all_schemes().data());
}

struct Unprotected {
  std::mutex mutex;
  std::map<std::string, std::uint64_t> calls;
};

Unprotected& unprotected() {
  static Unprotected& kUnprotected = *new Unprotected;
  return kUnprotected;
}

std::chrono::system_clock::time_point start_time() {
  static const auto kStart = std::chrono::system_clock::now();
  return kStart;
}

// What some of the ranks did, and where.
struct Tally {
  void add(const Tally& other) {
    for (std::size_t row = 0; row < totals.size(); ++row) {
      totals[row][0] += other.totals.at(row)[0];
      totals[row][1] += other.totals.at(row)[1];
    }
    for (const auto& [name, calls] : other.unprotected) unprotected[name] += calls;
    hosts.insert(other.hosts.begin(), other.hosts.end());
  }

  Totals totals;
  std::map<std::string, std::uint64_t> unprotected;
  std::set<std::string> hosts;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tally, totals, unprotected, hosts)

Tally own_tally() {
  const std::lock_guard lock(unprotected().mutex);
  return {own_totals(), unprotected().calls, {host_name()}};
}

// Sums the tallies up a binomial tree, so that rank 0 gets the whole job's. They are sealed,
// because otherwise the network could hide an unprotected call from the report.
Tally gather_tallies(MPI_Comm job, int rank, int ranks, const Secret& secret) {
  Sealer sealer(secret, rank, ranks);
  Tally tally = own_tally();
  for (int step = 1; step < ranks - rank && (rank & step) == 0; step *= 2) {
    MPI_Status status;
    int bytes = 0;
    check(HEAR_REAL(Probe)(rank + step, 0, job, &status));
    PMPI_Get_count(&status, MPI_BYTE, &bytes);
    std::vector<std::byte> sealed(bytes);
    check(HEAR_REAL(Recv)(sealed.data(), bytes, MPI_BYTE, rank + step, 0, job, MPI_STATUS_IGNORE));
    std::vector<std::uint8_t> theirs(opened_size(sealed.size()));
    sealer.open(sealer.next_from(rank + step, 0), sealed,
                reinterpret_cast<std::byte*>(theirs.data()));
    tally.add(nlohmann::json::from_cbor(theirs).get<Tally>());
  }
  if (rank == 0) return tally;
  const int parent = rank & (rank - 1);
  const std::vector<std::uint8_t> ours = nlohmann::json::to_cbor(tally);
  std::vector<std::byte> sealed(sealed_size(ours.size()));
  sealer.seal(sealer.next_to(parent, 0), std::as_bytes(std::span(ours)), sealed.data());
  check(HEAR_REAL(Send)(sealed.data(), static_cast<int>(sealed.size()), MPI_BYTE, parent, 0, job));
  return tally;
}

void count(std::size_t row, std::size_t bytes) {
  std::atomic_ref(own_totals()[row][0]).fetch_add(1, std::memory_order_relaxed);
  std::atomic_ref(own_totals()[row][1]).fetch_add(bytes, std::memory_order_relaxed);
}

std::string in_utc(std::chrono::system_clock::time_point time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  char text[32] = "";
  std::strftime(text, sizeof(text), "%FT%TZ", gmtime_r(&seconds, &parts));
  return text;
}

std::vector<std::string> command_line() {
  std::ifstream file("/proc/self/cmdline");
  std::vector<std::string> words;
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words;
}

std::string as_json(const Tally& job, int ranks) {
  using Json = nlohmann::ordered_json;
  const auto row = [&](std::size_t index) {
    return Json{{"calls", job.totals[index][0]}, {"bytes", job.totals[index][1]}};
  };
  Json schemes;
  std::uint64_t bytes = 0;
  for (const SchemeTraits& scheme : all_schemes()) {
    if (!scheme.encrypts || scheme.make == nullptr) continue;
    schemes[std::string(scheme.name)] = row(row_of(scheme));
    bytes += job.totals[row_of(scheme)][1];
  }
  const auto offloadable_bytes = static_cast<double>(job.totals[kOffloadable][1]);
  const Json report{
      {"format", 1},
      {"shim_version", HEAR_VERSION},
      {"job_id", job_id()},
      {"start_time", in_utc(start_time())},
      {"end_time", in_utc(std::chrono::system_clock::now())},
      {"command", command_line()},
      {"hosts", job.hosts},
      {"ranks", ranks},
      {"protects", job.unprotected.empty() ? "all" : "partial"},
      {"authenticated", !options().pre_shared_key.empty()},
      {"bound_to_job", options().is_bound_to_job()},
      {"verified", options().verify},
      {"schemes", schemes},
      {"offloadable", row(kOffloadable)},
      {"offloadable_share", bytes > 0 ? offloadable_bytes / static_cast<double>(bytes) : 0},
      {"node_local", row(kNodeLocal)},
      {"point_to_point", row(kFirstTraffic)},
      {"collectives", row(kFirstTraffic + 1)},
      {"one_sided", row(kFirstTraffic + 2)},
      {"io", row(kFirstTraffic + 3)},
      {"key_bits", options().key_bits},
      {"unprotected", job.unprotected},
      {"uncovered_functions", uncovered_functions()}};
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string start_up_line() {
  const Options& chosen = options();
  std::string line = "reductions, messages and collectives are encrypted";
  if (chosen.trust_node) line += ", but may be in the clear inside a node";
  line += chosen.unprotected[static_cast<std::size_t>(Exposure::spawn)] == Policy::abort
              ? "; any other transfer stops the job"
              : "; allowed in the clear: spawn";
  line += ". " + chosen.summary();
  if (const std::vector<std::string> names = uncovered_functions(); !names.empty()) {
    line += " This build of the shim does not cover " + std::to_string(names.size()) +
            " of this MPI's functions, such as " + names.back() +
            ", and stops the job if one is called (rebuild it).";
  }
  return line;
}

void note_start_time() {
  start_time();
}

void count_reduction(std::string_view scheme, bool offloadable, std::size_t bytes) {
  if (options().report_path.empty()) return;
  count(row_of(traits_of(scheme)), bytes);
  if (offloadable) count(kOffloadable, bytes);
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

void write_report(MPI_Comm job, const Secret& secret) {
  int rank = 0;
  int ranks = 0;
  PMPI_Comm_rank(job, &rank);
  PMPI_Comm_size(job, &ranks);
  const Tally tally = gather_tallies(job, rank, ranks, secret);
  if (rank != 0) return;
  const std::string& path = options().report_path;
  const std::string text = as_json(tally, ranks);
  if (write_whole(path, text)) return;
  say("HEAR_REPORT: cannot write " + path + ", so here it is:");
  std::fputs(text.c_str(), stderr);
}

bool write_whole(const std::string& path, const std::string& text) {
  // The renaming would put a file in the place of a pipe, or of a device such as /dev/null.
  if (std::error_code error; std::filesystem::is_other(path, error)) return false;
  const std::string draft = path + "." + std::to_string(getpid()) + ".part";
  std::ofstream file(draft);
  file << text;
  file.close();
  if (file && std::rename(draft.c_str(), path.c_str()) == 0) return true;
  std::remove(draft.c_str());
  return false;
}

}  // namespace hear::shim
