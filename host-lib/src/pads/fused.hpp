// The fused pad kernels, written once over the AES instructions of a CPU path.
//
// An `Aes` has a vector type `Block` of 64-bit words, and `encrypt(Block (&)[N], schedule)`.
// `Wide` does the bulk. `Narrow`, one block wide, does the rest and has `substitute`, the S-box.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "pads/kernels.hpp"

namespace hear {
// The namespace is anonymous because each including file is built for a different instruction set,
// and the linker must not merge their copies.
namespace {

template <typename T, std::size_t kBytes>
using VectorOf [[gnu::vector_size(kBytes)]] = T;

template <typename Lane>
struct AddLanes {
  template <typename Block>
  static Block apply(Block value, Block pad) {
    using Lanes = VectorOf<Lane, sizeof(Block)>;
    return reinterpret_cast<Block>(reinterpret_cast<Lanes>(value) + reinterpret_cast<Lanes>(pad));
  }
  template <typename Block>
  static Block undo(Block value, Block pad) {
    using Lanes = VectorOf<Lane, sizeof(Block)>;
    return reinterpret_cast<Block>(reinterpret_cast<Lanes>(value) - reinterpret_cast<Lanes>(pad));
  }
};

struct XorLanes {
  static auto apply(auto value, auto pad) { return value ^ pad; }
  static auto undo(auto value, auto pad) { return value ^ pad; }
};

// Consecutive counter blocks, a vector at a time.
template <typename Block>
class CounterRun {
 public:
  static constexpr std::size_t kBlocks = sizeof(Block) / kBlockBytes;

  CounterRun(const Counter& first, std::size_t skipped) {
    for (std::size_t i = 0; i < kBlocks; ++i) {
      next_[2 * i] = first[0] + skipped + i;
      next_[2 * i + 1] = first[1];
      step_[2 * i] = kBlocks;
    }
  }

  Block take() {
    const Block taken = next_;
    next_ += step_;
    return taken;
  }

 private:
  Block next_{};
  Block step_{};
};

// Calls use(byte offset, first pad, last pad) for every vector, in whole batches from block `done`.
// Returns the first block that is left.
template <typename Aes, std::size_t kInFlight, std::size_t kStreams, typename Use>
[[gnu::always_inline]] inline std::size_t run_batches(const KeySchedule& key, const Counter& first,
                                                      const Counter& last, std::size_t done,
                                                      std::size_t blocks, Use use) {
  using Block = typename Aes::Block;
  constexpr std::size_t kVectors = kInFlight / kStreams;
  constexpr std::size_t kBatch = kVectors * CounterRun<Block>::kBlocks;
  if (done + kBatch > blocks) return done;
  CounterRun<Block> runs[] = {{first, done}, {last, done}};
  for (; done + kBatch <= blocks; done += kBatch) {
    Block pads[kInFlight];
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kInFlight; ++i) pads[i] = runs[i / kVectors].take();
    Aes::encrypt(pads, key);
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kVectors; ++i) {
      use(done * kBlockBytes + i * sizeof(Block), pads[i], pads[kInFlight - kVectors + i]);
    }
  }
  return done;
}

template <typename Wide, typename Narrow>
struct FusedPads {
  template <std::size_t kStreams, typename Use>
  [[gnu::always_inline]] static void run(const KeySchedule& key, const Counter& first,
                                         const Counter& last, std::size_t blocks, Use use) {
    const std::size_t done = run_batches<Wide, 8, kStreams>(key, first, last, 0, blocks, use);
    run_batches<Narrow, kStreams, kStreams>(key, first, last, done, blocks, use);
  }

  static void fill(const KeySchedule& key, Counter counter, std::size_t blocks, std::byte* out) {
    run<1>(key, counter, counter, blocks, [out](std::size_t offset, auto pad, auto) {
      std::memcpy(out + offset, &pad, sizeof(pad));
    });
  }

  template <typename Lanes>
  static void mask(const KeySchedule& key, const Counter* added, const Counter* subtracted,
                   const std::byte* in, std::size_t blocks, std::byte* out) {
    const auto through = [in, out](auto change) {
      return [=]<typename Block>(std::size_t offset, Block first, Block last) {
        Block value;
        std::memcpy(&value, in + offset, sizeof(Block));
        value = change(value, first, last);
        std::memcpy(out + offset, &value, sizeof(Block));
      };
    };
    if (subtracted == nullptr) {
      run<1>(key, *added, *added, blocks,
             through([](auto value, auto pad, auto) { return Lanes::apply(value, pad); }));
    } else if (added == nullptr) {
      run<1>(key, *subtracted, *subtracted, blocks,
             through([](auto value, auto pad, auto) { return Lanes::undo(value, pad); }));
    } else {
      run<2>(key, *added, *subtracted, blocks, through([](auto value, auto own, auto next) {
               return Lanes::undo(Lanes::apply(value, own), next);
             }));
    }
  }

  // FIPS 197, section 5.2. The S-box comes from the AES instruction, not from a table.
  static void expand(const std::byte* key, KeySchedule& schedule) {
    std::memcpy(schedule.round_keys[0], key, kBlockBytes);
    std::uint32_t constant = 1;
    for (int round = 1; round <= 10; ++round) {
      VectorOf<std::uint32_t, kBlockBytes> words;
      std::memcpy(&words, schedule.round_keys[round - 1], kBlockBytes);
      words[0] ^= Narrow::substitute(words[3] >> 8 | words[3] << 24) ^ constant;
      for (int i = 1; i < 4; ++i) words[i] ^= words[i - 1];
      std::memcpy(schedule.round_keys[round], &words, kBlockBytes);
      constant = constant << 1 ^ (constant >> 7) * 0x11b;
    }
  }

  static constexpr PadKernels kTable{expand,
                                     fill,
                                     {mask<AddLanes<std::uint8_t>>, mask<AddLanes<std::uint16_t>>,
                                      mask<AddLanes<std::uint32_t>>, mask<AddLanes<std::uint64_t>>},
                                     mask<XorLanes>};
};

}  // namespace
}  // namespace hear
