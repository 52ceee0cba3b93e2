// Packing on the vector unit. NEON has loads and stores of triples, which the compiler finds. For
// AVX2 its shuffles take twice as long as these.
#include "hear/hfp/simd.hpp"
#include "schemes/scaled_packing.hpp"

namespace hear {
namespace {

#if defined(__x86_64__)
using Fields = simd::Vector<std::uint32_t>;
using Lanes = simd::Vector<std::uint64_t>;

// Four lanes at a time, with a vector of their first two fields and one of their third.
struct VectorTriples {
  static void pack(const std::byte* fields, std::size_t lane_count, int field_bits,
                   std::byte* lanes) {
    const std::uint32_t half = 1U << (field_bits - 1);
    const std::uint64_t both_halves = half + (std::uint64_t{half} << field_bits);
    const Lanes second_shift = Lanes{} + field_bits;
    for (; lane_count >= 4; lane_count -= 4, fields += 48, lanes += 32) {
      const auto from = [&](std::size_t field) { return simd::load<Fields>(fields + 4 * field); };
      // Fields 0 to 3 and 6 to 9; then 2 to 5 and 8 to 11.
      const Fields early = __builtin_shufflevector(from(0), from(2), 0, 1, 2, 3, 12, 13, 14, 15);
      const Fields late = __builtin_shufflevector(from(2), from(4), 0, 1, 2, 3, 12, 13, 14, 15);
      const auto first_two = reinterpret_cast<Lanes>(
          __builtin_shufflevector(early, late, 0, 1, 9, 10, 4, 5, 13, 14) + half);
      // The upper half of each of these is shifted out.
      const auto third =
          reinterpret_cast<Lanes>(__builtin_shufflevector(late, late, 0, 0, 3, 3, 4, 4, 7, 7));
      simd::store(lanes, (first_two & 0xffffffff) + (first_two >> 32 << second_shift) +
                             (third << 2 * second_shift) - both_halves);
    }
    FieldTriples::pack(fields, lane_count, field_bits, lanes);
  }

  static void unpack(const std::byte* lanes, std::size_t lane_count, int field_bits,
                     std::byte* fields) {
    const std::uint32_t half = 1U << (field_bits - 1);
    const std::uint64_t halves = FieldTriples::halves(field_bits);
    const Lanes second_shift = Lanes{} + field_bits;
    const auto to_signed = [&](Fields biased) { return (biased & (2 * half - 1)) - half; };
    for (; lane_count >= 4; lane_count -= 4, fields += 48, lanes += 32) {
      const Lanes lane = simd::load<Lanes>(lanes) + halves;
      const Fields first_two = to_signed(__builtin_shufflevector(
          reinterpret_cast<Fields>(lane), reinterpret_cast<Fields>(lane << (32 - second_shift)), 0,
          9, 2, 11, 4, 13, 6, 15));
      const Fields third = to_signed(reinterpret_cast<Fields>(lane >> 2 * second_shift));
      // Fields 0 to 7, and then 4 to 11.
      simd::store(fields, __builtin_shufflevector(first_two, third, 0, 1, 8, 2, 3, 10, 4, 5));
      simd::store(fields + 16,
                  __builtin_shufflevector(first_two, third, 3, 10, 4, 5, 12, 6, 7, 14));
    }
    FieldTriples::unpack(lanes, lane_count, field_bits, fields);
  }

  static constexpr PackingKernels kTable{pack, unpack};
};
#else
using VectorTriples = FieldTriples;
#endif

}  // namespace

PackingKernels vector_packing_kernels(std::size_t fields_per_lane) {
  return fields_per_lane == 2 ? FieldPairs::kTable : VectorTriples::kTable;
}

}  // namespace hear
