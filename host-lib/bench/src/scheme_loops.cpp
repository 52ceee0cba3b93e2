#include <array>

#include "loops.hpp"
#include "reduction.hpp"

namespace hear::bench {
namespace {

// A running sum to which one rank's values and their negatives are added in turn. It therefore
// stays a sum of three or four ranks. If one operand were added repeatedly, it would soon be too
// small to change the sum.
struct Accumulator {
  Accumulator(const Request& request, std::size_t plain_bytes) : job(request, plain_bytes) {
    const auto ciphertext = [&](std::uint32_t rank, bool negated) {
      return job.lanes(rank, 0, job.values_of(rank, negated), nullptr);
    };
    total = ciphertext(0, false);
    for (std::uint32_t rank = 1; rank + 1 < kRanks; ++rank) add(ciphertext(rank, false));
    operands = {ciphertext(kRanks - 1, false), ciphertext(kRanks - 1, true)};
  }

  void add(const Buffer& operand) {
    job.round(0).combine(total.data(), operand.data(), job.request().count);
  }

  Job job;
  Buffer total;
  std::array<Buffer, 2> operands;
  std::size_t additions = 0;
};

// The first round's lanes on their way from rank `kRank` to the next rank.
struct Hop : Job {
  Hop(const Request& request, std::size_t plain_bytes)
      : Job(request, plain_bytes),
        values(values_of(kRank)),
        sent(lanes(kRank, 0, values, nullptr)),
        sealed(sealed_size(sent.size())),
        received(sent.size()),
        result(round(0).result_size(scheme->request().count)) {}

  Envelope envelope(const Call& call) const { return call.envelope(slice(0), kRank, kRank + 1, 0); }
  void seal(const Call& call) {
    communicator.sealer().seal(envelope(call), sent.bytes(), sealed.data());
  }
  void open(const Call& call) {
    receiver.sealer().open(envelope(call), sealed.bytes(), received.data());
  }

  Communicator receiver{secret, kRank + 1, kRanks};
  Buffer values;
  Buffer sent;
  Buffer sealed;
  Buffer received;
  Buffer result;
};

struct PadWriter {
  explicit PadWriter(std::size_t bytes) : pad(bytes) {}

  std::shared_ptr<const PadKey> key = make_pad_key(Secret::from_seed(1));
  std::uint64_t call = 0;
  Buffer pad;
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
    const Call started_for_its_cost = reduction.next_call();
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
                [](Accumulator& sum) { sum.add(sum.operands[sum.additions++ % 2]); });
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
  prepared->seal(prepared->first_call);
  return repeat(std::move(prepared), [](Hop& hop) {
    const Call started_for_its_cost = hop.next_call();
    hop.open(hop.first_call);
  });
}

Loop seal_and_open_loop(const Request& request, std::size_t plain_bytes) {
  return repeat(std::make_shared<Hop>(request, plain_bytes), [](Hop& hop) {
    const Call call = hop.next_call();
    hop.seal(call);
    hop.open(call);
  });
}

Loop pad_loop(std::size_t plain_bytes) {
  return repeat(std::make_shared<PadWriter>(plain_bytes), [](PadWriter& writer) {
    const Pads pads(*writer.key, writer.call++, kRank, kRanks);
    pads.fill(0, kRank, 0, writer.pad.size(), writer.pad.data());
  });
}

}  // namespace hear::bench
