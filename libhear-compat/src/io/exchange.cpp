#include "io/exchange.hpp"

#include <algorithm>

namespace hear::shim {
namespace {

// One step of a dissemination: sends to the rank `distance` below, and receives from the one above.
Task<int> shift(const std::shared_ptr<Context>& context, std::uint64_t operation, int distance,
                std::span<std::byte> out, std::span<std::byte> in) {
  const int rank = context->geometry.rank;
  const int ranks = context->geometry.local.size;
  const std::int64_t tag = tag_of(operation);
  const OperationPtr receiving =
      start_receive(context, {(rank + distance) % ranks, tag, Stream::collectives}, Layout(in));
  const OperationPtr sending = start_send(
      context, {(rank + ranks - distance) % ranks, tag, Stream::collectives}, Layout(out));
  co_await receiving->ended;
  co_await sending->ended;
  co_return first_error(receiving->outcome.error, sending->outcome.error);
}

}  // namespace

// Bruck's algorithm. A rank that has lost a message would pass on zeros, so it stops there.
Task<int> allgather_bytes(std::shared_ptr<Context> context, std::uint64_t operation,
                          std::span<std::byte> all) {
  const int ranks = context->geometry.local.size;
  const std::size_t item_bytes = all.size() / ranks;
  for (int known = 1; known < ranks; known *= 2) {
    const std::size_t bytes = std::min(known, ranks - known) * item_bytes;
    Task<int> step =
        shift(context, operation, known, all.first(bytes), all.subspan(known * item_bytes, bytes));
    const int error = co_await step;
    if (error != MPI_SUCCESS) co_return error;
  }
  std::ranges::rotate(all, all.last(context->geometry.rank * item_bytes).begin());
  co_return MPI_SUCCESS;
}

Task<int> share_error(std::shared_ptr<Context> context, std::uint64_t operation, int own) {
  for (int distance = 1; distance < context->geometry.local.size; distance *= 2) {
    int theirs = MPI_SUCCESS;
    Task<int> step = shift(context, operation, distance, std::as_writable_bytes(std::span(&own, 1)),
                           std::as_writable_bytes(std::span(&theirs, 1)));
    const int error = co_await step;
    own = first_error(own, first_error(error, theirs));
  }
  co_return own;
}

}  // namespace hear::shim
