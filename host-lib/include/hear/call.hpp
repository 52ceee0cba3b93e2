// One rank's view of a communicator, and of one reduction on it.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "hear/pads.hpp"
#include "hear/range_set.hpp"
#include "hear/scheme.hpp"
#include "hear/sealed.hpp"
#include "hear/secret.hpp"

namespace hear {

class Communicator {
 public:
  // `secret` must be new, shared by these ranks alone, and given once to each of them.
  // `seal_key_bits` is for sealed messages; pads are always AES-128.
  Communicator(const Secret& secret, std::uint32_t rank, std::uint32_t ranks,
               int seal_key_bits = 128);

  std::uint32_t rank() const { return rank_; }
  std::uint32_t ranks() const { return ranks_; }

  // Throws if a verification has failed under this key. Every use of the key checks this.
  void require_usable() const;
  // For point-to-point messages.
  Sealer& sealer();

  // Runs a whole reduction without a Call. This is for short vectors, where the checks of a Call
  // would cost more than AES. The scheme must be made for this number of ranks, and must have a
  // single round that is not sealed. `reduce()` replaces the ciphertext in `wire`, which overlaps
  // nothing, with the combination of all ranks'.
  template <typename Reduce>
  void reduce_whole(const Scheme& scheme, const std::byte* values, std::byte* wire,
                    std::byte* result, const Reduce& reduce) {
    const Slice all{0, 0, scheme.request().count};
    const Pads pads = next_pads();
    scheme.admit(all, values, nullptr);
    scheme.encrypt(pads, all, values, nullptr, wire);
    reduce();
    decrypt(scheme, pads, all, {0, ranks_ - 1}, wire, nullptr, result);
  }

 private:
  friend class Call;
  // Retires the key if verification fails.
  void decrypt(const Scheme& scheme, const Pads& pads, const Slice& slice,
               Contributors contributors, const std::byte* wire, const std::byte* carry,
               std::byte* result);
  Pads next_pads();

  Sealer sealer_;
  std::atomic<bool> retired_ = false;

  std::shared_ptr<const PadKey> key_;
  std::uint32_t rank_;
  std::uint32_t ranks_;
  std::atomic<std::uint64_t> next_call_ = 0;
};

// One rank's part in one reduction. It takes the communicator's next call number, so all ranks must
// start their calls in one order.
// The communicator and the scheme must outlive it. Threads may work on different ranges at once.
//
// Every buffer starts at the slice's first element and needs no alignment. An output may be the
// input itself if the round has one plane, as wide as the values; no other overlap is allowed.
// `carry` is the previous round's result for the slice. On failure nothing is written.
class Call {
 public:
  static constexpr std::size_t kMaxRounds = 4;

  Call(Communicator& communicator, const Scheme& scheme);

  Contributors everyone() const { return {0, pads_.ranks() - 1}; }
  // Names the ranks that contributed to the first of two rounds. If they are not all ranks, call
  // this before any range of the second round.
  void agree_on(Contributors ranks) { pads_.agree_on(ranks); }

  // Each element can be encrypted once in each round. To send it again, keep the ciphertext.
  void encrypt(const Slice& slice, const std::byte* values, const std::byte* carry,
               std::byte* wire);
  // `wire` is the combination of the contributors' ciphertexts. If verification fails, this throws
  // Failure::authentication and the communicator's key is retired.
  void decrypt(const Slice& slice, Contributors contributors, const std::byte* wire,
               const std::byte* carry, std::byte* result);

  // A sealed round uses `contribute` and `conclude` in place of `encrypt` and `decrypt`. Its lanes
  // are plaintext: hosts combine them, and send them only through the communicator's sealer, in an
  // envelope from `envelope`.
  void contribute(const Slice& slice, const std::byte* values, const std::byte* carry,
                  std::byte* lanes);
  void conclude(const Slice& slice, Contributors contributors, const std::byte* lanes,
                const std::byte* carry, std::byte* result);

  // `hop` tells apart the messages of one round and offset between the same two ranks.
  // The receiver may be kEveryRank.
  Envelope envelope(const Slice& slice, std::uint32_t sender, std::uint32_t receiver,
                    std::uint32_t hop) const;

 private:
  const Round& checked_round(const Slice& slice, bool sealed) const;
  void to_lanes(const Slice& slice, bool sealed, const std::byte* values, const std::byte* carry,
                std::byte* wire);
  void from_lanes(const Slice& slice, bool sealed, Contributors contributors, const std::byte* wire,
                  const std::byte* carry, std::byte* result);
  void check_buffers(const Slice& slice, const std::byte* in, std::size_t in_bytes,
                     const std::byte* carry, const std::byte* out, std::size_t out_bytes) const;

  Communicator& communicator_;
  const Scheme& scheme_;
  Pads pads_;
  std::mutex mutex_;
  std::array<RangeSet, kMaxRounds> encrypted_;
};

}  // namespace hear
