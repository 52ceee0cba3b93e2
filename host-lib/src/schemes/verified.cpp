// Verification: 64 masked tag lanes for each block of each round that is not sealed.
//
// The tags are linear in the ciphertext, so the network reduces them like data, and they are
// checked before anything is decrypted. Take the lowest bit position at which an altered block
// differs. In that position the 64 tags differ by a Toeplitz hash of a nonzero vector under secret
// bits, which is uniform: a forger is right with probability 2^-64. A missing, repeated or replayed
// contribution leaves the tags' masks uncancelled.
#include <openssl/crypto.h>

#include <bit>
#include <utility>

#include "hear/cpu_path.hpp"
#include "schemes/linear_tag.hpp"
#include "schemes/schemes.hpp"

namespace hear {
namespace {

// The purposes of the last round's pads. Each earlier round takes the next two numbers.
constexpr Purpose kKeyPurpose = 0x80;
constexpr Purpose kMaskPurpose = 0x81;
// The purposes of the pads in `bind_to_run`, which only a second round uses.
constexpr Purpose kFirstRankPurpose = 0xc0;
constexpr Purpose kLastRankPurpose = 0xc1;
constexpr std::size_t kBlockValueBytes = std::size_t{64} * 1024;

Plan with_tags(Plan plan, const Request& request) {
  const std::size_t block =
      round_up(kBlockValueBytes / info(request.dtype).bytes, plan.rounds.back().granule);
  for (Round& round : plan.rounds) {
    if (round.sealed) continue;
    const Plane data = round.planes[0];
    round.granule = block;
    round.planes.push_back({data.lane_op, data.lane_bits, kTagLanes, block});
  }
  return plan;
}

// If ranks agreed on their scales with different sets of contributors, the sum would be wrong
// although all tags are genuine. So each rank adds a pad that depends on the first and last
// contributor to its first round, unless all ranks contributed.
void bind_to_run(const Pads& pads, const Plane& plane, std::uint32_t times, std::size_t offset,
                 std::byte* tags) {
  const Contributors run = pads.agreed();
  if (run.count() == pads.ranks()) return;
  const std::size_t lane_bytes = plane.lane_bits / 8;
  Tile first(plane.bytes(1));
  Tile last(plane.bytes(1));
  pads.fill(kFirstRankPurpose, run.first, offset, plane.bytes(1), first.data());
  pads.fill(kLastRankPurpose, run.last, offset, plane.bytes(1), last.data());
  for (std::size_t k = 0; k < kTagLanes; ++k) {
    const auto lane = [&](const std::byte* lanes) { return hfp::load_bytes(lanes, k, lane_bytes); };
    hfp::store_bytes(tags, k, lane_bytes,
                     lane(tags) + times * (lane(first.data()) + lane(last.data())));
  }
}

class Verified final : public Scheme {
 public:
  Verified(const Request& request, SchemePtr inner)
      : Scheme(request, with_tags(inner->plan(), request)), inner_(std::move(inner)) {}

  void admit(const Slice& slice, const std::byte* values, const std::byte* carry) const override {
    inner_->admit(slice, values, carry);
  }

  void encrypt(const Pads& pads, const Slice& slice, const std::byte* values,
               const std::byte* carry, std::byte* wire) const override {
    inner_->encrypt(pads, slice, values, carry, wire);
    if (plan().rounds[slice.round].sealed) return;
    const Plane& plane = plan().rounds[slice.round].planes[1];
    for_each_tag(pads, slice, wire, [&](std::size_t place, std::size_t offset, std::byte* tags) {
      if (slice.round > 0) bind_to_run(pads, plane, 1, offset, tags);
      pads.mask(plane, purpose(kMaskPurpose, slice), offset, tags, plane.bytes(1), wire + place);
    });
  }

  void decrypt(const Pads& pads, const Slice& slice, Contributors contributors,
               const std::byte* wire, const std::byte* carry, std::byte* result) const override {
    if (!plan().rounds[slice.round].sealed) check_tags(pads, slice, contributors, wire);
    inner_->decrypt(pads, slice, contributors, wire, carry, result);
  }

  std::vector<std::uint64_t> bounds(const Slice& slice, const std::byte* values) const override {
    return inner_->bounds(slice, values);
  }

  ErrorBound error_bound(std::size_t depth) const override { return inner_->error_bound(depth); }

 private:
  Purpose purpose(Purpose in_last_round, const Slice& slice) const {
    return static_cast<Purpose>(in_last_round + 2 * (plan().rounds.size() - 1 - slice.round));
  }

  // Calls use(the tags' place in the wire, their offset in the pad, the tags) for each block.
  void for_each_tag(const Pads& pads, const Slice& slice, const std::byte* wire, auto use) const {
    const Plane& data = plan().rounds[slice.round].planes[0];
    const Plane& plane = plan().rounds[slice.round].planes[1];
    const std::size_t lane_bytes = data.lane_bits / 8;
    const TagKernel kernel = (float_unit() == hfp::Unit::vector ? kVectorTags : kTagKernels<16>)
        [data.lane_op == LaneOp::bit_xor][std::countr_zero(lane_bytes)];
    const std::size_t tag_bytes = plane.bytes(1);
    Tile tags(tag_bytes);
    for_each_tile(slice.count, plane.group_elements, [&](std::size_t first, std::size_t count) {
      std::fill_n(tags.data(), tag_bytes, std::byte{});
      kernel({pads, purpose(kKeyPurpose, slice), data.bytes(slice.offset + first)},
             wire + data.bytes(first), data.lanes(count), tags.data());
      use(data.bytes(slice.count) + plane.bytes(first), plane.bytes(slice.offset + first),
          tags.data());
    });
  }

  void check_tags(const Pads& pads, const Slice& slice, Contributors contributors,
                  const std::byte* wire) const {
    const Plane& plane = plan().rounds[slice.round].planes[1];
    Tile received(plane.bytes(1));
    for_each_tag(pads, slice, wire, [&](std::size_t place, std::size_t offset, std::byte* tags) {
      if (slice.round > 0) bind_to_run(pads, plane, contributors.count(), offset, tags);
      pads.unmask(plane, purpose(kMaskPurpose, slice), contributors, offset, wire + place,
                  plane.bytes(1), received.data());
      if (CRYPTO_memcmp(tags, received.data(), plane.bytes(1)) != 0) {
        throw Error(
            Failure::authentication,
            "verification failed: a contribution was altered, dropped, repeated or replayed");
      }
    });
  }

  SchemePtr inner_;
};

}  // namespace

SchemePtr with_verification(const Request& request, SchemePtr inner) {
  const Plan& plan = inner->plan();
  const Round& last = plan.rounds.back();
  if (last.sealed) return inner;  // every message is authenticated already
  const LaneOp op = last.planes[0].lane_op;
  if (!plan.encrypted || last.planes.size() != 1 || (op != LaneOp::add && op != LaneOp::bit_xor)) {
    refuse("verify: the " + plan.scheme + " " + name(request.op) +
           " cannot be verified; use the scheme auto or sealed");
  }
  return std::make_shared<Verified>(request, std::move(inner));
}

}  // namespace hear
