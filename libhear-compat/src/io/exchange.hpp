// Short sealed messages by which the ranks of a file agree.
#pragma once

#include <span>
#include <type_traits>
#include <vector>

#include "message/messages.hpp"

namespace hear::shim {

// `all` has a place of equal size for each rank, and starts with this rank's item. It ends in the
// order of the ranks. Returns MPI_SUCCESS, or an error class after which the others may wait.
Task<int> allgather_bytes(std::shared_ptr<Context> context, std::uint64_t operation,
                          std::span<std::byte> all);

// Gathers each rank's plan for one call. A rank that has lost a message cannot tell who is waiting
// for it, so a failure ends the job under the name `call`.
template <typename Item>
Task<std::vector<Item>> share_plans(const char* call, std::shared_ptr<Context> context,
                                    std::uint64_t operation, Item own) {
  static_assert(std::has_unique_object_representations_v<Item>);
  std::vector<Item> all(context->geometry.local.size, own);
  Task<int> gathering = allgather_bytes(context, operation, std::as_writable_bytes(std::span(all)));
  const int error = co_await gathering;
  if (error != MPI_SUCCESS) abort_job(call, "the ranks could not agree on their parts of the file");
  co_return all;
}

// Ends once all ranks have called it, with this rank's error or else another's.
Task<int> share_error(std::shared_ptr<Context> context, std::uint64_t operation, int own);

}  // namespace hear::shim
