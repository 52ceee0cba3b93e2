#include "gcm/vaes.hpp"

#include "gcm/blocks_x86.hpp"
#include "gcm/ghash_x86.hpp"

namespace hear::vaes_gcm {
namespace {

// Eight vectors in flight fill two AES units with a latency of four cycles.
constexpr std::size_t kBatchPairs = 8;
constexpr std::size_t kBatchBlocks = 2 * kBatchPairs;
constexpr std::size_t kBatchBytes = kBatchPairs * kPairBytes;
static_assert(kPowers == 2 * kBatchBlocks, "two batches share a reduction");

// Counter 1 masks the tag.
constexpr std::uint32_t kFirstTextCounter = 2;

template <int kRounds>
void expand_round_keys(const std::byte* key_bytes, Key& key) {
  constexpr int kKeyBlocks = kRounds == 10 ? 1 : 2;
  Block round_keys[kRounds + 1];
  int round_constant = 1;
#pragma GCC unroll 15
  for (int round = 0; round <= kRounds; ++round) {
    if (round < kKeyBlocks) {
      round_keys[round] = load_block(key_bytes + round * kBlockBytes);
    } else {
      // FIPS 197, section 5.2. With the last word in all four columns, the row shift of AES's last
      // round moves nothing, which leaves SubWord and the XOR of the constant.
      const bool rotates = round % kKeyBlocks == 0;
      const Block last_word = _mm_shuffle_epi8(round_keys[round - 1],
                                               _mm_set1_epi32(rotates ? 0x0c0f0e0d : 0x0f0e0d0c));
      Block words = round_keys[round - kKeyBlocks];
      words ^= _mm_slli_si128(words, 4);
      words ^= _mm_slli_si128(words, 8);
      round_keys[round] =
          words ^ _mm_aesenclast_si128(last_word, _mm_set1_epi32(rotates ? round_constant : 0));
      if (rotates) round_constant = round_constant == 0x80 ? 0x1b : 2 * round_constant;
    }
    store(key.round_keys[round], round_keys[round]);
  }
  key.rounds = kRounds;
}

Pair round_key(const Key& key, int round) {
  return twice(load_block(key.round_keys[round]));
}

// All of AES after the XOR of round key 0.
template <int kRounds>
[[gnu::always_inline]] inline Pair encrypt_whitened(const Key& key, Pair pair) {
#pragma GCC unroll 13
  for (int round = 1; round < kRounds; ++round) {
    pair = _mm256_aesenc_epi128(pair, round_key(key, round));
  }
  return _mm256_aesenclast_epi128(pair, round_key(key, kRounds));
}

template <int kRounds>
[[gnu::noinline]] void expand_key(const std::byte* key_bytes, Key& key) {
  expand_round_keys<kRounds>(key_bytes, key);
  expand_hash_key(first_of(encrypt_whitened<kRounds>(key, round_key(key, 0))), key);
}

// Two counter blocks without their nonce: each ends in its number, big-endian.
[[gnu::always_inline]] inline Pair numbered(std::uint32_t first, std::uint32_t second) {
  return _mm256_set_epi32(static_cast<int>(__builtin_bswap32(second)), 0, 0, 0,
                          static_cast<int>(__builtin_bswap32(first)), 0, 0, 0);
}

// One pass over one message: whole batches, and then the rest a pair at a time.
template <int kRounds, bool kSealing>
class Pass {
 public:
  Pass(const Key& key, const Message& message)
      : key_(key),
        in_(message.in),
        out_(message.out),
        whitened_nonce_(round_key(key, 0) ^
                        twice(_mm_set_epi64x(message.nonce_high,
                                             static_cast<std::int64_t>(message.nonce_low)))) {}

  // Writes the text, and returns the tag.
  [[gnu::always_inline]] Block run(const Message& message) {
    const std::size_t bytes = message.bytes;
    const Block lengths = _mm_set_epi64x(static_cast<std::int64_t>(8 * message.context_bytes),
                                         static_cast<std::int64_t>(8 * bytes));
    hash_ = absorb(key_, Pair{}, message.context, message.context_bytes);
    if (bytes >= kBatchBytes) run_batches(bytes / kBatchBytes);
    const Pair tag_mask = encrypt_whitened<kRounds>(key_, whitened_nonce_ ^ numbered(1, 1));
    run_rest(bytes % kBatchBytes, lengths);
    return first_of(reversed(hash_) ^ tag_mask);
  }

 private:
  // Opening hashes the batch that it decrypts. Sealing hashes the batch before the one that it
  // encrypts, so that GHASH never waits for AES.
  [[gnu::always_inline]] void run_batches(std::size_t batches) {
    if (kSealing) {
      crypt_batch([](std::size_t) {});
      --batches;
    }
    for (; batches >= 2; batches -= 2) {
      Products sum;
      crypt_and_hash_batch(sum, hash_, 2 * kBatchBlocks);
      crypt_and_hash_batch(sum, Pair{}, kBatchBlocks);
      hash_ = sum.total();
    }
    if (batches == 1) {
      Products sum;
      crypt_and_hash_batch(sum, hash_, kBatchBlocks);
      hash_ = sum.total();
    }
    if (kSealing) {
      Products sum;
#pragma GCC unroll 4
      for (std::size_t quarter = 0; quarter < 4; ++quarter) {
        hash_quarter(sum, hash_, out_ - kBatchBytes, quarter, kBatchBlocks);
      }
      hash_ = sum.total();
    }
  }

  // Adds four blocks of a batch whose first block takes `hash` and is multiplied by H^power.
  [[gnu::always_inline]] void hash_quarter(Products& sum, Pair hash, const std::byte* batch,
                                           std::size_t quarter, std::size_t power) const {
    const std::byte* from = batch + 2 * quarter * kPairBytes;
    const Pair front = reversed(load_pair(from));
    sum.add(quarter == 0 ? front ^ hash : front, reversed(load_pair(from + kPairBytes)), key_,
            power - 4 * quarter);
  }

  [[gnu::always_inline]] void crypt_and_hash_batch(Products& sum, Pair hash, std::size_t power) {
    const std::byte* ciphertext = kSealing ? out_ - kBatchBytes : in_;
    crypt_batch([&](std::size_t quarter) __attribute__((always_inline)) {
      hash_quarter(sum, hash, ciphertext, quarter, power);
    });
  }

  // Calls `between_rounds` with 0 to 3 before it writes anything, to keep the multiplier busy
  // alongside the AES units.
  [[gnu::always_inline]] void crypt_batch(auto between_rounds) {
    // Without this barrier the compiler copies round keys from batch to batch through the stack.
    asm volatile("" ::: "memory");
    // `done_` is a multiple of 16, so adding less than 16 to it is an XOR.
    const Pair base = whitened_nonce_ ^ numbered(done_, done_);
    done_ += kBatchBlocks;
    Pair pairs[kBatchPairs];
#pragma GCC unroll 7
    for (std::uint32_t i = 0; i < kBatchPairs - 1; ++i) {
      pairs[i] = base ^ numbered(kFirstTextCounter + 2 * i, kFirstTextCounter + 2 * i + 1);
    }
    pairs[kBatchPairs - 1] = whitened_nonce_ ^ numbered(done_, done_) ^ numbered(0, 1);

#pragma GCC unroll 13
    for (int round = 1; round < kRounds; ++round) {
      const Pair key = round_key(key_, round);
#pragma GCC unroll 8
      for (Pair& pair : pairs) {
        pair = _mm256_aesenc_epi128(pair, key);
        asm volatile("" : "+x"(pair));  // keeps the rounds in this order
      }
      constexpr int kSpacing = (kRounds - 1) / 4;
      if (round % kSpacing == 0) between_rounds(round / kSpacing - 1);
    }

    const Pair key = round_key(key_, kRounds);
#pragma GCC unroll 8
    for (const Pair& pair : pairs) {
      store(out_, _mm256_aesenclast_epi128(pair, key ^ load_pair(in_)));
      in_ += kPairBytes;
      out_ += kPairBytes;
    }
  }

  // Less than a batch of text and the block of lengths, under one reduction. The iterations are
  // independent, so the CPU overlaps them.
  [[gnu::always_inline]] void run_rest(std::size_t bytes, Block lengths) {
    // Reversed, a counter block starts with its number as an integer.
    Pair numbers =
        _mm256_add_epi32(twice(_mm_cvtsi32_si128(static_cast<int>(done_))),
                         _mm256_set_epi64x(0, kFirstTextCounter + 1, 0, kFirstTextCounter));
    const auto next_pad = [&]() __attribute__((always_inline)) {
      const Pair counters = whitened_nonce_ ^ reversed(numbers);
      numbers = _mm256_add_epi32(numbers, _mm256_set_epi64x(0, 2, 0, 2));
      return encrypt_whitened<kRounds>(key_, counters);
    };
    Products sum;
    const auto hash = [&](Pair reversed_pair, std::size_t power) __attribute__((always_inline)) {
      sum.add(reversed_pair ^ hash_, key_, power);
      hash_ = Pair{};
    };

    for (; bytes >= kPairBytes; bytes -= kPairBytes, in_ += kPairBytes, out_ += kPairBytes) {
      const Pair in = load_pair(in_);
      const Pair out = in ^ next_pad();
      store(out_, out);
      hash(reversed(kSealing ? out : in), blocks_in(bytes) + 1);
    }
    if (bytes > 0) {
      const Pair in = load_partial(in_, bytes);
      const Pair out = in ^ next_pad();
      store_partial(out_, bytes, out);
      hash(reversed(kSealing ? truncated(out, bytes) : in), blocks_in(bytes) + 1);
    }
    hash(then_zeros(lengths), 1);
    hash_ = sum.total();
  }

  const Key& key_;
  const std::byte* in_;
  std::byte* out_;
  Pair whitened_nonce_;     // XOR round key 0
  Pair hash_{};             // in the first block; the second is zero
  std::uint32_t done_ = 0;  // blocks of text in the batches so far
};

template <int kRounds>
[[gnu::noinline]] void seal_with(const Key& key, const Message& message, std::byte* tag) {
  store(tag, Pass<kRounds, true>(key, message).run(message));
}

template <int kRounds>
[[gnu::noinline]] bool open_with(const Key& key, const Message& message, const std::byte* tag) {
  const Block difference = Pass<kRounds, false>(key, message).run(message) ^ load_block(tag);
  return _mm_testz_si128(difference, difference) != 0;
}

// Zeroes the vector registers, and the stack frame of the function that the caller has just called,
// where the compiler may have spilled key material. A test checks that the size is enough.
[[gnu::noinline]] void wipe_registers_and_frame() {
  Pair frame[20];
#pragma GCC unroll 20
  for (volatile Pair& pair : frame) pair = Pair{};
  _mm256_zeroall();
}

// Wipes at the end of a scope. The barrier prevents a tail call, which would shift the frame.
struct WipeOnReturn {
  [[gnu::always_inline]] ~WipeOnReturn() {
    wipe_registers_and_frame();
    asm volatile("");
  }
};

}  // namespace

void expand(const std::byte* key_bytes, int key_bits, Key& key) {
  const WipeOnReturn wipe;
  key_bits == 128 ? expand_key<10>(key_bytes, key) : expand_key<14>(key_bytes, key);
}

void seal(const Key& key, const Message& message, std::byte* tag) {
  const WipeOnReturn wipe;
  key.rounds == 10 ? seal_with<10>(key, message, tag) : seal_with<14>(key, message, tag);
}

bool open(const Key& key, const Message& message, const std::byte* tag) {
  const WipeOnReturn wipe;
  return key.rounds == 10 ? open_with<10>(key, message, tag) : open_with<14>(key, message, tag);
}

}  // namespace hear::vaes_gcm
