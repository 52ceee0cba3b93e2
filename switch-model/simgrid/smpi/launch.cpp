#include "launch.hpp"

#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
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
  std::map<std::uint32_t, std::jmp_buf> exits;  // of the ranks that are in `main`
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

void allow_files_for_all_ranks() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// The program's arguments stay out of these, since SimGrid would take `--help` for its own.
void run(std::span<char*> options) {
  // SMPI hands the program's name to a shell, unquoted.
  const std::filesystem::path plain_name = launch().folder + "/program";
  std::filesystem::create_symlink(launch().command[0], plain_name);
  std::vector<char*> arguments{launch().command[0], own_path()};
  arguments.insert(arguments.end(), options.begin(), options.end());
  const auto count = static_cast<int>(arguments.size());
  arguments.push_back(nullptr);
  smpi_main(plain_name.c_str(), count, arguments.data());
}

}  // namespace

// SMPI is given this library as its platform file, and calls this to build the platform.
HEAR_EXPORT void load_platform(const s4u::Engine& /*engine*/) {
  s4u::Engine::set_config("smpi/tmpdir", launch().folder);
  Job::begin(Spec(launch().spec), launch().platform);
}

void exit_rank(int status) {
  if (s4u::Actor::is_maestro() || !launch().exits.contains(Job::rank())) std::exit(status);
  Job::current().note_exit(status);
  std::longjmp(launch().exits[Job::rank()], 1);  // callers take `exit` for noexcept
}

}  // namespace hear::sim::smpi

// Each rank may change its arguments, and Fortran's library keeps them beyond the rank's end.
void hear_smpi_run_rank(int (*program_main)(int, char**, char**)) {
  using namespace hear::sim::smpi;
  auto& arguments = *new std::vector<char*>;
  for (const char* word : launch().command) arguments.push_back(strdup(word));
  arguments.push_back(nullptr);
  if (setjmp(launch().exits[Job::rank()]) == 0) {
    Job::current().note_exit(
        program_main(static_cast<int>(arguments.size() - 1), arguments.data(), environ));
  }
  launch().exits.erase(Job::rank());
}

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
  allow_files_for_all_ranks();
  std::ostringstream spec;
  spec << std::ifstream(argv[1]).rdbuf();
  launch() = {spec.str(),
              argv[2],
              {.flops_per_s = std::strtod(argv[3], nullptr),
               .has_scenario_latencies = std::string_view(argv[4]) == "scenario"},
              {dashes + 1, end}};
  open_records(launch().folder + "/records");
  try {
    run({argv + kFixedArguments, dashes});
    std::fflush(nullptr);
    record_exit(Job::current().exit_status().value_or(0));
  } catch (const std::exception& failure) {
    stop_on(failure);
  }
  return 0;
}
