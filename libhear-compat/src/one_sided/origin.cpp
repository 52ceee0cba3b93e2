#include "one_sided/origin.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/buffer.hpp"

namespace hear::shim::one_sided {
namespace {

constexpr std::size_t kMostUnflushedBytes = std::size_t{2} << 20;
constexpr std::size_t kBookkeepingBytes = 512;  // of one access

int error_of_reply(const Outcome& outcome, std::size_t expected_bytes) {
  return first_error(mismatch_or_abort(outcome.error),
                     outcome.bytes < expected_bytes ? MPI_ERR_RMA_RANGE : MPI_SUCCESS);
}

Task<Outcome> checked_reply(OperationPtr receive, std::size_t expected_bytes) {
  co_await receive->ended;
  co_return Outcome{.bytes = expected_bytes,
                    .error = error_of_reply(receive->outcome, expected_bytes)};
}

// Each piece waits for its receive, so that pieces cannot pile up at the target.
Task<Outcome> accumulate_in_pieces(std::shared_ptr<Context> context, Request request, Access access,
                                   Accumulator accumulator) {
  const std::size_t piece_bytes = std::min(accumulator.piece_bytes(), access.bytes);
  const bool has_result = fetches(access.kind);
  const Cursor data(access.data);
  const Cursor result(access.result);
  const Buffer operand(accumulator.has_operand() && !access.data.contiguous() ? piece_bytes : 0);
  const Buffer before(has_result ? piece_bytes : 0);
  Outcome outcome{.bytes = access.bytes};
  for (std::size_t position = 0; position < access.bytes; position += piece_bytes) {
    const std::size_t bytes = std::min(piece_bytes, access.bytes - position);
    if (accumulator.has_operand()) {
      auto* piece = const_cast<std::byte*>(data.read(position, {operand.data(), bytes}));
      const OperationPtr send = start_send(context, address_of(access.rank, request, Part::data),
                                           Layout({piece, bytes}), {.is_synchronous = true});
      co_await send->ended;
      check(mismatch_or_abort(send->outcome.error));
    }
    if (has_result) {
      const OperationPtr receive = start_receive(
          context, address_of(access.rank, request, Part::reply), Layout({before.data(), bytes}));
      co_await receive->ended;
      outcome.error = first_error(outcome.error, error_of_reply(receive->outcome, bytes));
      if (outcome.error == MPI_SUCCESS) result.write(position, {before.data(), bytes});
    }
  }
  co_return outcome;
}

// A type from MPI_Type_create_f90_real and the like has no handle that other ranks know.
bool needs_description(const Access& access) {
  const Typemap& typemap = *access.typemap;
  if (!typemap.is_contiguous(access.bytes > typemap.size() ? 2 : 1)) return true;
  if (access.kind != Kind::accumulate && access.kind != Kind::get_accumulate) return false;
  return typemap.basic_type() == MPI_DATATYPE_NULL ||
         combiner_of(typemap.basic_type()) != MPI_COMBINER_NAMED;
}

}  // namespace

void Origin::send_request(Request& request, const Access& access) {
  Bytes description;
  if (needs_description(access)) {
    description = access.typemap->serialize();
    request.description_bytes = description.size();
  } else {
    const bool accumulates = access.kind == Kind::accumulate || access.kind == Kind::get_accumulate;
    request.offset_bytes = access.typemap->true_bounds().lower;
    request.basic_type = PMPI_Type_c2f(accumulates ? access.typemap->basic_type() : MPI_BYTE);
  }
  if (request.is_short()) request.data_bytes = static_cast<std::uint16_t>(access.data.bytes());

  Bytes message(sizeof(request) + request.data_bytes);
  std::memcpy(message.data(), &request, sizeof(request));
  if (request.data_bytes > 0)
    Cursor(access.data).copy_out(0, std::span(message).subspan(sizeof(request)));
  if (request.holds_description())
    message.insert(message.end(), description.begin(), description.end());
  unflushed_bytes_ += kBookkeepingBytes + request.data_bytes + request.description_bytes;
  send_bytes(context_, {rank_, kRequestTag}, std::move(message), request.is_short());
  if (!request.holds_description())
    send_bytes(context_, address_of(rank_, request, Part::description), std::move(description));
}

OperationPtr Origin::start(const Access& access, bool has_request) {
  if (unflushed_bytes_ > kMostUnflushedBytes) {
    ask(Kind::flush);
    wait();
  }
  Request request{.kind = access.kind,
                  .number = requests_++,
                  .op = PMPI_Op_c2f(access.op),
                  .displacement = access.displacement,
                  .bytes = access.bytes};
  send_request(request, access);

  Pending rest;  // stays empty if the request held the whole access
  if (access.kind == Kind::get || (fetches(access.kind) && request.is_short())) {
    rest.operation =
        start_receive(context_, address_of(rank_, request, Part::reply), access.result);
    rest.reply_bytes = access.bytes;
    if (has_request) {
      rest.operation =
          operation_of("a one-sided call",
                       in_background([&] { return checked_reply(rest.operation, access.bytes); }));
    }
  } else if (access.kind == Kind::put && !request.is_short()) {
    rest.operation = start_send(context_, address_of(rank_, request, Part::data), access.data);
    // Unless it is chopped, it may arrive before the target can take it.
    unflushed_bytes_ += std::min(access.bytes, kMostUnflushedBytes / 64);
  } else if (!request.is_short()) {
    const Accumulator accumulator(access.op, access.typemap->basic_type(), context_->private_comm);
    unflushed_bytes_ += std::min(access.bytes, accumulator.piece_bytes());
    rest.operation =
        operation_of("a one-sided call", in_background([&] {
                       return accumulate_in_pieces(context_, request, access, accumulator);
                     }));
  }

  OperationPtr operation;
  if (has_request) operation = rest.operation ? rest.operation : ended_well();
  const std::lock_guard lock(mutex_);
  needs_flush_ |= !fetches(access.kind);
  if (rest.operation) pending_.push_back(std::move(rest));
  retire_ended();
  return operation;
}

// The answer is pending from the moment that `needs_flush_` is cleared, so a flush by another
// thread waits for it too.
void Origin::ask(Kind kind) {
  unflushed_bytes_ = 0;
  if (kind == Kind::flush) {
    const std::lock_guard lock(mutex_);
    if (!needs_flush_) return;
  }
  const Request request{.kind = kind, .number = requests_++};
  Pending reply{.answer = std::make_unique<int>(MPI_SUCCESS)};
  reply.operation = start_receive(context_, address_of(rank_, request, Part::reply),
                                  Layout(std::as_writable_bytes(std::span(reply.answer.get(), 1))));
  {
    const std::lock_guard lock(mutex_);
    needs_flush_ = false;
    pending_.push_back(std::move(reply));
  }
  send_bytes(context_, {rank_, kRequestTag}, bytes_of(request));
}

void Origin::wait() {
  std::unique_lock lock(mutex_);
  const std::uint64_t all = retired_ + pending_.size();
  for (retire_ended(); retired_ < all; retire_ended()) {
    const OperationPtr first = pending_.front().operation;
    lock.unlock();
    first->wait();
    lock.lock();
  }
}

int Origin::take_error() {
  const std::lock_guard lock(mutex_);
  return std::exchange(error_, MPI_SUCCESS);
}

void Origin::retire_ended() {
  for (; !pending_.empty() && pending_.front().operation->ended.is_set(); pending_.pop_front()) {
    const Pending& first = pending_.front();
    const Outcome& outcome = first.operation->outcome;
    // A range error has come through `checked_reply` or `accumulate_in_pieces`.
    const int error = outcome.error == MPI_ERR_RMA_RANGE
                          ? outcome.error
                          : error_of_reply(outcome, first.reply_bytes);
    error_ = first_error(error_, first.answer ? first_error(error, *first.answer) : error);
    ++retired_;
  }
}

}  // namespace hear::shim::one_sided
