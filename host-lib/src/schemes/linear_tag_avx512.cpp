// The tag of 32-bit sums in dot products of bytes. Each byte of the lanes is correlated with the
// key by itself, and takes its weight at the end.
#include <immintrin.h>

#include <utility>

#include "schemes/linear_tag_karatsuba.hpp"

namespace hear {
namespace {

using Words [[gnu::vector_size(64)]] = std::uint32_t;
using Bytes [[gnu::vector_size(64)]] = std::uint8_t;

constexpr std::size_t kWordBytes = sizeof(std::uint32_t);
constexpr std::size_t kSegments = sizeof(Words) / kWordBytes;
constexpr std::size_t kRows = 16;
constexpr std::size_t kSegmentLanes = kRows * kPhases;
constexpr std::size_t kTileLanes = kSegments * kSegmentLanes;

// One signed byte, from -4 to 4, for each segment.
using KeyRow [[gnu::vector_size(kSegments)]] = std::uint8_t;
constexpr std::size_t kKeyRows = kRows + kTaps;
constexpr std::size_t kKeyRowsPerVector = sizeof(Bytes) / sizeof(KeyRow);

template <typename T>
T load(const void* source) {
  T value;
  std::memcpy(&value, source, sizeof(T));
  return value;
}

void store(void* target, auto value) {
  std::memcpy(target, &value, sizeof(value));
}

// Quarter n of the result has byte n of each word.
template <std::size_t... kPlace>
Bytes by_weight(Words words, std::index_sequence<kPlace...>) {
  const auto bytes = reinterpret_cast<Bytes>(words);
  return __builtin_shufflevector(bytes, bytes,
                                 (kPlace % kSegments * kWordBytes + kPlace / kSegments)...);
}

template <std::size_t kFirst, typename Vector, std::size_t... kPlace>
Vector every_second(Vector low, Vector high, std::index_sequence<kPlace...>) {
  return __builtin_shufflevector(low, high, (kFirst + 2 * kPlace)...);
}

// Transposes 16 by 16 elements. Each step rotates the bits of their indices by one.
template <typename Vector, std::size_t kCount>
[[gnu::always_inline]] inline void transpose(Vector (&matrix)[kCount]) {
  constexpr auto kPlaces = std::make_index_sequence<kSegments * kSegments / kCount>();
#pragma GCC unroll 4
  for (int step = 0; step < 4; ++step) {
    Vector next[kCount];
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kCount / 2; ++i) {
      next[i] = every_second<0>(matrix[2 * i], matrix[2 * i + 1], kPlaces);
      next[kCount / 2 + i] = every_second<1>(matrix[2 * i], matrix[2 * i + 1], kPlaces);
    }
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kCount; ++i) matrix[i] = next[i];
  }
}

struct DotProducts {
  using Words = hear::Words;
  using LanePhase = Words[kRows];
  // The spare rows keep `subtract` inside a phase that starts one row late.
  using KeyPhase = KeyRow[kKeyRows + kKeyRowsPerVector];

  static void subtract(const KeyRow* outer, const KeyRow* middle, std::size_t, bool,
                       KeyRow* difference) {
    for (std::size_t i = 0; i < kKeyRows; i += kKeyRowsPerVector) {
      store(difference + i, load<Bytes>(outer + i) - load<Bytes>(middle + i));
    }
  }

  [[gnu::noinline]] static void correlate(const Words* lanes, const KeyRow* key, std::size_t,
                                          Words* tags, std::size_t step) {
    __m512i sums[kTaps] = {};
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kRows; ++i) {
      const auto bytes =
          reinterpret_cast<__m512i>(by_weight(lanes[i], std::make_index_sequence<sizeof(Bytes)>()));
#pragma GCC unroll 8
      for (std::size_t k = 0; k < kTaps; ++k) {
        // GCC 12 warns of an uninitialised value in the broadcast without a mask.
        const __m512i factors = _mm512_maskz_broadcast_i32x4(0xffff, load<__m128i>(key + i + k));
        sums[k] = _mm512_dpbusd_epi32(sums[k], bytes, factors);
      }
    }
#pragma GCC unroll 8
    for (std::size_t k = 0; k < kTaps; ++k) tags[k * step] = reinterpret_cast<Words>(sums[k]);
  }
};

void split_lanes(const std::byte* source, DotProducts::LanePhase* phases) {
  for (std::size_t first = 0; first < kSegmentLanes; first += kSegments) {
    Words matrix[kSegments];
#pragma GCC unroll 16
    for (std::size_t s = 0; s < kSegments; ++s) {
      matrix[s] = load<Words>(source + (s * kSegmentLanes + first) * kWordBytes);
    }
    transpose(matrix);
#pragma GCC unroll 16
    for (std::size_t j = 0; j < kSegments; ++j) {
      phases[j % kPhases][first / kPhases + j / kPhases] = matrix[j];
    }
  }
}

// Packs the key bits. Bit p of byte i of a segment is then row i of phase p.
void split_key(const std::byte* pad, std::byte* packed, DotProducts::KeyPhase* phases) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < (kTileLanes + kTagLanes) / kSegments; ++i) {
    store(packed + i * sizeof(__mmask16),
          _mm512_movepi32_mask(load<__m512i>(pad + i * sizeof(Words))));
  }
#pragma GCC unroll 2
  for (std::size_t first = 0; first < kKeyRows; first += kRows) {
    Bytes matrix[kRows / kKeyRowsPerVector];
    std::memcpy(&matrix, packed + first, sizeof(matrix));
    transpose(matrix);
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kRows; i += kKeyRowsPerVector) {
      if (first + i >= kKeyRows) continue;
      const auto bits = reinterpret_cast<Words>(matrix[i / kKeyRowsPerVector]);
#pragma GCC unroll 8
      for (std::size_t p = 0; p < kPhases; ++p)
        store(phases[p] + first + i, bits >> p & 0x01010101);
    }
  }
}

// Adds up the parts of each tag.
void add_parts(const Words* parts, std::byte* tags) {
  for (std::size_t first = 0; first < kTagLanes; first += kSegments) {
    Words matrix[kSegments];
    std::memcpy(&matrix, parts + first, sizeof(matrix));
    transpose(matrix);
    auto sums = load<Words>(tags + first * kWordBytes);
#pragma GCC unroll 16
    for (std::size_t place = 0; place < kSegments; ++place) sums += matrix[place] << place / 4 * 8;
    store(tags + first * kWordBytes, sums);
  }
}

// Holds everything that is derived from the key, so that one wipe covers it.
struct Scratch {
  union {
    std::byte pad[(kTileLanes + kTagLanes) * kWordBytes];
    DotProducts::LanePhase lanes[kPhases];
  };
  DotProducts::KeyPhase key[kPhases];
  std::byte packed[kTileLanes / 8 + sizeof(Bytes)];
  Correlator<DotProducts> correlator;
  Words tile_tags[kTagLanes];
  Words tag_parts[kTagLanes];
};

}  // namespace

std::size_t add_words_avx512(TagKey key, const std::byte* lanes, std::size_t count,
                             std::byte* tags) {
  if (count < kTileLanes) return 0;
  Scratch scratch;
  std::memset(scratch.packed, 0, sizeof(scratch.packed));
  std::memset(scratch.tag_parts, 0, sizeof(scratch.tag_parts));
  std::size_t done = 0;
  for (; count - done >= kTileLanes; done += kTileLanes) {
    key.pads.fill(key.purpose, 0, key.offset + done * kWordBytes, sizeof(scratch.pad), scratch.pad);
    split_key(scratch.pad, scratch.packed, scratch.key);
    split_lanes(lanes + done * kWordBytes, scratch.lanes);
    scratch.correlator.run({scratch.lanes}, {scratch.key}, kRows, scratch.tile_tags, 1);
    for (std::size_t k = 0; k < kTagLanes; ++k) scratch.tag_parts[k] += scratch.tile_tags[k];
  }
  add_parts(scratch.tag_parts, tags);
  wipe(&scratch, sizeof(scratch));
  return done;
}

}  // namespace hear
