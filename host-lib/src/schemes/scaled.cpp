// `scaled`: a first round sums each rank's largest magnitude in a block, which bounds every sum
// there. The second sums the values as multiples of the finest quantum that the bound allows.
// Both are masked integers.
#include <array>
#include <bit>
#include <numeric>

#include "hear/cpu_path.hpp"
#include "hear/hfp/float_mode.hpp"
#include "hear/hfp/packing.hpp"
#include "schemes/scale_coding.hpp"
#include "schemes/scaled_kernels.hpp"
#include "schemes/schemes.hpp"

namespace hear {
namespace {

constexpr Purpose kDataPurpose = 0;
constexpr Purpose kScalePurpose = 1;
constexpr int kFewestRankBits = 4;

// Fields share a lane, or take two, so that every lane has 32 or 64 bits.
Plane data_plane(int field_bits) {
  if (field_bits <= 16) return {LaneOp::add, 32, 1, 2};
  if (field_bits <= 21) return {LaneOp::add, 64, 1, 3};
  if (field_bits <= 32) return {LaneOp::add, 32};
  return {LaneOp::add, 64, field_bits <= 64 ? 1U : 2U};
}

int field_bits_of(const Request& request) {
  return info(request.dtype).ieee.width() + request.gamma;
}

// The bits of precision that each rank's value keeps, if the ranks' magnitudes are alike.
int rank_bits_of(const Request& request) {
  return field_bits_of(request) - 1 - hfp::ceil_log2(request.ranks);
}

std::string what_a_rank_gets(const Request& request) {
  return "at " + std::to_string(request.ranks) + " ranks, a scaled lane of " +
         std::to_string(field_bits_of(request)) + " bits leaves each rank " +
         std::to_string(std::max(rank_bits_of(request), 0));
}

std::string gamma_for(const Request& request, int rank_bits) {
  return "gamma " + std::to_string(request.gamma + rank_bits - rank_bits_of(request));
}

Plan plan_of(const Request& request, const ScaleCoding& coding) {
  const hfp::Ieee type = info(request.dtype).ieee;
  const std::size_t block = request.scale_block.value_or(default_scale_block(type));
  const Plane data = data_plane(field_bits_of(request));
  Plan plan{.scheme = "scaled",
            .rounds = {{{{LaneOp::add, data.lane_bits, coding.lanes(), block}}, sizeof(Quantum)},
                       {{data}, info(request.dtype).bytes}},
            .scale_block = block};
  plan.rounds[0].result_elements = block;
  plan.rounds[1].granule = std::lcm(block, data.group_elements);
  const int type_bits = type.fraction_bits + 1;
  if (rank_bits_of(request) < type_bits) {
    plan.notes.push_back("Precision: " + what_a_rank_gets(request) + ", where " +
                         name(request.dtype) + " has " + std::to_string(type_bits) + "; " +
                         gamma_for(request, type_bits) + " leaves that many.");
  }
  return plan;
}

class Scaled final : public Scheme {
 public:
  Scaled(const Request& request, const ScaleCoding& coding)
      : Scheme(request, plan_of(request, coding)),
        type_(info(request.dtype).ieee),
        coding_(coding),
        block_(plan().scale_block),
        scales_(plan().rounds[0].planes[0]),
        data_(plan().rounds[1].planes[0]),
        field_bits_(field_bits_of(request)),
        value_bytes_(type_.bytes()),
        field_bytes_(field_bytes_for(field_bits_)),
        tile_elements_(tile_elements()),
        scalar_(scalar_scaled_kernels(type_, field_bits_)),
        bulk_(has_vectors() ? vector_scaled_kernels(type_, field_bits_) : scalar_),
        packing_((has_vectors() ? vector_packing_kernels
                                : scalar_packing_kernels)(data_.group_elements)) {}

  void encrypt(const Pads& pads, const Slice& slice, const std::byte* values,
               const std::byte* carry, std::byte* wire) const override {
    if (slice.round == 0) return encrypt_scales(pads, slice, values, wire);
    const hfp::DefaultFloatMode mode;
    // The masking loop writes the wire, so that its cache misses overlap with AES.
    Tile lanes(data_.bytes(slice.count));
    Tile fields(is_packed() ? staged_bytes(slice.count) : 0);
    for_each_tile(slice.count, tile_elements_, [&](std::size_t done, std::size_t count) {
      quantise(values, carry, done, count, (is_packed() ? fields : lanes).data());
      if (is_packed()) {
        std::fill(fields.data() + count * field_bytes_, fields.data() + staged_bytes(count),
                  std::byte{});
        packing_.pack(fields.data(), data_.lanes(count), field_bits_, lanes.data());
      }
      pads.mask(data_, kDataPurpose, data_.bytes(slice.offset + done), lanes.data(),
                data_.bytes(count), wire + data_.bytes(done));
    });
  }

  void decrypt(const Pads& pads, const Slice& slice, Contributors contributors,
               const std::byte* wire, const std::byte* carry, std::byte* result) const override {
    if (slice.round == 0) return decrypt_scales(pads, slice, contributors, wire, result);
    const hfp::DefaultFloatMode mode;
    // Where it can, the unmasking loop writes straight to `result`, so that its cache misses
    // overlap with AES.
    const bool fits_result =
        field_bytes_ == value_bytes_ && slice.count % data_.group_elements == 0;
    Tile lanes(fits_result ? 0 : data_.bytes(slice.count));
    Tile fields(is_packed() ? staged_bytes(slice.count) : 0);
    for_each_tile(slice.count, tile_elements_, [&](std::size_t done, std::size_t count) {
      std::byte* sums = fits_result ? result + done * value_bytes_ : lanes.data();
      pads.unmask(data_, kDataPurpose, contributors, data_.bytes(slice.offset + done),
                  wire + data_.bytes(done), data_.bytes(count), sums);
      if (is_packed()) packing_.unpack(sums, data_.lanes(count), field_bits_, fields.data());
      dequantise(is_packed() ? fields.data() : sums, carry, done, count, result);
    });
  }

  std::vector<std::uint64_t> bounds(const Slice& slice, const std::byte* values) const override {
    std::vector<std::uint64_t> all(ceil_div(slice.count, block_));
    find_largest(values, slice.count, all.data());
    return all;
  }

  // Each rank is off by at most half a quantum, and half the quantum would not have held S.
  ErrorBound error_bound(std::size_t) const override {
    const double ranks = request().ranks;
    const double relative = 2 * ranks / (std::ldexp(1, field_bits_) - 2 - ranks);
    const bool rounds_up = coding_.unit_exponent() > type_.quantum_exponent();
    return {.relative = relative,
            .absolute = rounds_up ? std::ldexp(relative * ranks, coding_.unit_exponent()) : 0,
            .shared_scale = block_,
            .non_finite_is_nan = true,
            .scale_sums_maxima = true,
            .non_finite_spoils_block = true};
  }

 private:
  static constexpr std::size_t kTileBlocks = 256;

  static bool has_vectors() { return float_unit() == hfp::Unit::vector; }
  static std::size_t bulk_of(std::size_t count) { return count - count % kScaledVectorStep; }
  bool is_packed() const { return data_.group_elements > 1; }

  // The bytes of `count` fields, rounded up to whole lanes.
  std::size_t staged_bytes(std::size_t count) const {
    return round_up(count, data_.group_elements) * field_bytes_;
  }

  // As many elements as a tile holds, rounded down to whole batches of AES blocks.
  std::size_t tile_elements() const {
    const std::size_t step = 64 * data_.group_elements;
    return kTileBytes / field_bytes_ / step * step;
  }

  std::size_t scale_tile_elements() const {
    return std::min(kTileBlocks, std::bit_floor(kTileBytes / scales_.bytes(1))) * block_;
  }

  void find_largest(const std::byte* values, std::size_t count, std::uint64_t* largest) const {
    const hfp::DefaultFloatMode mode;
    for_each_tile(count, block_, [&](std::size_t first, std::size_t size) {
      const std::byte* block = values + first * value_bytes_;
      const std::size_t bulk = bulk_of(size);
      std::uint64_t most = bulk_.largest(block, bulk);
      if (bulk < size)
        most = std::max(most, scalar_.largest(block + bulk * value_bytes_, size - bulk));
      *largest++ = most;
    });
  }

  void encrypt_scales(const Pads& pads, const Slice& slice, const std::byte* values,
                      std::byte* wire) const {
    std::array<std::uint64_t, kTileBlocks> largest;
    for_each_tile(slice.count, scale_tile_elements(), [&](std::size_t done, std::size_t count) {
      std::byte* lanes = wire + scales_.bytes(done);
      find_largest(values + done * value_bytes_, count, largest.data());
      coding_.encode(largest.data(), ceil_div(count, block_), lanes);
      pads.mask(scales_, kScalePurpose, scales_.bytes(slice.offset + done), lanes,
                scales_.bytes(count), lanes);
    });
    wipe(largest.data(), std::min(kTileBlocks, ceil_div(slice.count, block_)) * sizeof(largest[0]));
  }

  void decrypt_scales(const Pads& pads, const Slice& slice, Contributors contributors,
                      const std::byte* wire, std::byte* quanta) const {
    Tile sums(scales_.bytes(slice.count));
    for_each_tile(slice.count, scale_tile_elements(), [&](std::size_t done, std::size_t count) {
      pads.unmask(scales_, kScalePurpose, contributors, scales_.bytes(slice.offset + done),
                  wire + scales_.bytes(done), scales_.bytes(count), sums.data());
      coding_.decode(sums.data(), ceil_div(count, block_),
                     quanta + done / block_ * sizeof(Quantum));
    });
  }

  // Calls visit(first, count, quantum) for each part of these elements that lies in one block.
  void for_each_run(const std::byte* quanta, std::size_t first, std::size_t count,
                    auto visit) const {
    const std::size_t end = first + count;
    for (std::size_t block = first / block_; first < end; ++block) {
      const std::size_t next = std::min((block + 1) * block_, end);
      visit(first, next - first, hfp::load<Quantum>(quanta, block));
      first = next;
    }
  }

  // In `quantise` and `dequantise`, `fields` starts at element `done` of the slice, and the other
  // buffers at 0.
  void quantise(const std::byte* values, const std::byte* quanta, std::size_t done,
                std::size_t count, std::byte* fields) const {
    for_each_run(quanta, done, count, [&](std::size_t first, std::size_t size, int quantum) {
      const std::byte* in = values + first * value_bytes_;
      std::byte* out = fields + (first - done) * field_bytes_;
      if (quantum == kNonFiniteBlock)
        return void(std::fill_n(out, size * field_bytes_, std::byte{}));
      const std::size_t bulk = bulk_of(size);
      bulk_.quantise(in, bulk, quantum, out);
      if (bulk == size) return;
      scalar_.quantise(in + bulk * value_bytes_, size - bulk, quantum, out + bulk * field_bytes_);
    });
  }

  void dequantise(const std::byte* fields, const std::byte* quanta, std::size_t done,
                  std::size_t count, std::byte* values) const {
    for_each_run(quanta, done, count, [&](std::size_t first, std::size_t size, int quantum) {
      const std::byte* in = fields + (first - done) * field_bytes_;
      std::byte* out = values + first * value_bytes_;
      if (quantum == kNonFiniteBlock) {
        for (std::size_t i = 0; i < size; ++i) hfp::store_bytes(out, i, value_bytes_, type_.nan());
        return;
      }
      const std::size_t bulk = bulk_of(size);
      bulk_.dequantise(in, bulk, quantum, out);
      if (bulk == size) return;
      scalar_.dequantise(in + bulk * field_bytes_, size - bulk, quantum, out + bulk * value_bytes_);
    });
  }

  hfp::Ieee type_;
  ScaleCoding coding_;
  std::size_t block_;
  Plane scales_;
  Plane data_;
  int field_bits_;
  std::size_t value_bytes_;
  std::size_t field_bytes_;
  std::size_t tile_elements_;
  ScaledKernels scalar_;
  ScaledKernels bulk_;
  PackingKernels packing_;
};

}  // namespace

SchemePtr make_scaled(const Request& request) {
  if (request.gamma < 0 || request.gamma > hfp::kMaxGamma) {
    refuse("gamma: it must be between 0 and " + std::to_string(hfp::kMaxGamma));
  }
  if (rank_bits_of(request) < kFewestRankBits) {
    refuse("gamma: " + what_a_rank_gets(request) + ", and " + std::to_string(kFewestRankBits) +
           " are the fewest that serve; use at least " + gamma_for(request, kFewestRankBits));
  }
  const int field_bits = field_bits_of(request);
  return std::make_shared<Scaled>(
      request, ScaleCoding(info(request.dtype).ieee, data_plane(field_bits).lane_bits, field_bits,
                           request.ranks));
}

}  // namespace hear
