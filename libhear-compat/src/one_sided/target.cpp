#include "one_sided/target.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/buffer.hpp"

namespace hear::shim::one_sided {
namespace {

Request request_in(const Bytes& message) {
  Request request;
  std::memcpy(&request, message.data(), sizeof(request));
  return request;
}

// A forged put leaves zeros in the window, which must not be served to others meanwhile.
Task<Outcome> checked_at_once(OperationPtr receive) {
  co_await receive->ended;
  co_return Outcome{.error = mismatch_or_abort(receive->outcome.error)};
}

}  // namespace

void Target::start() {
  if (context_->geometry.members() == 1) return;
  work_.begin();
  listener_ = in_background([this] { return listen(); });
}

void Target::stop() {
  if (!listener_) return;
  send_bytes(context_, {context_->geometry.rank, kRequestTag},
             bytes_of(Request{.kind = Kind::stop}));
  listener_->get();
  listener_.reset();
  work_.end();
}

Task<> Target::listen() try {
  Bytes message(kLongestRequestBytes);
  for (;;) {
    const OperationPtr receive =
        start_receive(context_, {MPI_ANY_SOURCE, kRequestTag}, Layout(message));
    co_await receive->ended;
    const Outcome& came = receive->outcome;
    check(mismatch_or_abort(came.error));
    if (request_in(message).kind == Kind::stop) co_return;

    Client& client = clients_.try_emplace(came.source, Client{.rank = came.source}).first->second;
    bool was_idle = false;
    {
      const std::lock_guard lock(mutex_);
      was_idle = client.requests.empty();
      client.requests.emplace_back(message.data(), message.data() + came.bytes);
    }
    if (was_idle) serve(client);
  }
} catch (const std::exception& failure) {
  abort_job("a one-sided call", failure);
}

Task<> Target::serve(Client& client) {
  // The window may be freed right after the last answer.
  const std::shared_ptr<Target> self = shared_from_this();
  const auto first_request = [&](bool drop_one) -> const Bytes* {
    const std::lock_guard lock(mutex_);
    if (drop_one) client.requests.pop_front();
    return client.requests.empty() ? nullptr : &client.requests.front();
  };
  for (const Bytes* message = first_request(false); message; message = first_request(true)) {
    const Request request = request_in(*message);
    if (request.kind >= Kind::lock_shared) {
      Task<> task = synchronise(client, request);
      co_await task;
      continue;
    }

    const std::byte* const data = message->data() + sizeof(Request);
    const std::byte* description = data + request.data_bytes;
    Bytes long_description;
    if (!request.holds_description()) {
      long_description.resize(request.description_bytes);
      description = long_description.data();
      const OperationPtr receive = start_receive(
          context_, address_of(client.rank, request, Part::description), Layout(long_description));
      co_await receive->ended;
      check(mismatch_or_abort(receive->outcome.error));
    }

    const Place place = locate(request, {description, request.description_bytes});
    if (!place.layout && !fetches(request.kind)) client.note(MPI_ERR_RMA_RANGE);
    if (request.kind == Kind::put) {
      put(client, request, place, data);
    } else if (request.kind == Kind::get) {
      get(client, request, place);
    } else if (request.is_short()) {
      update(client, request, place, data);
    } else {
      Task<> task = update_in_pieces(client, request, place);
      co_await task;
    }
  }
}

Task<> Target::synchronise(Client& client, Request request) {
  for (; !client.transfers.empty(); client.transfers.pop_front()) {
    Operation& transfer = *client.transfers.front();
    co_await transfer.ended;
    client.note(mismatch_or_abort(transfer.outcome.error));
  }
  if (request.kind >= Kind::lock_shared && request.kind <= Kind::lock_exclusive) {
    Event granted;
    locks.acquire(request.kind == Kind::lock_exclusive, granted,
                  request.kind == Kind::lock_for_all);
    co_await granted;
  }
  if (request.kind == Kind::unlock) locks.release();
  send_bytes(context_, address_of(client.rank, request, Part::reply),
             bytes_of(std::exchange(client.error, MPI_SUCCESS)));
  if (request.kind == Kind::complete) ++completions;
}

void Target::Client::add_transfer(OperationPtr transfer) {
  transfers.push_back(std::move(transfer));
  for (; !transfers.empty() && transfers.front()->ended.is_set(); transfers.pop_front())
    note(mismatch_or_abort(transfers.front()->outcome.error));
}

Target::Place Target::locate(const Request& request, std::span<const std::byte> description) const {
  if (description.empty()) {
    return {memory.locate(request.displacement, request.offset_bytes, request.bytes),
            PMPI_Type_f2c(request.basic_type)};
  }
  const auto typemap = Typemap::parse(description, context_->private_comm);
  const std::size_t count = (request.bytes + typemap->size() - 1) / typemap->size();
  return {memory.locate(request.displacement, count, typemap), typemap->basic_type()};
}

// Long data that is out of range is received all the same, into nothing, so that its send ends.
void Target::put(Client& client, const Request& request, const Place& place,
                 const std::byte* data) {
  if (!request.is_short()) {
    const OperationPtr receive = start_receive(
        context_, address_of(client.rank, request, Part::data), place.layout.value_or(Layout()));
    client.add_transfer(
        operation_of("a one-sided call", in_background([&] { return checked_at_once(receive); })));
  } else if (place.layout) {
    Cursor(*place.layout).write(0, {data, request.bytes});
  }
}

void Target::get(Client& client, const Request& request, const Place& place) {
  client.add_transfer(start_send(context_, address_of(client.rank, request, Part::reply),
                                 place.layout.value_or(Layout()), {.may_be_held = true}));
}

void Target::update(Client& client, const Request& request, const Place& place,
                    const std::byte* data) {
  Bytes before(place.layout && fetches(request.kind) ? request.bytes : 0);
  if (place.layout && request.kind == Kind::compare_and_swap) {
    memory.compare_and_swap(*place.layout, data, before.data());
  } else if (place.layout) {
    const Accumulator accumulator(PMPI_Op_f2c(request.op), place.basic_type,
                                  context_->private_comm);
    memory.accumulate(accumulator, Cursor(*place.layout), 0, request.bytes, data,
                      before.empty() ? nullptr : before.data());
  }
  if (fetches(request.kind))
    send_bytes(context_, address_of(client.rank, request, Part::reply), std::move(before), true);
}

Task<> Target::update_in_pieces(Client& client, Request request, Place place) {
  const Accumulator accumulator(PMPI_Op_f2c(request.op), place.basic_type, context_->private_comm);
  const std::size_t piece_bytes = std::min(accumulator.piece_bytes(), request.bytes);
  const bool replies = fetches(request.kind);
  const Buffer operand(accumulator.has_operand() ? piece_bytes : 0);
  const Buffer before(replies ? piece_bytes : 0);
  for (std::size_t position = 0; position < request.bytes; position += piece_bytes) {
    const std::size_t bytes = std::min(piece_bytes, request.bytes - position);
    if (accumulator.has_operand()) {
      const OperationPtr receive = start_receive(
          context_, address_of(client.rank, request, Part::data), Layout({operand.data(), bytes}));
      co_await receive->ended;
      check(mismatch_or_abort(receive->outcome.error));
    }
    if (place.layout) {
      memory.accumulate(accumulator, Cursor(*place.layout), position, bytes, operand.data(),
                        replies ? before.data() : nullptr);
    }
    if (replies) {
      const OperationPtr send =
          start_send(context_, address_of(client.rank, request, Part::reply),
                     Layout({before.data(), place.layout ? bytes : 0}), {.is_synchronous = true});
      co_await send->ended;
      check(mismatch_or_abort(send->outcome.error));
    }
  }
}

}  // namespace hear::shim::one_sided
