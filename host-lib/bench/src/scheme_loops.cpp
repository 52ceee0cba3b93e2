#include <array>

#include "loops.hpp"
#include "reduction.hpp"

namespace hear::bench {
namespace {

// A running sum to which one rank's values and their negatives are added in turn. It therefore
// stays a sum of three or four ranks, where one repeated operand would soon be too small to count.
struct Accumulator {
  Accumulator(const Request& request, std::size_t plain_bytes) : job(request, plain_bytes) {
    const auto ciphertext = [](Job& of, std::uint32_t rank, bool negated) {
      return of.lanes(rank, 0, make_values(of.request(), rank, negated), Buffer());
    };
    total = ciphertext(job, 0, false);
    for (std::uint32_t rank = 1; rank + 1 < kRanks; ++rank) add(ciphertext(job, rank, false));
    Job twin(request, plain_bytes);
    operands = {ciphertext(job, kRanks - 1, false), ciphertext(twin, kRanks - 1, true)};
  }

  void add(const Buffer& operand) {
    job.scheme->plan().rounds[0].combine(total.data(), operand.data(), job.request().count);
  }

  Job job;
  Buffer total;
  std::array<Buffer, 2> operands;
  std::size_t turn = 0;
};

// The first round's lanes on their way from the middle rank to the next.
struct Hop : Job {
  Hop(const Request& request, std::size_t plain_bytes)
      : Job(request, plain_bytes),
        values(make_values(scheme->request(), kRank)),
        sent(lanes(kRank, 0, values, Buffer())),
        sealed(sealed_size(sent.size())),
        received(sent.size()),
        result(scheme->request().count * scheme->plan().rounds[0].result_bytes) {}

  Envelope envelope(const Call& call) const { return call.envelope(slice(0), kRank, kRank + 1, 0); }
  void seal(const Call& call) {
    communicators[kRank].sealer().seal(envelope(call), sent.bytes(), sealed.data());
  }
  void open(const Call& call) {
    communicators[kRank + 1].sealer().open(envelope(call), sealed.bytes(), received.data());
  }

  Buffer values;
  Buffer sent;
  Buffer sealed;
  Buffer received;
  Buffer result;
};

}  // namespace

Loop encrypt_loop(const Request& request, std::size_t plain_bytes) {
  return repeat(std::make_shared<Reduction>(request, plain_bytes), [](Reduction& reduction) {
    Call call = reduction.next_call();
    reduction.encrypt(call);
  });
}

Loop decrypt_loop(const Request& request, std::size_t plain_bytes) {
  return repeat(std::make_shared<Reduction>(request, plain_bytes), [](Reduction& reduction) {
    const Call paid_for = reduction.next_call();
    reduction.decrypt();
  });
}

Loop round_trip_loop(const Request& request, std::size_t plain_bytes) {
  return repeat(std::make_shared<Reduction>(request, plain_bytes), [](Reduction& reduction) {
    Call call = reduction.next_call();
    reduction.encrypt(call);
    reduction.decrypt();
  });
}

Loop add_loop(const Request& request, std::size_t plain_bytes) {
  return repeat(std::make_shared<Accumulator>(request, plain_bytes),
                [](Accumulator& sum) { sum.add(sum.operands[sum.turn++ % 2]); });
}

Loop sealed_round_loop(const Request& request, std::size_t plain_bytes) {
  return repeat(std::make_shared<Hop>(request, plain_bytes), [](Hop& hop) {
    Call call = hop.next_call();
    call.contribute(hop.slice(0), hop.values.data(), nullptr, hop.sent.data());
    hop.seal(call);
    hop.open(call);
    call.conclude(hop.slice(0), call.everyone(), hop.received.data(), nullptr, hop.result.data());
  });
}

Loop seal_loop(const Request& request, std::size_t plain_bytes) {
  return repeat(std::make_shared<Hop>(request, plain_bytes),
                [](Hop& hop) { hop.seal(hop.next_call()); });
}

Loop open_loop(const Request& request, std::size_t plain_bytes) {
  auto prepared = std::make_shared<Hop>(request, plain_bytes);
  prepared->seal(prepared->calls[kRank]);
  return repeat(std::move(prepared), [](Hop& hop) {
    const Call paid_for = hop.next_call();
    hop.open(hop.calls[kRank]);
  });
}

Loop seal_and_open_loop(const Request& request, std::size_t plain_bytes) {
  return repeat(std::make_shared<Hop>(request, plain_bytes), [](Hop& hop) {
    const Call call = hop.next_call();
    hop.seal(call);
    hop.open(call);
  });
}

}  // namespace hear::bench
