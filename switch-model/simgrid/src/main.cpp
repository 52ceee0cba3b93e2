// hearsim-simgrid SPECFILE: one run, reported as JSON lines on standard output.
#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

#include "engine.hpp"

namespace {

int run(const std::string& argument) {
  using namespace hear::sim;
  try {
    if (argument == "--version") {
      print_line(simgrid_version());
      return EXIT_SUCCESS;
    }
    std::ifstream file(argument);
    if (!file) hear::refuse("usage: hearsim-simgrid SPECFILE");
    std::ostringstream text;
    text << file.rdbuf();
    // Never freed, like the engine.
    static const Model& kModel = *new Model(Spec(text.view()));
    for (const Report& report : run_on_simgrid(kModel)) print_line(report.line());
    return EXIT_SUCCESS;
  } catch (const std::exception& failure) {
    print_line(failure_line(failure));
    return EXIT_FAILURE;
  }
}

}  // namespace

int main(int argc, char** argv) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Skips SimGrid's teardown; every line has been flushed.
  std::_Exit(run(argc == 2 ? argv[1] : ""));
}
