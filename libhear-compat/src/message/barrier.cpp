#include "message/messages.hpp"

namespace hear::shim {

// By dissemination, among both groups of an intercommunicator. A member that has lost a message
// still takes every step, and tells the others, so that none of them leaves as if all had come.
Task<int> barrier(std::shared_ptr<Context> context, std::uint64_t operation) {
  const int members = context->geometry.members();
  const int own = context->geometry.own_member();
  const bool is_awaited = !may_suspend();
  int error = MPI_SUCCESS;
  for (std::int64_t distance = 1, step = 0; distance < members; distance *= 2, ++step) {
    const std::int64_t tag = tag_of(operation, static_cast<int>(step));
    const Address to{static_cast<int>((own + distance) % members), tag, Stream::collectives};
    const Address from{static_cast<int>((own - distance + members) % members), tag,
                       Stream::collectives};
    int theirs = MPI_SUCCESS;
    const OperationPtr sending =
        start_send(context, to, Layout(std::as_writable_bytes(std::span(&error, 1))));
    const OperationPtr receiving = start_receive(
        context, from, Layout(std::as_writable_bytes(std::span(&theirs, 1))), is_awaited);
    co_await receiving->ended;
    co_await sending->ended;
    error = first_error(error, first_error(receiving->outcome.error, theirs));
  }
  co_return error;
}

}  // namespace hear::shim
