// Reductions that the hosts compute, a block at a time. Only sealed messages leave a rank.
#include "reduce/sealed_reduction.hpp"

#include <cstring>
#include <span>

#include "base/buffer.hpp"
#include "reduce/merges.hpp"

namespace hear::shim {
namespace {

// Leaves the total in `own`, and anything in `received`.
void merge_into(const Items& items, Range range, std::span<std::byte> own, std::byte* received,
                bool received_is_lower) {
  if (received_is_lower) return items.combine(range, received, own.data());
  items.combine(range, own.data(), received);
  std::memcpy(own.data(), received, own.size());
}

// By doubling. Leaves the result over the lower ranks in `data`, with this rank's if `inclusive`.
// A rank waits only for lower ones.
Task<> scan(SealedExchange& exchange, const Items& items, std::size_t count, bool inclusive,
            std::byte* data) {
  const Geometry& geometry = exchange.call.geometry();
  const std::size_t bytes = items.offset(count);
  const Buffer received(bytes);
  const Buffer with_own(inclusive ? 0 : bytes);
  std::byte* running = inclusive ? data : with_own.data();
  if (!inclusive) std::memcpy(running, data, bytes);
  for (int distance = 1; distance < geometry.local.size; distance *= 2) {
    const int above = geometry.rank + distance;
    const int below = geometry.rank - distance;
    Task<> step = exchange(above < geometry.local.size ? above : kNoPeer, {running, bytes},
                           below >= 0 ? below : kNoPeer, {received.data(), bytes});
    co_await step;
    if (below < 0 || exchange.lengths_differ()) continue;
    if (items.calls_program()) co_await OnProgramThread{};
    items.combine({0, count}, received.data(), running);
    if (inclusive) continue;
    if (distance == 1) {
      std::memcpy(data, received.data(), bytes);
    } else {
      items.combine({0, count}, received.data(), data);
    }
  }
}

// Reduces up a tree, to `root` of the local group. The total of a run of ranks is held by the root
// if it is among them, and otherwise by the first. A rank is done once it has passed its total on.
Task<> reduce(SealedExchange& exchange, const Items& items, std::size_t count, int root,
              std::byte* data) {
  const int rank = exchange.call.geometry().rank;
  const Group local = exchange.call.geometry().local;
  const auto holder_of = [&](int first, int end) {
    return root >= first && root < end ? root : first;
  };
  const std::span own(data, items.offset(count));
  const Buffer received(own.size());
  for (int level = 0; level < merge_levels(local.size); ++level) {
    const Merge merge = merge_at(level, rank, local.size);
    if (merge.middle == merge.end) continue;
    if (const int holder = holder_of(merge.first, merge.end); holder != rank) {
      Task<> sending = exchange(local.first + holder, own, kNoPeer, {});
      co_await sending;
      co_return;
    }
    const bool is_upper = rank >= merge.middle;
    const int other =
        is_upper ? holder_of(merge.first, merge.middle) : holder_of(merge.middle, merge.end);
    Task<> receiving = exchange(kNoPeer, {}, local.first + other, {received.data(), own.size()});
    co_await receiving;
    if (exchange.lengths_differ()) continue;
    if (items.calls_program()) co_await OnProgramThread{};
    merge_into(items, {0, count}, own, received.data(), is_upper);
  }
}

// Replaces the local group's result with the remote group's, on the ranks that get one.
Task<> cross_over(SealedExchange& exchange, const Reduction& reduction, std::span<std::byte> data) {
  const int rank = exchange.call.geometry().rank;
  const Group local = exchange.call.geometry().local;
  const Group remote = exchange.call.geometry().remote;
  if (reduction.collective == Collective::reduce) {
    if (reduction.contributes && rank > 0) co_return;
    Task<> step = reduction.contributes ? exchange(remote.first + reduction.root, data, kNoPeer, {})
                                        : exchange(kNoPeer, {}, remote.first, data);
    co_await step;
    co_return;
  }
  // Rank r of each group receives from rank r of the other, modulo that group's size. The exchanges
  // go in numbered passes, so that sender and receiver make them in the same order.
  const Buffer theirs(data.size());
  for (int pass = 0; pass * local.size + rank < remote.size || pass <= rank / remote.size; ++pass) {
    const int served = pass * local.size + rank;
    Task<> step = exchange(served < remote.size ? remote.first + served : kNoPeer, data,
                           pass == rank / remote.size ? remote.first + rank % remote.size : kNoPeer,
                           {theirs.data(), data.size()});
    co_await step;
  }
  std::memcpy(data.data(), theirs.data(), data.size());
}

Task<> within_group(SealedExchange& exchange, const Items& items, const Reduction& reduction,
                    std::size_t count, std::byte* data) {
  if (reduction.route_key().prefix)
    return scan(exchange, items, count, reduction.collective == Collective::scan, data);
  if (reduction.collective != Collective::reduce)
    return sealed_allreduce(exchange, items, count, data);
  return reduce(exchange, items, count, exchange.call.geometry().is_inter() ? 0 : reduction.root,
                data);
}

}  // namespace

Task<> sealed_allreduce(SealedExchange& exchange, const Items& items, std::size_t count,
                        std::byte* data) {
  const int rank = exchange.call.geometry().rank;
  const Group local = exchange.call.geometry().local;
  const std::size_t bytes = items.offset(count);
  const bool halves = local.size > 2 && count >= static_cast<std::size_t>(local.size) &&
                      algorithm_by_size(bytes) == HostAlgorithm::rabenseifner;
  const Schedule schedule(halves ? HostAlgorithm::rabenseifner : HostAlgorithm::recursive_doubling,
                          local.size);
  const auto items_of = [&](const std::optional<Leg>& leg) {
    return leg ? Range{leg->blocks.begin * count / schedule.blocks(),
                       leg->blocks.end * count / schedule.blocks()}
               : Range{0, 0};
  };
  const auto bytes_of = [&](Range range) {
    return std::span(data + items.offset(range.begin), data + items.offset(range.end));
  };
  const auto peer_of = [&](const std::optional<Leg>& leg) {
    return leg ? local.first + static_cast<int>(leg->peer) : kNoPeer;
  };

  const Buffer received(local.size > 1 ? bytes : 0);
  for (std::uint32_t index = 0; index < schedule.steps(); ++index) {
    const Step step = schedule.step(rank, index);
    if (!step.send && !step.receive) continue;
    const Range range = items_of(step.receive);
    const std::span own = bytes_of(range);
    const int sender = peer_of(step.receive);
    Task<> task = exchange(peer_of(step.send), bytes_of(items_of(step.send)), sender,
                           step.reduces ? std::span(received.data(), own.size()) : own, index);
    co_await task;
    if (!step.reduces || exchange.lengths_differ()) continue;
    if (items.calls_program()) co_await OnProgramThread{};
    merge_into(items, range, own, received.data(), sender < local.first + rank);
  }
}

Task<int> run_sealed(CollectiveCall& call, const Route& route, const Reduction& reduction) {
  const Elements elements(route, call.context->private_comm);
  const std::size_t vector_bytes = elements.offset(reduction.count);
  route.count_in_report(vector_bytes);
  if (vector_bytes == 0) co_return MPI_SUCCESS;
  SealedExchange exchange(call, vector_bytes);
  if (elements.calls_program() && !call.is_blocking && can_gather(call.geometry(), vector_bytes)) {
    Task<> gathering = gather_and_combine(exchange, elements, reduction);
    co_await gathering;
    co_return exchange.lengths_differ() ? counts_differ("a reduction") : MPI_SUCCESS;
  }
  // The other ranks now depend on this rank's program thread to run the operation. The ticket keeps
  // that thread from blocking in a collective of the library's before the reduction has ended.
  std::optional<CallOrder::Ticket> ticket;
  if (elements.calls_program() && !call.is_blocking && !program_is_threaded) {
    ticket.emplace(call.context->call_order, /*has_calls_to_make=*/false);
    co_await ticket->is_first;
  }
  const std::size_t step = std::min(elements.block_elements(), reduction.count);
  const Buffer data(elements.offset(step));
  for (std::size_t first = 0; first < reduction.count; first += step, exchange.next_block()) {
    const std::size_t count = std::min(step, reduction.count - first);
    if (reduction.contributes) {
      elements.pack(reduction.input, first, count, data.data());
      Task<> reducing = within_group(exchange, elements, reduction, count, data.data());
      co_await reducing;
    }
    if (call.geometry().is_inter()) {
      Task<> crossing = cross_over(exchange, reduction, {data.data(), elements.offset(count)});
      co_await crossing;
    }
    if (exchange.lengths_differ()) co_return counts_differ("a reduction");
    const Range kept = reduction.kept_of({first, first + count});
    if (kept.size() == 0) continue;
    elements.unpack(data.data() + elements.offset(kept.begin - first), kept.size(),
                    reduction.output, kept.begin - reduction.kept.begin);
  }
  co_return MPI_SUCCESS;
}

}  // namespace hear::shim
