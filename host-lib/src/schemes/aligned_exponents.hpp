// The exponent round of `aligned`, in loops without branches that the compiler vectorises.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "hear/hfp/format.hpp"
#include "hear/secret.hpp"
#include "schemes/digits.hpp"

namespace hear {

// The result of the first round of `aligned`, for each element: the largest exponent field, and the
// infinity flags above it.
using Agreement = std::uint16_t;
inline constexpr int kAgreementFlagShift = 14;
inline constexpr Agreement kAgreementField = (1 << kAgreementFlagShift) - 1;

inline constexpr std::size_t kMaxExponentBlock = 4096;
inline constexpr std::size_t kFlagsPerByte = 4;

// The round's lanes are the largest exponent field of each block, and then the infinity flags.
// A block is a power of two.
struct ExponentKernels {
  void (*propose)(const std::byte* values, std::size_t count, std::size_t block, std::byte* lanes);
  void (*agree)(const std::byte* lanes, std::size_t count, std::size_t block, std::byte* agreed);
  // True if no value asks for a larger exponent than was agreed.
  bool (*within)(const std::byte* values, const std::byte* agreed, std::size_t count);
};

// The namespace is anonymous because each including file is built for a different instruction set,
// and the linker must not merge their copies.
namespace {

template <hfp::Ieee kType>
class ExponentLoops {
  static constexpr std::size_t kValueBytes = kType.bytes();
  using Bits = BitsOf<kType>;
  using Field = std::conditional_t<kValueBytes == 8, std::uint16_t, std::uint8_t>;
  static constexpr Field kTopField = (1 << kType.exponent_bits) - 1;

  template <typename T>
  static T get(const std::byte* array, std::size_t index) {
    T value;
    std::memcpy(&value, array + index * sizeof(T), sizeof(T));
    return value;
  }

  template <typename T>
  static void put(std::byte* array, std::size_t index, T value) {
    std::memcpy(array + index * sizeof(T), &value, sizeof(T));
  }

  static std::size_t groups(std::size_t count, std::size_t size) {
    return (count + size - 1) / size;
  }

  static Field raw_field(const std::byte* values, std::size_t index) {
    return get<Bits>(values, index) >> kType.fraction_bits & kTopField;
  }

  // The exponent field that a value proposes. Subnormals and non-finite values propose that of the
  // smallest normal number.
  static Field asked(Field raw) {
    const Field finite = raw == kTopField ? 0 : raw;
    return finite < 1 ? 1 : finite;
  }

  // Returns the largest raw field.
  static Field write_fields(const std::byte* __restrict values, std::size_t count,
                            std::byte* __restrict fields) {
    Field largest = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const Field raw = raw_field(values, i);
      put(fields, i, asked(raw));
      largest = largest < raw ? raw : largest;
    }
    return largest;
  }

  static void larger_of_pairs(const std::byte* __restrict fields, std::size_t count,
                              std::byte* __restrict larger) {
    for (std::size_t i = 0; i < count / 2; ++i) {
      const auto left = get<Field>(fields, 2 * i);
      const auto right = get<Field>(fields, 2 * i + 1);
      put(larger, i, left < right ? right : left);
    }
    if (count % 2 != 0) put(larger, count / 2, get<Field>(fields, count - 1));
  }

  // Halves a tile of fields until one is left for each block. Returns the largest raw field.
  static Field write_block_fields(const std::byte* values, std::size_t count, std::size_t block,
                                  std::byte* fields) {
    constexpr std::size_t kTile = kMaxExponentBlock;
    alignas(64) std::byte levels[2 * kTile * sizeof(Field)];
    Field largest = 0;
    for (std::size_t done = 0; done < count; done += kTile) {
      std::size_t size = count - done < kTile ? count - done : kTile;
      const Field raw = write_fields(values + done * kValueBytes, size, levels);
      largest = largest < raw ? raw : largest;
      std::byte* level = levels;
      for (std::size_t left = block; left > 2; left /= 2, size = groups(size, 2)) {
        larger_of_pairs(level, size, level + size * sizeof(Field));
        level += size * sizeof(Field);
      }
      larger_of_pairs(level, size, fields + done / block * sizeof(Field));
    }
    // Rounding up adds at most one field to each of the twelve levels.
    wipe(levels, (count < kTile - 6 ? count + 6 : kTile) * 2 * sizeof(Field));
    return largest;
  }

  static std::uint8_t flags_of(const std::byte* values, std::size_t index) {
    constexpr auto kInfinity = static_cast<Bits>(kType.infinity());
    constexpr auto kNegative = static_cast<Bits>(kType.infinity() | kType.sign_bit());
    const auto bits = get<Bits>(values, index);
    const unsigned signs =
        (bits != kNegative ? kPlusInfinity : 0) | (bits != kInfinity ? kMinusInfinity : 0);
    return (bits & kInfinity) == kInfinity ? signs : 0;
  }

  static void write_flags(const std::byte* __restrict values, std::size_t count,
                          std::byte* __restrict flags) {
    const auto flag_byte = [&](std::size_t index, std::size_t size) {
      unsigned pairs = 0;
      for (std::size_t i = 0; i < size; ++i) {
        pairs |= flags_of(values, kFlagsPerByte * index + i) << 2 * i;
      }
      flags[index] = static_cast<std::byte>(pairs);
    };
    for (std::size_t i = 0; i < count / kFlagsPerByte; ++i) flag_byte(i, kFlagsPerByte);
    if (count % kFlagsPerByte != 0) flag_byte(count / kFlagsPerByte, count % kFlagsPerByte);
  }

  static void propose(const std::byte* values, std::size_t count, std::size_t block,
                      std::byte* lanes) {
    const Field largest = block == 1 ? write_fields(values, count, lanes)
                                     : write_block_fields(values, count, block, lanes);
    std::byte* flags = lanes + groups(count, block) * sizeof(Field);
    if (largest == kTopField) return write_flags(values, count, flags);
    std::memset(flags, 0, groups(count, kFlagsPerByte));
  }

  // Writes `kRun` elements at a time. Each field serves 2^`shift` such runs.
  template <std::size_t kRun>
  [[gnu::always_inline]] static void repeat(const std::byte* __restrict fields, std::size_t count,
                                            int shift, std::byte* __restrict agreed) {
    const std::size_t runs = count / kRun;
    for (std::size_t run = 0; run < runs; ++run) {
      const Agreement field = get<Field>(fields, run >> shift);
      for (std::size_t i = 0; i < kRun; ++i) put(agreed, run * kRun + i, field);
    }
    for (std::size_t i = runs * kRun; i < count; ++i) {
      put<Agreement>(agreed, i, get<Field>(fields, runs >> shift));
    }
  }

  static void read_flags(const std::byte* __restrict flags, std::size_t count,
                         std::byte* __restrict agreed) {
    for (std::size_t i = 0; i < count / kFlagsPerByte; ++i) {
      // Copies of the byte, 14 bits apart, put pair j at the top of halfword j.
      std::uint64_t copies = std::uint64_t{get<std::uint8_t>(flags, i)} << kAgreementFlagShift;
      copies |= copies << 14;
      copies |= copies << 28;
      put(agreed, i, get<std::uint64_t>(agreed, i) | (copies & 0xc000c000c000c000));
    }
    for (std::size_t i = count - count % kFlagsPerByte; i < count; ++i) {
      const unsigned pair = get<std::uint8_t>(flags, i / kFlagsPerByte) >> 2 * (i % kFlagsPerByte);
      put<Agreement>(agreed, i, get<Agreement>(agreed, i) | (pair & 3) << kAgreementFlagShift);
    }
  }

  static void agree(const std::byte* __restrict lanes, std::size_t count, std::size_t block,
                    std::byte* __restrict agreed) {
    switch (block) {
      case 1: repeat<1>(lanes, count, 0, agreed); break;
      case 2: repeat<2>(lanes, count, 0, agreed); break;
      case 4: repeat<4>(lanes, count, 0, agreed); break;
      case 8: repeat<8>(lanes, count, 0, agreed); break;
      default: repeat<16>(lanes, count, __builtin_ctzll(block / 16), agreed);
    }
    const std::byte* flags = lanes + groups(count, block) * sizeof(Field);
    std::uint8_t any = 0;
    for (std::size_t i = 0; i < groups(count, kFlagsPerByte); ++i) {
      any |= get<std::uint8_t>(flags, i);
    }
    if (any != 0) read_flags(flags, count, agreed);
  }

  static bool within(const std::byte* values, const std::byte* agreed, std::size_t count) {
    Agreement slack = 0;
    for (std::size_t i = 0; i < count; ++i) {
      // Adding one wraps the field of non-finite values to zero.
      const auto upper = static_cast<Agreement>(get<Bits>(values, i) >> kType.fraction_bits);
      const Agreement next = (upper + 1) & kTopField;
      const Agreement above_asked = next < 2 ? 2 : next;
      slack |= (get<Agreement>(agreed, i) & kAgreementField) + 1 - above_asked;
    }
    return slack >> 15 == 0;
  }

 public:
  static constexpr ExponentKernels kTable{propose, agree, within};
};

}  // namespace
}  // namespace hear
