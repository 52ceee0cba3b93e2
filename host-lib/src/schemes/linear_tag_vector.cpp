// The tags on the vector unit.
#include "hear/cpu_path.hpp"
#include "hear/hfp/simd.hpp"
#include "schemes/linear_tag_karatsuba.hpp"

namespace hear {
namespace {

using Words = simd::Vector<std::uint32_t>;

constexpr std::size_t kWordBytes = sizeof(std::uint32_t);
constexpr std::size_t kSegments = simd::kBytes / kWordBytes;
constexpr std::size_t kRowLanes = kSegments * kPhases;
constexpr std::size_t kRowStep = 4;
constexpr std::size_t kMaxRows = 32;
// Below this, setting up costs more than the method saves.
constexpr std::size_t kMinRows = 16;

// The key has kTaps rows more than the lanes, less the last row of its last phase.
using Phase = Words[kMaxRows + kTaps];

class Products {
 public:
  using Words = hear::Words;
  using LanePhase = Phase;
  using KeyPhase = Phase;

  static void subtract(const Words* outer, const Words* middle, std::size_t rows, bool last_phase,
                       Words* difference) {
    const std::size_t key_rows = rows + kTaps - (last_phase ? 1 : 0);
#pragma GCC unroll 4
    for (std::size_t i = 0; i < key_rows; ++i) difference[i] = outer[i] - middle[i];
  }

  [[gnu::noinline]] static void correlate(const Words* lanes, const Words* bits, std::size_t rows,
                                          Words* tags, std::size_t step) {
    Words sums[kTaps] = {};
    for (const Words* row = lanes; row != lanes + rows; row += kRowStep, bits += kRowStep) {
      Words held[kRowStep];
#pragma GCC unroll 4
      for (std::size_t i = 0; i < kRowStep; ++i) held[i] = row[i];
#pragma GCC unroll 16
      for (std::size_t m = 0; m < kRowStep + kTaps - 1; ++m) {
        Words factor = bits[m];
        keep(factor);
#pragma GCC unroll 4
        for (std::size_t i = 0; i < kRowStep; ++i) {
          if (m < i || m - i >= kTaps) continue;
          sums[m - i] += held[i] * factor;
          keep(sums[m - i]);
        }
      }
    }
#pragma GCC unroll 8
    for (std::size_t k = 0; k < kTaps; ++k) tags[k * step] = sums[k];
  }

 private:
  // Pins a value to a register here. GCC otherwise reorders the sums until they no longer fit.
  [[gnu::always_inline]] static void keep(Words& value) {
#if defined(__x86_64__)
    asm volatile("" : "+x"(value));
#else
    asm volatile("" : "+w"(value));
#endif
  }
};

// Place s of columns[c] is word c at `source + s * stride`.
[[gnu::always_inline]] inline void load_columns(const std::byte* source, std::size_t stride,
                                                Words (&columns)[4]) {
#if defined(__x86_64__)
  __m256i rows[4];
#pragma GCC unroll 4
  for (std::size_t i = 0; i < 4; ++i) {
    rows[i] = _mm256_set_m128i(simd::load<__m128i>(source + (i + 4) * stride),
                               simd::load<__m128i>(source + i * stride));
  }
  const __m256i pairs[] = {
      _mm256_unpacklo_epi32(rows[0], rows[1]), _mm256_unpacklo_epi32(rows[2], rows[3]),
      _mm256_unpackhi_epi32(rows[0], rows[1]), _mm256_unpackhi_epi32(rows[2], rows[3])};
#pragma GCC unroll 2
  for (std::size_t c = 0; c < 4; c += 2) {
    columns[c] = reinterpret_cast<Words>(_mm256_unpacklo_epi64(pairs[c], pairs[c + 1]));
    columns[c + 1] = reinterpret_cast<Words>(_mm256_unpackhi_epi64(pairs[c], pairs[c + 1]));
  }
#else
  const auto row = [&](std::size_t i) { return simd::load<Words>(source + i * stride); };
  const uint32x4x2_t even = vzipq_u32(row(0), row(2));
  const uint32x4x2_t odd = vzipq_u32(row(1), row(3));
  for (std::size_t c = 0; c < 4; c += 2) {
    columns[c] = vzip1q_u32(even.val[c / 2], odd.val[c / 2]);
    columns[c + 1] = vzip2q_u32(even.val[c / 2], odd.val[c / 2]);
  }
#endif
}

// Fills `rows` rows of each phase from segments that start `stride` bytes apart. Drops the low
// `kDropped` bits of each word.
template <int kDropped>
void split_into_phases(const std::byte* source, std::size_t stride, std::size_t rows,
                       Phase* phases) {
  for (std::size_t i = 0; i < rows; ++i) {
#pragma GCC unroll 2
    for (std::size_t p = 0; p < kPhases; p += 4, source += 4 * kWordBytes) {
      Words columns[4];
      load_columns(source, stride, columns);
#pragma GCC unroll 4
      for (std::size_t c = 0; c < 4; ++c) phases[p + c][i] = columns[c] >> kDropped;
    }
  }
}

// Holds everything that is derived from the key, so that one wipe covers it.
struct Scratch {
  Phase key[kPhases];
  union {
    std::byte pad[(kMaxRows * kRowLanes + kTagLanes) * kWordBytes];
    Phase lanes[kPhases];
  };
  Correlator<Products> correlator;
  Words tile_tags[kTagLanes];
  Words segment_tags[kTagLanes];
};

// Returns how many of the lanes it took.
std::size_t add_rows(TagKey key, const std::byte* lanes, std::size_t count, std::byte* tags) {
  if (count < kMinRows * kRowLanes) return 0;
  alignas(64) Scratch scratch;
  for (Words& tag : scratch.segment_tags) tag = Words{};
  std::size_t done = 0;
  while (count - done >= kMinRows * kRowLanes) {
    const std::size_t left = (count - done) / (kRowStep * kRowLanes) * kRowStep;
    const std::size_t rows = left < kMaxRows ? left : kMaxRows;
    const std::size_t stride = rows * kPhases * kWordBytes;
    key.pads.fill(key.purpose, 0, key.offset + done * kWordBytes,
                  (rows * kRowLanes + kTagLanes) * kWordBytes, scratch.pad);
    split_into_phases<31>(scratch.pad, stride, rows + kTaps, scratch.key);
    split_into_phases<0>(lanes + done * kWordBytes, stride, rows, scratch.lanes);
    scratch.correlator.run({scratch.lanes}, {scratch.key}, rows, scratch.tile_tags, 1);
    for (std::size_t k = 0; k < kTagLanes; ++k) scratch.segment_tags[k] += scratch.tile_tags[k];
    done += rows * kRowLanes;
  }
  for (std::size_t k = 0; k < kTagLanes; ++k) {
    auto tag = simd::load<std::uint32_t>(tags + k * kWordBytes);
    for (std::size_t s = 0; s < kSegments; ++s) tag += scratch.segment_tags[k][s];
    simd::store(tags + k * kWordBytes, tag);
  }
  wipe(&scratch, sizeof(scratch));
  return done;
}

// Tries the methods from the fastest to the slowest. Each takes as many of the remaining lanes as
// it can.
void add_words(TagKey key, const std::byte* lanes, std::size_t count, std::byte* tags) {
  const auto take = [&](auto method) {
    const std::size_t done = method(key, lanes, count, tags);
    key.offset += done * kWordBytes;
    lanes += done * kWordBytes;
    count -= done;
  };
#if defined(__x86_64__)
  if (cpu_path() == CpuPath::vaes && has_avx512()) take(add_words_avx512);
#endif
  take(add_rows);
  if (count > 0) accumulate_tags<std::uint32_t, false, simd::kBytes>(key, lanes, count, tags);
}

}  // namespace

constinit const TagKernels kVectorTags = kTagKernels<simd::kBytes, add_words>;

}  // namespace hear
