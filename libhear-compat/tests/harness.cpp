#include "harness.hpp"

#include <sys/resource.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <vector>

namespace harness {
namespace {

struct Case {
  void (*body)();
  Start start;
};

std::map<std::string, Case>& cases() {
  static std::map<std::string, Case> all;
  return all;
}

std::atomic<int> checks = 0;
std::atomic<int> failures = 0;
int world_rank = -1;
const char* path = nullptr;

[[noreturn]] void give_up(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  std::_Exit(2);
}

const Case& case_named(const std::string& name) {
  if (!cases().contains(name)) give_up("there is no case named " + name);
  return cases().at(name);
}

// The tallies are gathered, so that no reduction under test decides the verdict.
bool passed_everywhere() {
  const int own[] = {checks.exchange(0), failures.exchange(0)};
  std::vector<int> all(2 * static_cast<std::size_t>(size_of()));
  MPI_Allgather(own, 2, MPI_INT, all.data(), 2, MPI_INT, MPI_COMM_WORLD);
  bool checked = false;
  for (std::size_t i = 0; i < all.size(); i += 2) {
    if (all[i + 1] > 0) return false;
    checked |= all[i] > 0;
  }
  return checked;
}

void announce(bool passed, const char* name) {
  std::printf("%s %s\n", passed ? "passed" : "FAILED", name);
  std::fflush(stdout);
}

int run(int argc, char** argv) {
  path = argv[0];
  if (argc < 2) give_up("name the cases to run");
  if (const Case& first = case_named(argv[1]); first.start == Start::own) {
    first.body();
    announce(checks > 0 && failures == 0, argv[1]);
    return failures > 0 ? 1 : 0;
  }
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  world_rank = rank_in();
  bool all_passed = true;
  for (int i = 1; i < argc; ++i) {
    case_named(argv[i]).body();
    const bool passed = passed_everywhere();
    if (world_rank == 0) announce(passed, argv[i]);
    all_passed &= passed;
  }
  MPI_Finalize();
  return all_passed ? 0 : 1;
}

}  // namespace

bool add_case(const char* name, void (*body)(), Start start) noexcept {
  return cases().emplace(name, Case{body, start}).second;
}

bool check(bool holds, const std::string& what, std::source_location where) {
  constexpr int kMostPrinted = 20;
  ++checks;
  if (!holds && failures++ < kMostPrinted) {
    std::fprintf(stderr, "%s:%u: rank %d: %s\n", where.file_name(), where.line(), world_rank,
                 what.c_str());
  }
  return holds;
}

int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

int error_class(int code) {
  int found = 0;
  MPI_Error_class(code, &found);
  return found;
}

const char* program_path() {
  return path;
}

long peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

long thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

double parameter(const char* name, double fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtod(text, nullptr) : fallback;
}

void* preloaded_symbol(const char* name) {
  void* symbol = dlsym(RTLD_DEFAULT, name);
  if (symbol == nullptr) give_up(std::string("no preloaded library has ") + name);
  return symbol;
}

}  // namespace harness

int main(int argc, char** argv) {
  return harness::run(argc, argv);
}
