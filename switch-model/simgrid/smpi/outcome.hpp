// The records of a run, which go to a file since standard output belongs to the program.
#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "hear/sim/run/model.hpp"

namespace hear::sim::smpi {

// What went through SMPI and not through the switch model. Times are those of all ranks together.
struct OutsideTheModel {
  double computing_ps = 0;
  double messaging_ps = 0;
  std::uint64_t computations = 0;
  std::uint64_t messages = 0;
  std::map<std::string, std::uint64_t> reductions;  // by why the model could not take them
};

void open_records(const std::string& path);

// From here on, a signal or an `exit` that ends the process is recorded as the program's failure.
void record_start();
void record_results(const Model& model, const std::vector<Report>& reports,
                    const OutsideTheModel& outside);
void record_exit(int status);

// These end the process. `stop_on` decides whether the program, the scenario or the simulator is at
// fault.
[[noreturn]] void stop_program(const std::string& reason, std::optional<int> exit_status);
[[noreturn]] void stop_on(const std::exception& failure);

}  // namespace hear::sim::smpi
