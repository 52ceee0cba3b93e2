// Homomorphic reductions: the MPI library, or a switch behind it, reduces ciphertext. Long vectors
// go in blocks, and while one is in flight the next is encrypted and the one before decrypted.
#include <cstring>
#include <deque>
#include <forward_list>

#include "buffer.hpp"
#include "failure.hpp"
#include "options.hpp"
#include "reduction.hpp"
#include "report.hpp"
#include "sealed_reduction.hpp"

namespace hear::shim {
namespace {

// A sealed first round, in pieces that each hold all its planes.
class Pieces final : public Items {
 public:
  static constexpr std::size_t kElements = 4096;

  Pieces(const Round& round, std::size_t elements) : round_(round), elements_(elements) {}

  std::size_t count() const { return ceil_div(elements_, kElements); }
  std::size_t elements_in(std::size_t piece) const {
    return std::min(kElements, elements_ - piece * kElements);
  }
  std::size_t offset(std::size_t piece) const override {
    return round_.bytes(std::min(piece * kElements, elements_));
  }
  void combine(Range pieces, const std::byte* lower, std::byte* higher) const override {
    for (std::size_t piece = pieces.begin; piece < pieces.end; ++piece) {
      const std::size_t skipped = offset(piece) - offset(pieces.begin);
      round_.combine(higher + skipped, lower + skipped, elements_in(piece));
    }
  }

 private:
  const Round& round_;
  std::size_t elements_;
};

struct Job {
  Channel& channel;
  const Route& route;
  const Reduction& reduction;
  const std::vector<Round>& rounds;
  std::size_t value_bytes;
  Call call;
};

// One block, from its encryption, when it is made, to its decryption.
class Block {
 public:
  Block(Job& job, std::size_t first, std::size_t count, bool nonblocking)
      : job_(job),
        round_(job.rounds.back()),
        slice_{job.rounds.size() - 1, first, count},
        carry_(slice_.round > 0 ? count * job.rounds[0].result_bytes : 0),
        wire_(round_.bytes(count)),
        wide_(widened_bytes()) {
    const std::byte* values = job.reduction.input + first * job.value_bytes;
    if (slice_.round > 0) agree(values);
    job.call.encrypt(slice_, values, carry_.data(), wire_.data());
    for_each_plane([&](const WireType& type, std::byte* lanes, std::size_t units, std::byte* wide) {
      for (std::size_t i = 0; type.widened && i < units; ++i) {
        hfp::store(wide, i, static_cast<std::uint32_t>(hfp::load_bytes(lanes, i, type.bytes)));
      }
      start(type, type.widened ? wide : lanes, static_cast<int>(units),
            nonblocking ? &requests_[pending_++] : nullptr);
    });
  }

  void finish() {
    if (pending_ > 0) check(HEAR_REAL(Waitall)(pending_, requests_, MPI_STATUSES_IGNORE));
    const Reduction& reduction = job_.reduction;
    const Range kept = reduction.kept_of({slice_.offset, slice_.offset + slice_.count});
    if (kept.size() == 0) return;
    if (widened_bytes() > 0) {
      for_each_plane(
          [&](const WireType& type, std::byte* lanes, std::size_t units, std::byte* wide) {
            for (std::size_t i = 0; type.widened && i < units; ++i) {
              hfp::store_bytes(lanes, i, type.bytes, hfp::load<std::uint32_t>(wide, i));
            }
          });
    }
    Contributors from = job_.call.everyone();
    if (job_.route.key.prefix) {
      from.last = job_.channel.keys.rank() - (reduction.collective == Collective::exscan ? 1 : 0);
    }
    std::byte* target = reduction.output + (kept.begin - reduction.kept.begin) * job_.value_bytes;
    if (kept.size() == slice_.count) {
      return job_.call.decrypt(slice_, from, wire_.data(), carry_.data(), target);
    }
    const Buffer whole(slice_.count * job_.value_bytes);
    job_.call.decrypt(slice_, from, wire_.data(), carry_.data(), whole.data());
    std::memcpy(target, whole.data() + (kept.begin - slice_.offset) * job_.value_bytes,
                kept.size() * job_.value_bytes);
  }

 private:
  std::size_t widened_bytes() const {
    std::size_t lanes = 0;
    for (std::size_t index = 0; index < round_.planes.size(); ++index) {
      if (job_.route.wire_types[index].widened) lanes += round_.planes[index].lanes(slice_.count);
    }
    return lanes * sizeof(std::uint32_t);
  }

  // Calls visit(type, the plane's lanes, how many of `type` they are, its room for widened lanes).
  template <typename Visit>
  void for_each_plane(const Visit& visit) const {
    std::byte* lanes = wire_.data();
    std::byte* wide = wide_.data();
    for (std::size_t index = 0; index < round_.planes.size(); ++index) {
      const WireType& type = job_.route.wire_types[index];
      const std::size_t bytes = round_.planes[index].bytes(slice_.count);
      visit(type, lanes, bytes / type.bytes, wide);
      lanes += bytes;
      if (type.widened) wide += bytes / type.bytes * sizeof(std::uint32_t);
    }
  }

  void agree(const std::byte* values) {
    const Pieces pieces(job_.rounds[0], slice_.count);
    const Buffer lanes(pieces.offset(pieces.count()));
    const auto for_each_piece = [&](const auto& visit) {
      for (std::size_t piece = 0; piece < pieces.count(); ++piece) {
        const std::size_t done = piece * Pieces::kElements;
        visit(Slice{0, slice_.offset + done, pieces.elements_in(piece)}, done,
              lanes.data() + pieces.offset(piece));
      }
    };
    for_each_piece([&](Slice slice, std::size_t done, std::byte* piece) {
      job_.call.contribute(slice, values + done * job_.value_bytes, nullptr, piece);
    });
    sealed_allreduce(job_.channel, pieces, pieces.count(), lanes.data());
    for_each_piece([&](Slice slice, std::size_t done, const std::byte* piece) {
      job_.call.conclude(slice, job_.call.everyone(), piece, nullptr,
                         carry_.data() + done * job_.rounds[0].result_bytes);
    });
  }

  // In place. A reduce-scatter is an allreduce of which each rank decrypts its part.
  void start(const WireType& type, std::byte* data, int units, MPI_Request* request) {
    MPI_Comm comm = job_.channel.collectives;
    const auto call = [&](auto blocking, auto nonblocking, const void* send, auto... root) {
      check(request == nullptr
                ? blocking(send, data, units, type.type, type.op, root..., comm)
                : nonblocking(send, data, units, type.type, type.op, root..., comm, request));
    };
    const int root = job_.reduction.root;
    switch (job_.reduction.collective) {
      case Collective::scan: return call(HEAR_REAL(Scan), HEAR_REAL(Iscan), MPI_IN_PLACE);
      case Collective::exscan: return call(HEAR_REAL(Exscan), HEAR_REAL(Iexscan), MPI_IN_PLACE);
      case Collective::reduce:
        return call(HEAR_REAL(Reduce), HEAR_REAL(Ireduce), reduce_input(data, units, type), root);
      default: return call(HEAR_REAL(Allreduce), HEAR_REAL(Iallreduce), MPI_IN_PLACE);
    }
  }

  // MPICH 4.0 takes MPI_IN_PLACE for an address at any root but 0, so those roots send a copy.
  const void* reduce_input(const std::byte* data, std::size_t units, const WireType& type) {
    const int root = job_.reduction.root;
    if (job_.channel.context.geometry.rank != root) return data;
    if (root == 0) return MPI_IN_PLACE;
    const std::size_t bytes = units * (type.widened ? sizeof(std::uint32_t) : type.bytes);
    return std::memcpy(copies_.emplace_front(bytes).data(), data, bytes);
  }

  Job& job_;
  const Round& round_;
  Slice slice_;
  Buffer carry_;
  Buffer wire_;
  Buffer wide_;
  std::forward_list<Buffer> copies_;
  MPI_Request requests_[2] = {};  // no round has more planes
  int pending_ = 0;
};

// The usual small allreduce is bound by latency, and needs nothing that a Block has.
bool run_small(Channel& channel, const Route& route, const Reduction& reduction) {
  alignas(64) std::byte wire[1024];
  const WireType& type = route.wire_types[0];
  const std::size_t units = route.single_plane_units;
  if (reduction.collective != Collective::allreduce || units == 0 ||
      units * type.bytes > sizeof(wire)) {
    return false;
  }
  channel.keys.reduce_whole(*route.scheme, reduction.input, wire, reduction.output, [&] {
    check(HEAR_REAL(Allreduce)(MPI_IN_PLACE, wire, static_cast<int>(units), type.type, type.op,
                               channel.collectives));
  });
  return true;
}

}  // namespace

void run_offloaded(Channel& channel, const Route& route, const Reduction& reduction) {
  const Scheme& scheme = *route.scheme;
  const std::size_t value_bytes = info(scheme.request().dtype).bytes;
  count_protected(route, reduction.count * value_bytes);
  if (run_small(channel, route, reduction)) return;
  Job job{channel, route, reduction, scheme.plan().rounds, value_bytes, Call(channel.keys, scheme)};
  const std::size_t step = route.block_elements;
  if (reduction.count <= step) return Block(job, 0, reduction.count, false).finish();

  // The shim does not follow the pending duplicates of a communicator that was keyed late.
  const std::size_t depth = channel.context.keyed_late ? 1 : options().blocks_in_flight;
  std::deque<Block> in_flight;
  for (std::size_t first = 0; first < reduction.count || !in_flight.empty(); first += step) {
    const bool more = first < reduction.count;
    if (more)
      in_flight.emplace_back(job, first, std::min(step, reduction.count - first), depth > 1);
    if (more && in_flight.size() < depth) continue;
    in_flight.front().finish();
    in_flight.pop_front();
  }
}

}  // namespace hear::shim
