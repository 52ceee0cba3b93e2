#include "launch.hpp"

#include <dlfcn.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <span>
#include <sstream>

#include "job.hpp"

namespace hear::sim::smpi {
namespace {

constexpr int kFixedArguments = 5;

// What `load_platform` needs, which SMPI calls without arguments of ours.
struct Launch {
  std::string spec;
  std::string folder;
  PlatformOptions platform;
  std::span<char*> command;
  std::vector<char*> simgrid_arguments;
};

Launch& launch() {
  static auto& only = *new Launch;
  return only;
}

char* own_path() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&launch), &library);
  return const_cast<char*>(library.dli_fname);
}

// SimGrid would take `--help` or `--` among the program's arguments for its own. So it parses
// placeholders, and `load_platform` puts the real arguments in their place.
int run(std::span<char*> options) {
  static std::string placeholder = "argument";
  std::vector<char*>& arguments = launch().simgrid_arguments;
  arguments = {launch().command[0], own_path()};
  arguments.insert(arguments.end(), launch().command.size() - 1, placeholder.data());
  arguments.insert(arguments.end(), options.begin(), options.end());
  const auto count = static_cast<int>(arguments.size());
  arguments.push_back(nullptr);
  return smpi_main(launch().command[0], count, arguments.data());
}

}  // namespace

// SMPI is given this library as its platform file, and calls this to build the platform.
HEAR_EXPORT void load_platform(const s4u::Engine& /*engine*/) {
  std::ranges::copy(launch().command.subspan(1), launch().simgrid_arguments.begin() + 2);
  s4u::Engine::set_config("smpi/tmpdir", launch().folder);
  Job::begin(Spec(launch().spec), launch().platform);
}

}  // namespace hear::sim::smpi

int hear_smpi_main(int argc, char** argv) {
  using namespace hear::sim::smpi;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  if (dashes - argv < kFixedArguments || end - dashes < 2) {
    std::fputs("hearsim-smpi is started by `hear simulate SCENARIO -- PROGRAM`\n", stderr);
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // so that a crash loses no line
  std::ostringstream spec;
  spec << std::ifstream(argv[1]).rdbuf();
  launch() = {spec.str(),
              argv[2],
              {.flops_per_s = std::strtod(argv[3], nullptr),
               .has_scenario_latencies = std::string_view(argv[4]) == "scenario"},
              {dashes + 1, end}};
  open_records(launch().folder + "/records");
  try {
    record_exit(run({argv + kFixedArguments, dashes}));
  } catch (const std::exception& failure) {
    stop_on(failure);
  }
  return 0;
}
