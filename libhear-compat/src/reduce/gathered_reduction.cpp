#include <algorithm>
#include <cstring>
#include <span>

#include "base/buffer.hpp"
#include "reduce/merges.hpp"
#include "reduce/sealed_reduction.hpp"

namespace hear::shim {
namespace {

// Packed vectors, one after another.
struct Slots {
  std::span<std::byte> run(int first, int count = 1) const {
    return {data + first * vector_bytes, count * vector_bytes};
  }

  std::byte* data;
  std::size_t vector_bytes;
};

// By doubling, slot k gets the vector of the rank k places below, cyclically unless it is a scan.
Task<> fetch_from_below(SealedExchange& exchange, Slots slots, bool is_scan) {
  const int rank = exchange.call.geometry().rank;
  const int ranks = exchange.call.geometry().local.size;
  for (int distance = 1; distance < ranks; distance *= 2) {
    const auto slots_for = [&](int receiver) {
      return std::clamp((is_scan ? receiver + 1 : ranks) - distance, 0, distance);
    };
    const int above = (rank + distance) % ranks;
    const int out = slots_for(above);
    const int in = slots_for(rank);
    if (out == 0 && in == 0) continue;
    Task<> step = exchange(out > 0 ? above : kNoPeer, slots.run(0, out),
                           in > 0 ? (rank - distance + ranks) % ranks : kNoPeer,
                           slots.run(in > 0 ? distance : 0, in));
    co_await step;
  }
}

// Slot k of a rank that `receives` gets the vector of its peer k.
Task<> fetch_directly(SealedExchange& exchange, const Reduction& reduction, Slots slots,
                      std::span<std::byte> own, bool receives) {
  const Geometry& geometry = exchange.call.geometry();
  const Group peers = geometry.peers();
  const bool is_rooted = reduction.collective == Collective::reduce;
  // The order is by the sum of the two ranks, and so the same at both ends of each message.
  const int steps = std::max(geometry.local.size, peers.size);
  for (int step = 0; step < steps; ++step) {
    const int peer = (step - geometry.rank + steps) % steps;
    if (peer >= peers.size) continue;
    const int member = peers.first + peer;
    if (member == geometry.own_member()) {
      if (receives) std::ranges::copy(own, slots.run(peer).begin());
      continue;
    }
    const bool sends = reduction.contributes && (!is_rooted || peer == reduction.root);
    if (!sends && !receives) continue;
    Task<> task = exchange(sends ? member : kNoPeer, own, receives ? member : kNoPeer,
                           slots.run(receives ? peer : 0, receives ? 1 : 0));
    co_await task;
  }
}

// `combine_prefix` and `combine_all` return where the result is. `at(k)` is the first of the
// `count` elements in slot k.

// Combines in the order of the scan by recursive doubling. Slot 0 is this rank's own.
std::byte* combine_prefix(const Elements& elements, std::size_t count, int slots, bool inclusive,
                          const auto& at) {
  for (int distance = 1; distance < slots; distance *= 2) {
    for (int slot = 0; slot + distance < slots; slot += 2 * distance) {
      if (slot + distance == 1 && !inclusive) {
        std::memcpy(at(0), at(1), elements.offset(count));
      } else {
        elements.combine({0, count}, at(slot + distance), at(slot));
      }
    }
  }
  return at(0);
}

// Combines in the order of an allreduce. Slot k is that of rank k.
std::byte* combine_all(const Elements& elements, std::size_t count, int ranks, const auto& at) {
  for (int level = 0; level < merge_levels(ranks); ++level) {
    for (int rank = 0; rank < ranks;) {
      const Merge merge = merge_at(level, rank, ranks);
      if (merge.middle < merge.end)
        elements.combine({0, count}, at(merge.middle - 1), at(merge.end - 1));
      rank = merge.end;
    }
  }
  return at(ranks - 1);
}

}  // namespace

bool can_gather(const Geometry& geometry, std::size_t vector_bytes) {
  constexpr std::size_t kMostBytes = std::size_t{16} << 20;
  return vector_bytes <= kMostBytes / std::max(geometry.local.size, geometry.remote.size);
}

Task<> gather_and_combine(SealedExchange& exchange, const Elements& elements,
                          const Reduction& reduction) {
  const Geometry& geometry = exchange.call.geometry();
  const int ranks = geometry.peers().size;
  const bool is_scan = reduction.route_key().prefix;
  const bool is_rooted = reduction.collective == Collective::reduce;
  const bool is_direct = is_rooted || geometry.is_inter();
  const bool receives = !is_rooted || reduction.kept.size() > 0;
  const std::size_t bytes = elements.offset(reduction.count);
  const Buffer all(receives ? bytes * ranks : 0);
  const Buffer apart(is_direct ? bytes : 0);
  const Slots slots{all.data(), bytes};
  const std::span own(is_direct ? apart.data() : all.data(), bytes);
  if (reduction.contributes) elements.pack(reduction.input, 0, reduction.count, own.data());
  if (is_direct) {
    Task<> fetching = fetch_directly(exchange, reduction, slots, own, receives);
    co_await fetching;
  } else {
    Task<> fetching = fetch_from_below(exchange, slots, is_scan);
    co_await fetching;
  }
  const std::size_t count = reduction.kept.size();
  if (count == 0 || exchange.lengths_differ()) co_return;

  co_await OnProgramThread{};
  const auto in_slot = [&](int slot) {
    return slots.run(slot).data() + elements.offset(reduction.kept.begin);
  };
  const auto of_rank = [&](int rank) {
    return in_slot(is_direct ? rank : (geometry.rank - rank + ranks) % ranks);
  };
  const std::byte* result = is_scan
                                ? combine_prefix(elements, count, geometry.rank + 1,
                                                 reduction.collective == Collective::scan, in_slot)
                                : combine_all(elements, count, ranks, of_rank);
  elements.unpack(result, count, reduction.output, 0);
}

}  // namespace hear::shim
