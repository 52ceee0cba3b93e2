// Reductions that the hosts compute, a block at a time. Only sealed messages leave a rank.
#include "reduce/sealed_reduction.hpp"

#include <cstring>
#include <span>

#include "base/buffer.hpp"
#include "base/failure.hpp"
#include "reduce/reduction.hpp"
#include "runtime/report.hpp"

namespace hear::shim {
namespace {

constexpr int kNobody = MPI_PROC_NULL;

// Sends to one rank of the private communicator and receives from one; either may be kNobody.
void exchange(Channel& channel, int receiver, std::span<const std::byte> outgoing, int sender,
              std::span<std::byte> incoming) {
  Sealer& sealer = channel.keys.sealer();
  const std::size_t out_bytes = receiver == kNobody ? 0 : sealed_size(outgoing.size());
  const std::size_t in_bytes = sender == kNobody ? 0 : sealed_size(incoming.size());
  const Buffer out(out_bytes);
  const Buffer in(in_bytes);
  if (receiver != kNobody) sealer.seal(sealer.next_to(receiver, 0), outgoing, out.data());
  // A short message leaves stale bytes in the buffer, and so fails authentication.
  check(HEAR_REAL(Sendrecv)(out.data(), static_cast<int>(out_bytes), MPI_BYTE, receiver,
                            channel.tag, in.data(), static_cast<int>(in_bytes), MPI_BYTE, sender,
                            channel.tag, channel.context.private_comm(), MPI_STATUS_IGNORE));
  if (sender != kNobody)
    sealer.open(sealer.next_from(sender, 0), {in.data(), in_bytes}, incoming.data());
}

// By doubling. Leaves the result over the lower ranks in `data`, with this rank's if `inclusive`.
void scan(Channel& channel, const Items& items, std::size_t count, bool inclusive,
          std::byte* data) {
  const Geometry& geometry = channel.context.geometry;
  const std::size_t bytes = items.offset(count);
  const Buffer received(bytes);
  const Buffer with_own(inclusive ? 0 : bytes);
  std::byte* running = inclusive ? data : with_own.data();
  if (!inclusive) std::memcpy(running, data, bytes);
  for (int distance = 1; distance < geometry.local.size; distance *= 2) {
    const int above = geometry.rank + distance;
    const int below = geometry.rank - distance;
    exchange(channel, above < geometry.local.size ? above : kNobody, {running, bytes},
             below >= 0 ? below : kNobody, {received.data(), bytes});
    if (below < 0) continue;
    items.combine({0, count}, received.data(), running);
    if (inclusive) continue;
    if (distance == 1) {
      std::memcpy(data, received.data(), bytes);
    } else {
      items.combine({0, count}, received.data(), data);
    }
  }
}

// Replaces the local group's result with the remote group's, on the ranks that get one.
void cross_over(Channel& channel, const Reduction& reduction, std::span<std::byte> data) {
  const auto& [rank, local, remote] = channel.context.geometry;
  if (reduction.collective == Collective::reduce) {
    if (!reduction.contributes) return exchange(channel, kNobody, {}, remote.first, data);
    if (rank == 0) exchange(channel, remote.first + reduction.root, data, kNobody, {});
    return;
  }
  // Rank r of each group hears from rank r of the other, modulo its size. Turns make both agree.
  const Buffer theirs(data.size());
  for (int turn = 0; turn * local.size + rank < remote.size || turn <= rank / remote.size; ++turn) {
    const int served = turn * local.size + rank;
    exchange(channel, served < remote.size ? remote.first + served : kNobody, data,
             turn == rank / remote.size ? remote.first + rank % remote.size : kNobody,
             {theirs.data(), data.size()});
  }
  std::memcpy(data.data(), theirs.data(), data.size());
}

}  // namespace

void sealed_allreduce(Channel& channel, const Items& items, std::size_t count, std::byte* data) {
  const auto& [rank, local, remote] = channel.context.geometry;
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
  const auto peer_of = [first = local.first](const std::optional<Leg>& leg) {
    return leg ? first + static_cast<int>(leg->peer) : kNobody;
  };

  const Buffer received(local.size > 1 ? bytes : 0);
  for (std::uint32_t index = 0; index < schedule.steps(); ++index) {
    const Step step = schedule.step(rank, index);
    if (!step.send && !step.receive) continue;
    const Range range = items_of(step.receive);
    const std::span own = bytes_of(range);
    exchange(channel, peer_of(step.send), bytes_of(items_of(step.send)), peer_of(step.receive),
             step.reduces ? std::span(received.data(), own.size()) : own);
    if (!step.reduces) continue;
    if (step.receive->peer < static_cast<std::uint32_t>(rank)) {
      items.combine(range, received.data(), own.data());
    } else {
      items.combine(range, own.data(), received.data());
      std::memcpy(own.data(), received.data(), own.size());
    }
  }
}

void run_sealed(Channel& channel, const Route& route, const Reduction& reduction) {
  const Elements elements(route, channel.context.private_comm());
  count_protected(route, elements.offset(reduction.count));
  if (elements.offset(1) == 0) return;
  const std::size_t step = std::min(elements.block_elements(), reduction.count);
  const Buffer data(elements.offset(step));
  for (std::size_t first = 0; first < reduction.count; first += step) {
    const std::size_t count = std::min(step, reduction.count - first);
    if (reduction.contributes) elements.pack(reduction.input, first, count, data.data());
    if (route.key.prefix) {
      scan(channel, elements, count, reduction.collective == Collective::scan, data.data());
    } else if (reduction.contributes) {
      sealed_allreduce(channel, elements, count, data.data());
    }
    if (channel.context.geometry.remote.size > 0) {
      cross_over(channel, reduction, {data.data(), elements.offset(count)});
    }
    const Range kept = reduction.kept_of({first, first + count});
    if (kept.size() == 0) continue;
    elements.unpack(data.data() + elements.offset(kept.begin - first), kept.size(),
                    reduction.output, kept.begin - reduction.kept.begin);
  }
}

}  // namespace hear::shim
