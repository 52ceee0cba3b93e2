// One reduction, as the C and Python APIs offer it. Unlike a bare `Call`, it keeps its key and plan
// alive, stores each round's result (the "carry") for the next round, and hands out the lanes of a
// sealed round only as sealed messages.
#pragma once

#include "hear/api/member.hpp"
#include "hear/api/public_plan.hpp"

namespace hear::api {

// A merged message is this much longer than one rank's own.
inline constexpr std::size_t kMergerBytes = 4;

// The ciphertext of consecutive ranks (a "run"). In a sealed round it consists of their messages in
// rank order, or one merged message for them.
struct Part {
  Contributors ranks;
  In wire;
};

// Threads may work on different ranges at once. On failure nothing is written.
class Reduction {
 public:
  Reduction(std::shared_ptr<Member> member, const PublicPlan& plan);

  // Ends this call and starts the next. It allocates only for a larger carry than any before.
  void restart(const PublicPlan& plan);

  const PublicPlan& plan() const { return plan_; }
  std::uint64_t number();
  Contributors everyone() const { return {0, member_->ranks() - 1}; }
  // The first round that is not yet decrypted for this whole range, or else the last round.
  std::size_t next_round(std::size_t offset, std::size_t count);
  // The contributors of the rounds before the last, once one of those is decrypted.
  std::optional<Contributors> agreed();

  // `values` holds the slice's elements.
  void encrypt(Slice slice, Dtype dtype, const std::byte* values, Out wire);
  // Reduces parts whose runs follow one another to one ciphertext, which in a sealed round is a
  // merged message. `wire` may overlap them.
  void merge(Slice slice, std::span<const Part> parts, Out wire);
  // `contributors` and `wire` have the meaning of the two fields of a Part. Only the last round
  // writes to `result`.
  void decrypt(Slice slice, Contributors contributors, In wire, Dtype dtype, Out result);

 private:
  Call& call();
  std::size_t value_bytes(Dtype dtype, std::size_t count) const;
  std::byte* carry_from(std::size_t round, std::size_t offset);
  const std::byte* carry_into(Slice slice);
  void require_run(Contributors contributors) const;
  void encrypt_within_bounds(Slice slice, const std::byte* values, const std::byte* carry,
                             Out wire);
  void require_agreed(Contributors contributors) const;
  void finish(Slice slice, Contributors contributors, In wire, const std::byte* carry, Out result);
  void advance(Slice slice, Contributors contributors, In wire, const std::byte* carry);

  std::shared_ptr<Member> member_;
  PublicPlan plan_;
  std::optional<Call> call_;

  // What each round but the last has yielded, and for which elements.
  std::mutex mutex_;
  std::array<std::vector<std::byte>, Call::kMaxRounds - 1> carries_;
  std::array<RangeSet, Call::kMaxRounds - 1> decrypted_;
  std::optional<Contributors> agreed_;
  // For each scale block, the bound that this rank declared in the first round.
  std::vector<std::uint64_t> declared_;
};

}  // namespace hear::api
