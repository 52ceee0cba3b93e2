#include "one_sided/protocol.hpp"

#include <utility>

namespace hear::shim::one_sided {
namespace {

Task<> keep_until_sent(OperationPtr send, [[maybe_unused]] Bytes bytes) {
  co_await send->ended;
  mismatch_or_abort(send->outcome.error);
}

}  // namespace

void send_bytes(const std::shared_ptr<Context>& context, Address to, Bytes bytes,
                bool may_be_held) {
  OperationPtr send = start_send(context, to, Layout(bytes), {.may_be_held = may_be_held});
  if (send->ended.is_set()) {
    mismatch_or_abort(send->outcome.error);
  } else {
    in_background([&] { return keep_until_sent(std::move(send), std::move(bytes)); });
  }
}

int mismatch_or_abort(int message_error) {
  const bool is_mismatch = message_error == MPI_ERR_TRUNCATE || message_error == MPI_ERR_TYPE;
  if (message_error == MPI_SUCCESS || is_mismatch) return message_error;
  abort_job("a one-sided call",
            "a message failed authentication or could not be delivered, so the window's contents "
            "cannot be trusted");
}

}  // namespace hear::shim::one_sided
