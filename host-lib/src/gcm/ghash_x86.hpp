// GHASH on VPCLMULQDQ.
//
// With its bytes reversed, a block is a polynomial in the bit order of the carry-less multiplier,
// modulo P = x^128 + x^127 + x^126 + x^121 + 1. GHASH's product is then a b x^-127 (RFC 8452,
// appendix A). The key is stored times x, which leaves a b x^-128: a Montgomery reduction.
//
// n steps of y = (y + block) H equal (y + block_1) H^n + block_2 H^(n-1) + ... + block_n H. These
// products are independent, and their sum needs one reduction.
#pragma once

#include "gcm/blocks_x86.hpp"
#include "gcm/vaes.hpp"

namespace hear::vaes_gcm {
namespace {

// x^63 + x^62 + x^57: the middle terms of P, over x^64.
constexpr auto kMiddleTerms = static_cast<std::int64_t>(0xc200000000000000);

inline Pair halves_swapped(Pair pair) {
  return _mm256_shuffle_epi32(pair, 0x4e);
}

// The XOR of each block's halves, in both halves.
inline Pair folded(Pair pair) {
  return pair ^ halves_swapped(pair);
}

// A sum of unreduced products in each of two lanes. Karatsuba's method takes three multiplications
// for a product in place of four, and the multiplier is the busiest unit.
class Products {
 public:
  void add(Pair pair, Pair factors, Pair folded_factors) {
    add_outer(pair, factors);
    middle_ ^= _mm256_clmulepi64_epi128(folded(pair), folded_factors, 0x00);
  }

  // Adds the first block times H^power and the second times H^(power - 1).
  void add(Pair pair, const Key& key, std::size_t power) {
    const std::size_t entry = kPowers - power;
    add(pair, load_pair(key.powers[entry]), load_pair(key.folded_powers[entry]));
  }

  // The same for four blocks, whose halves are folded together.
  void add(Pair front, Pair back, const Key& key, std::size_t power) {
    const std::size_t entry = kPowers - power;
    const Pair folds = _mm256_unpacklo_epi64(front, back) ^ _mm256_unpackhi_epi64(front, back);
    add_outer(front, load_pair(key.powers[entry]));
    add_outer(back, load_pair(key.powers[entry + 2]));
    middle_ ^= _mm256_clmulepi64_epi128(folds, load_pair(key.folded_powers[entry]), 0x00);
    middle_ ^= _mm256_clmulepi64_epi128(folds, load_pair(key.folded_powers[entry + 2]), 0x01);
    // The compiler would otherwise put off the XORs, and spill every product to the stack.
    asm("" : "+x"(low_), "+x"(middle_), "+x"(high_));
  }

  // Each lane's sum times x^-128, modulo P. A step adds the multiple of P that clears the lowest 64
  // bits, and drops them.
  Pair reduced() const {
    const auto step = [](Pair pair) {
      return halves_swapped(pair) ^
             _mm256_clmulepi64_epi128(pair, _mm256_set1_epi64x(kMiddleTerms), 0x00);
    };
    return high_ ^ step(middle_ ^ low_ ^ high_ ^ step(low_));
  }

  // The sum of both lanes, followed by a block of zeros.
  Pair total() const {
    const Pair lanes = reduced();
    return then_zeros(first_of(lanes) ^ second_of(lanes));
  }

 private:
  void add_outer(Pair pair, Pair factors) {
    low_ ^= _mm256_clmulepi64_epi128(pair, factors, 0x00);
    high_ ^= _mm256_clmulepi64_epi128(pair, factors, 0x11);
  }

  Pair low_{};
  Pair middle_{};
  Pair high_{};
};

constexpr std::size_t blocks_in(std::size_t bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes;
}

// Continues the hash in the first block of `hash` over `bytes`, padded with zeros to whole blocks.
[[gnu::always_inline]] inline Pair absorb(const Key& key, Pair hash, const std::byte* from,
                                          std::size_t bytes) {
  while (bytes > 0) {
    std::size_t left = bytes < kPowers * kBlockBytes ? bytes : kPowers * kBlockBytes;
    bytes -= left;
    Products sum;
    for (; left >= kPairBytes; left -= kPairBytes, from += kPairBytes, hash = Pair{}) {
      sum.add(reversed(load_pair(from)) ^ hash, key, blocks_in(left));
    }
    if (left > 0) sum.add(reversed(load_partial(from, left)) ^ hash, key, blocks_in(left));
    hash = sum.total();
  }
  return hash;
}

// Fills in the powers of the hash key, which is the encryption of a block of zeros.
inline void expand_hash_key(Block hash_key, Key& key) {
  const auto product = [](Pair a, Pair b) {
    Products sum;
    sum.add(a, b, folded(b));
    return sum.reduced();
  };
  const auto keep = [&](std::size_t power, Pair pair) {
    store(key.powers[kPowers - power], pair);
    store(key.folded_powers[kPowers - power], folded(pair));
  };

  // Times x: a shift by one bit, plus P under a mask of the bit that falls out.
  const Block h = first_of(reversed(twice(hash_key)));
  const Block overflow = _mm_srai_epi32(_mm_shuffle_epi32(h, 0xff), 31);
  const Pair first = twice((_mm_slli_epi64(h, 1) | _mm_slli_si128(_mm_srli_epi64(h, 63), 8)) ^
                           (overflow & _mm_set_epi64x(kMiddleTerms, 1)));

  keep(2, _mm256_blend_epi32(product(first, first), first, 0xf0));
  for (std::size_t known = 2; known < kPowers; known *= 2) {
    const Pair highest = twice(load_block(key.powers[kPowers - known]));
    for (std::size_t power = known; power > 0; power -= 2) {
      keep(known + power, product(load_pair(key.powers[kPowers - power]), highest));
    }
  }
  store(key.powers[kPowers], Block{});
  store(key.folded_powers[kPowers], Block{});
}

}  // namespace
}  // namespace hear::vaes_gcm
