#include <array>

#include "message/messages.hpp"

namespace hear::shim {
namespace {

// The errors and flags of all the members from which this one has heard, directly or indirectly.
struct BarrierState {
  int error = MPI_SUCCESS;
  std::array<int, 2> flags{~0, ~0};  // the bitwise and of each group's

  Layout as_layout() { return Layout(std::as_writable_bytes(std::span(this, 1))); }
};

int index_of(Group group) {
  return group.first == 0 ? 0 : 1;
}

// A dissemination barrier over all members, which on an intercommunicator are both groups. A member
// that has lost a message still takes every step and passes the error on, so that no member wrongly
// concludes that all have arrived.
Task<int> disseminate(std::shared_ptr<Context> context, std::uint64_t operation, int* flag) {
  const Geometry& geometry = context->geometry;
  const int members = geometry.members();
  const int own = geometry.own_member();
  const bool is_awaited = !may_suspend();
  BarrierState known;
  if (flag != nullptr) known.flags[index_of(geometry.local)] = *flag;
  for (std::int64_t distance = 1, step = 0; distance < members; distance *= 2, ++step) {
    const std::int64_t tag = tag_of(operation, static_cast<int>(step));
    const Address to{static_cast<int>((own + distance) % members), tag, Stream::collectives};
    const Address from{static_cast<int>((own - distance + members) % members), tag,
                       Stream::collectives};
    BarrierState theirs;
    const OperationPtr sending = start_send(context, to, known.as_layout());
    const OperationPtr receiving = start_receive(context, from, theirs.as_layout(), is_awaited);
    co_await receiving->ended;
    co_await sending->ended;
    known.error = first_error(known.error, first_error(receiving->outcome.error, theirs.error));
    known.flags[0] &= theirs.flags[0];
    known.flags[1] &= theirs.flags[1];
  }
  if (flag != nullptr) *flag = known.flags[index_of(geometry.peers())];
  co_return known.error;
}

}  // namespace

Task<int> barrier(std::shared_ptr<Context> context, std::uint64_t operation) {
  return disseminate(std::move(context), operation, nullptr);
}

Task<int> agree(std::shared_ptr<Context> context, std::uint64_t operation, int& flag) {
  return disseminate(std::move(context), operation, &flag);
}

}  // namespace hear::shim
