#include "hear/sim/program/programs.hpp"

#include <utility>

namespace hear::sim {
namespace {

class OneOperation final : public Program {
 public:
  explicit OneOperation(Operation operation) : operation_(std::move(operation)) {}

  std::optional<Operation> next() override { return std::exchange(operation_, std::nullopt); }
  std::pair<double, double> progress() const override { return {0, 1}; }

 private:
  std::optional<Operation> operation_;
};

}  // namespace

Programs::Programs(const Workload& workload, const Abridgement& abridged,
                   const std::vector<std::uint32_t>& communicators)
    : workload_(workload),
      replicas_(abridged.replicas.value_or(UINT32_MAX)),
      is_one_step_(abridged.only_step && !workload.is_single_call) {
  if (!is_one_step_) return;
  for (const std::uint32_t id : communicators) {
    const std::vector<std::uint32_t>& ranks = workload.communicators[id];
    for (std::uint32_t member = 0; member < ranks.size(); ++member) {
      operations_[ranks[member]] = {
          .step = *abridged.only_step, .communicator = id, .member = member};
    }
  }
}

std::unique_ptr<Program> Programs::of(std::uint32_t rank) const {
  if (!runs(rank)) return nullptr;
  if (is_one_step_) return std::make_unique<OneOperation>(operations_.at(rank));
  return workload_.program(rank);
}

}  // namespace hear::sim
