#include "collective/call.hpp"

#include <algorithm>
#include <string>

#include "base/options.hpp"
#include "runtime/report.hpp"

namespace hear::shim {
namespace {

// Every receive has at least this much room. If the ranks' counts differ, a message that is too
// long then usually still fits, and the library raises no error under the name of the shim's own
// call.
constexpr std::size_t kLeastRoomBytes = 768;

int class_of(int error) {
  int error_class = MPI_SUCCESS;
  if (error != MPI_SUCCESS) PMPI_Error_class(error, &error_class);
  return error_class;
}

// MPI_Intercomm_create and MPI_Comm_create_group may send on the communicator with a tag of the
// program's. These tags keep to the third quarter of the range, which programs have no cause to
// use.
int library_tag(const CollectiveCall& call) {
  const auto quarter = static_cast<std::uint64_t>(largest_tag(call.context->comm)) / 4;
  // An even modulus keeps blocking and nonblocking calls on different tags.
  return static_cast<int>(2 * quarter + call.index % (quarter & ~std::uint64_t{1}));
}

Task<Outcome> through_messages(CollectiveCall& call, int to, std::span<std::byte> out, int from,
                               std::span<std::byte> in) {
  const OperationPtr receiving = from != kNoPeer ? call.receive(from, Layout(in)) : nullptr;
  const OperationPtr sending = to != kNoPeer ? call.send(to, Layout(out)) : nullptr;
  if (receiving) co_await receiving->ended;
  if (sending) co_await sending->ended;
  if (sending && sending->outcome.error != MPI_SUCCESS) throw Refusal{sending->outcome.error};
  co_return receiving ? receiving->outcome : Outcome{};
}

Task<Outcome> through_library(CollectiveCall& call, int to, std::span<std::byte> out, int from,
                              std::span<std::byte> in) {
  MPI_Comm comm = call.context->comm;
  const int tag = library_tag(call);
  std::array<std::byte, kLeastRoomBytes> spare;  // NOLINT(*-member-init): the library fills it
  const std::span<std::byte> room = in.size() < spare.size() ? std::span<std::byte>(spare) : in;
  const int out_bytes = static_cast<int>(out.size());
  const int room_bytes = static_cast<int>(room.size());
  LibraryRequest receiving;
  if (call.is_blocking && !has_pending_work()) {
    send_held_messages();
    receiving.error = HEAR_REAL(Sendrecv)(out.data(), out_bytes, MPI_BYTE, to, tag, room.data(),
                                          room_bytes, MPI_BYTE, from, tag, comm, &receiving.status);
  } else {
    LibraryRequest sending;
    if (to != kNoPeer) {
      call.check(
          HEAR_REAL(Isend)(out.data(), out_bytes, MPI_BYTE, to, tag, comm, sending.handle()));
    }
    if (from != kNoPeer) {
      call.check(
          HEAR_REAL(Irecv)(room.data(), room_bytes, MPI_BYTE, from, tag, comm, receiving.handle()));
      receiving.track();
    }
    if (to != kNoPeer) {
      sending.track();
      co_await sending.completed;
    }
    if (from != kNoPeer) co_await receiving.completed;
    call.check(sending.error);
  }
  if (class_of(receiving.error) == MPI_ERR_TRUNCATE) {
    call.was_raised = call.comm_raises_errors;
    co_return Outcome{.error = MPI_ERR_TRUNCATE};
  }
  call.check(receiving.error);
  if (from == kNoPeer) co_return Outcome{};
  int received = 0;
  check(HEAR_REAL(Get_count)(&receiving.status, MPI_BYTE, &received));
  if (received > std::ssize(in)) co_return Outcome{.error = MPI_ERR_TRUNCATE};
  if (room.data() != in.data()) std::copy_n(room.data(), received, in.data());
  co_return Outcome{.bytes = static_cast<std::size_t>(received)};
}

}  // namespace

// The groups of an intercommunicator are numbered as one, so their pads differ.
CollectiveState::CollectiveState(const Context& context)
    : keys(context.secret.derive("collectives"), context.geometry.own_member(),
           context.geometry.members(), options().key_bits),
      nonblocking_keys(context.secret.derive("nonblocking collectives"),
                       context.geometry.own_member(), context.geometry.members(),
                       options().key_bits) {}

CollectiveState& state_of(Context& context) {
  if (!context.collectives) context.collectives = std::make_shared<CollectiveState>(context);
  return *context.collectives;
}

OperationPtr CollectiveCall::send(int member, const Layout& data, int step) const {
  if (is_reported && is_trusted(*context, member)) {
    count_node_local(data.bytes());
  } else if (is_reported) {
    count_sealed(Traffic::collective, data.bytes());
  }
  return start_send(context, {member, tag_of(index, step), Stream::collectives}, data,
                    {.is_awaited = is_blocking});
}

std::optional<CallOrder::Ticket> CollectiveCall::join_call_order() const {
  if (!is_blocking) return std::optional<CallOrder::Ticket>(std::in_place, context->call_order);
  context->call_order.wait_until_idle();
  return std::nullopt;
}

void CollectiveCall::complete(LibraryRequest& request) const {
  if (!is_blocking || has_pending_work()) return request.track();
  send_held_messages();
  request.error = HEAR_REAL(Wait)(request.handle(), &request.status);
  request.completed.reset();
  request.completed.set();
}

Task<Outcome> send_and_receive(CollectiveCall& call, int to, std::span<std::byte> out, int from,
                               std::span<std::byte> in) {
  return (call.has_library_comm() ? through_library : through_messages)(call, to, out, from, in);
}

Task<int> wait_for_all(std::span<const OperationPtr> operations) {
  int error = MPI_SUCCESS;
  for (const OperationPtr& operation : operations) {
    co_await operation->ended;
    error = first_error(error, operation->outcome.error);
  }
  co_return error;
}

Task<int> ended_task(int error) {
  co_return error;
}

int counts_differ(const char* collective) {
  say(std::string(collective) + ": the ranks' counts and datatypes do not give the same lengths");
  return MPI_ERR_TRUNCATE;
}

}  // namespace hear::shim
