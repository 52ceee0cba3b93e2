// The tag of 32-bit sums in 27 multiplications for each lane, where the definition takes 64 steps.
//
// The tags are the correlation corr(x, b)[k] = sum over j of x[j] * b[j + k] of the lanes x with
// the key bits b. Let x0 and x1 be x[2j] and x[2j + 1], and b0, b1 and b2 be b[2j], b[2j + 1] and
// b[2j + 2]. Karatsuba's method then needs three correlations of half the length, and not four:
//
//   even tags = corr(x0 + x1, b1) + corr(x0, b0 - b1)
//   odd tags  = corr(x0 + x1, b1) + corr(x1, b2 - b1)
//
// This is applied three times. The lanes are cut into segments, and a row has one element of each,
// so that every load is aligned. The key bits only ever enter arithmetic.
#pragma once

#include "schemes/linear_tag.hpp"

namespace hear {

// Adds the first of `count` 32-bit lanes to the tags, and returns how many it took. Needs AVX-512
// with BW, DQ, VBMI and VNNI.
std::size_t add_words_avx512(TagKey key, const std::byte* lanes, std::size_t count,
                             std::byte* tags);

// The namespace is anonymous because each including file is built for a different instruction set,
// and the linker must not merge their copies.
namespace {

// A sequence is held in phases: with n of them, element j is element j / n of phase j % n.
constexpr std::size_t kPhases = 8;
constexpr std::size_t kTaps = kTagLanes / kPhases;

// Every `stride`-th phase from `first`.
template <typename Phase>
struct Sequence {
  const Phase* first;
  std::size_t stride = 1;

  const Phase& operator[](std::size_t phase) const { return first[phase * stride]; }
  Sequence even() const { return {first, 2 * stride}; }
  Sequence odd() const { return {first + stride, 2 * stride}; }
};

// Correlates sequences of `kCount` phases, for kCount * kTaps tags. `Unit` has
//   Words        a vector of 32-bit parts of one tag
//   LanePhase    an array of rows of lanes, each a `Words`
//   KeyPhase     an array of rows of the key
//   subtract     outer - middle, for the key rows that `rows` rows of lanes meet
//   correlate    kTaps tags of one phase of each
template <typename Unit, std::size_t kCount = kPhases>
class Correlator {
  using Words = typename Unit::Words;
  using LanePhase = typename Unit::LanePhase;
  using KeyPhase = typename Unit::KeyPhase;

 public:
  // Tag k goes to tags[k * step].
  void run(Sequence<LanePhase> lanes, Sequence<KeyPhase> key, std::size_t rows, Words* tags,
           std::size_t step) {
    for (std::size_t p = 0; p < kHalf; ++p) {
      const Words* even = lanes[2 * p];
      const Words* odd = lanes[2 * p + 1];
#pragma GCC unroll 4
      for (std::size_t i = 0; i < rows; ++i) sums_[p][i] = even[i] + odd[i];
    }
    half_.run({sums_}, key.odd(), rows, shared_, 1);

    for (std::size_t parity = 0; parity < 2; ++parity) {
      for (std::size_t p = 0; p < kHalf; ++p) {
        const std::size_t phase = 2 * (p + parity);
        Unit::subtract(phase < kCount ? key[phase] : key[0] + 1, key[2 * p + 1], rows,
                       p + 1 == kHalf, differences_[p]);
      }
      Words* own = tags + parity * step;
      half_.run(parity == 0 ? lanes.even() : lanes.odd(), {differences_}, rows, own, 2 * step);
      for (std::size_t k = 0; k < kHalf * kTaps; ++k) own[2 * k * step] += shared_[k];
    }
  }

 private:
  static constexpr std::size_t kHalf = kCount / 2;

  LanePhase sums_[kHalf];
  KeyPhase differences_[kHalf];
  Words shared_[kHalf * kTaps];
  Correlator<Unit, kHalf> half_;
};

template <typename Unit>
class Correlator<Unit, 1> {
 public:
  static void run(Sequence<typename Unit::LanePhase> lanes, Sequence<typename Unit::KeyPhase> key,
                  std::size_t rows, typename Unit::Words* tags, std::size_t step) {
    Unit::correlate(lanes[0], key[0], rows, tags, step);
  }
};

}  // namespace
}  // namespace hear
