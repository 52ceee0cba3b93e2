#include "outcome.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <simgrid/s4u.hpp>

#include "hear/sim/run/description.hpp"
#include "hear/sim/run/footprint.hpp"

namespace hear::sim::smpi {
namespace {

using Json = nlohmann::ordered_json;
namespace s4u = simgrid::s4u;

int records_file = -1;
bool has_exited = false;

void write_line(std::string_view line) {
  while (!line.empty()) {
    const ssize_t written = write(records_file, line.data(), line.size());
    if (written < 0) std::_Exit(EXIT_FAILURE);
    line.remove_prefix(static_cast<std::size_t>(written));
  }
}

void record(const Json& object) {
  write_line(object.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

// The heap may be damaged, so this allocates nothing. Rank -1 is SimGrid itself.
void record_sudden_end(const char* cause, int number) {
  const long rank = s4u::Actor::is_maestro() ? -1 : s4u::this_actor::get_pid() - 1;
  std::array<char, 128> line{};
  std::snprintf(line.data(), line.size(), "{\"%s\": %d, \"rank\": %ld, \"time_ps\": %lld}\n", cause,
                number, rank, std::llround(s4u::Engine::get_clock() * 1e12));
  write_line(line.data());
}

void on_signal(int number) {
  if (!has_exited) record_sudden_end("signal", number);
  std::_Exit(EXIT_FAILURE);
}

// A run-time library calls `exit` when it meets an error.
void on_process_exit(int status, void* /*argument*/) {
  if (!has_exited) record_sudden_end("ended_process", status);
}

Json describe_steps(const Workload& workload) {
  Json steps = Json::array();
  for (const WorkStep& step : workload.steps) {
    steps.push_back({{"name", step.name},
                     {"kind", kActionNames[static_cast<std::size_t>(step.action)]},
                     {"algorithm", kAlgorithmNames[static_cast<std::size_t>(step.algorithm)]},
                     {"dtype", name(step.dtype)},
                     {"op", name(step.op)},
                     {"passes", step.passes}});
  }
  return steps;
}

}  // namespace

void open_records(const std::string& path) {
  records_file = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
}

void record_start() {
  record({{"started", true}});
  static std::array<char, 1 << 16> signal_stack;  // a rank's own may have overflowed
  const stack_t stack{.ss_sp = signal_stack.data(), .ss_size = signal_stack.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_ONSTACK | SA_RESETHAND;
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP})
    sigaction(number, &action, nullptr);
  on_exit(on_process_exit, nullptr);
}

void record_results(const Model& model, const std::vector<Report>& reports,
                    const OutsideTheModel& outside) {
  for (const Report& report : reports) write_line(report.line() + "\n");
  const SwitchMemory memory = model.planner().switch_memory();
  record({{"plan",
           {{"steps", describe_steps(model.workload())},
            {"calls", Json::parse(describe_calls(model))},
            {"ideal", ideal_resources(model)},
            {"reserved_switch_memory_bytes", memory.reserved_bytes},
            {"line_rate_switch_memory_bytes", memory.line_rate_bytes}}},
          {"computing_ps", outside.computing_ps},
          {"messaging_ps", outside.messaging_ps},
          {"computations", outside.computations},
          {"messages", outside.messages},
          {"reductions_as_messages", outside.reductions}});
}

void record_exit(int status) {
  has_exited = true;
  record({{"exit_status", status}});
}

void stop_program(const std::string& reason, std::optional<int> exit_status) {
  record({{"failure", reason}, {"time_ps", std::llround(s4u::Engine::get_clock() * 1e12)}});
  if (exit_status) record_exit(*exit_status);
  std::fflush(nullptr);
  std::_Exit(EXIT_FAILURE);
}

void stop_on(const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  if (error != nullptr && error->failure() == Failure::value) {
    // The core blames this key for a value that a scheme refuses.
    constexpr std::string_view kKey = "allreduce.input: ";
    const std::string reason = error->what();
    stop_program(reason.substr(reason.starts_with(kKey) ? kKey.size() : 0), std::nullopt);
  }
  if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr)
    stop_program("the run ran out of memory", std::nullopt);
  write_line(failure_line(failure) + "\n");
  std::fflush(nullptr);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace hear::sim::smpi
