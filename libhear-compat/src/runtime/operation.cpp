#include "runtime/operation.hpp"

#include <string>
#include <utility>

namespace hear::shim {
namespace {

Task<> finish_with(const char* call, OperationPtr operation, Task<Outcome> task) {
  Outcome outcome;
  try {
    outcome = co_await task;
  } catch (const Refusal& refusal) {
    if (*refusal.what() != '\0') say(call + (": " + std::string(refusal.what())));
    outcome.error = refusal.error_class;
  } catch (const std::exception& failure) {
    abort_job(call, failure);
  }
  operation->finish(outcome);
}

}  // namespace

void Outcome::write_to(MPI_Status* status) const {
  if (status == MPI_STATUS_IGNORE) return;
  status->MPI_SOURCE = source;
  status->MPI_TAG = static_cast<int>(tag);
  PMPI_Status_set_cancelled(status, cancelled ? 1 : 0);
  PMPI_Status_set_elements_x(status, MPI_BYTE, static_cast<MPI_Count>(bytes));
}

OperationPtr ended_with(const Outcome& outcome) {
  auto operation = std::make_shared<Operation>(true);
  operation->finish(outcome);
  return operation;
}

const OperationPtr& ended_well() {
  static const OperationPtr& kEnded = *new OperationPtr(ended_with({}));
  return kEnded;
}

OperationPtr operation_of(const char* call, Task<Outcome> task, bool is_awaited) {
  auto operation = std::make_shared<Operation>(is_awaited);
  in_background([&] { return finish_with(call, operation, std::move(task)); });
  return operation;
}

}  // namespace hear::shim
