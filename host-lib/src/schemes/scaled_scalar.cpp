// `scaled` in integer arithmetic: the portable path, and the ends that the vector code leaves.
#include <algorithm>

#include "hear/hfp/fpu.hpp"
#include "hear/hfp/packing.hpp"
#include "schemes/digits.hpp"
#include "schemes/scaled_packing.hpp"

namespace hear {
namespace {

template <hfp::Ieee kType>
std::uint64_t largest(const std::byte* values, std::size_t count) {
  std::uint64_t most = 0;
  for (std::size_t i = 0; i < count; ++i) {
    most = std::max(most, kType.magnitude(hfp::load_ieee(kType, values, i)));
  }
  return most;
}

template <hfp::Ieee kType, typename Field>
struct OneWord {
  static void to_fields(const std::byte* values, std::size_t count, int quantum,
                        std::byte* fields) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint64_t bits = hfp::load_ieee(kType, values, i);
      const std::uint64_t magnitude = quantise(kType, bits, quantum);
      hfp::store(fields, i,
                 static_cast<Field>((bits & kType.sign_bit()) != 0 ? -magnitude : magnitude));
    }
  }

  static void to_values(const std::byte* fields, std::size_t count, int quantum,
                        std::byte* values) {
    for (std::size_t i = 0; i < count; ++i) {
      hfp::store_bytes(values, i, kType.bytes(),
                       dequantise(kType, hfp::load<Field>(fields, i), quantum));
    }
  }

  static constexpr ScaledKernels kTable{largest<kType>, to_fields, to_values};
};

struct TwoWords {
  static constexpr hfp::Ieee kType = hfp::kFloat64;

  static void to_fields(const std::byte* values, std::size_t count, int quantum,
                        std::byte* fields) {
    for (std::size_t i = 0; i < count; ++i) {
      const auto bits = hfp::load<std::uint64_t>(values, i);
      // The field's bits below the value's last place are zeros, so they are shifted in.
      const int last_place = static_cast<int>(kType.magnitude(bits) >> kType.fraction_bits) - 1 +
                             kType.quantum_exponent();
      const int zeros = std::clamp(last_place - quantum, 0, 63);
      const hfp::Bits magnitude = hfp::Bits{quantise(kType, bits, quantum + zeros)} << zeros;
      const hfp::Bits field = (bits & kType.sign_bit()) != 0 ? -magnitude : magnitude;
      hfp::store<std::uint64_t>(fields, 2 * i, field & hfp::low_bits(kLowFieldBits));
      hfp::store<std::uint64_t>(fields, 2 * i + 1, field >> kLowFieldBits);
    }
  }

  static void to_values(const std::byte* fields, std::size_t count, int quantum,
                        std::byte* values) {
    for (std::size_t i = 0; i < count; ++i) {
      const __int128 field =
          hfp::load<std::int64_t>(fields, 2 * i + 1) * (__int128{1} << kLowFieldBits) +
          hfp::load<std::int64_t>(fields, 2 * i);
      const auto magnitude = static_cast<hfp::Bits>(field < 0 ? -field : field);
      hfp::store<std::uint64_t>(
          values, i,
          field == 0 ? 0 : hfp::to_ieee(kType, hfp::normalise(field < 0, magnitude, quantum)));
    }
  }

  static constexpr ScaledKernels kTable{largest<kType>, to_fields, to_values};
};

template <hfp::Ieee kType>
ScaledKernels one_word(std::size_t field_bytes) {
  if constexpr (kType.bytes() == 2) {
    if (field_bytes == 2) return OneWord<kType, std::int16_t>::kTable;
  }
  return field_bytes == 4 ? OneWord<kType, std::int32_t>::kTable
                          : OneWord<kType, std::int64_t>::kTable;
}

}  // namespace

ScaledKernels scalar_scaled_kernels(hfp::Ieee type, int field_bits) {
  const std::size_t field_bytes = field_bytes_for(field_bits);
  if (type == hfp::kFloat16) return one_word<hfp::kFloat16>(field_bytes);
  if (type == hfp::kBfloat16) return one_word<hfp::kBfloat16>(field_bytes);
  if (type == hfp::kFloat32) return one_word<hfp::kFloat32>(field_bytes);
  return field_bytes == 8 ? OneWord<hfp::kFloat64, std::int64_t>::kTable : TwoWords::kTable;
}

PackingKernels scalar_packing_kernels(std::size_t fields_per_lane) {
  return fields_per_lane == 2 ? FieldPairs::kTable : FieldTriples::kTable;
}

}  // namespace hear
