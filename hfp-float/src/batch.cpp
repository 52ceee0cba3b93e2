#include "hear/hfp/batch.hpp"

#include "batch_vector.hpp"
#include "hear/hfp/fpu.hpp"
#include "hear/hfp/packing.hpp"

namespace hear::hfp {
namespace {

const VectorKernels* kernels_for(Unit unit, Format format) {
  if (unit == Unit::scalar) return nullptr;
  for (const VectorKernels& kernels : kVectorKernels) {
    if (kernels.format == format) return &kernels;
  }
  return nullptr;
}

const VectorKernels* kernels_for(Unit unit, const SumCoding& coding) {
  const VectorKernels* kernels = kernels_for(unit, coding.format());
  return kernels != nullptr && kernels->plain == coding.plain() ? kernels : nullptr;
}

// An array of packed lanes or of values.
template <typename Byte>
struct Array {
  Byte* data;
  int lane_bits;
};

// Runs a kernel on the whole granules, and on a copy of the rest that is filled up with zeros.
void run_vector(std::size_t count, Array<const std::byte> first, Array<const std::byte> second,
                Array<std::byte> out, auto kernel) {
  const std::size_t granules = count / kGranuleLanes;
  const std::size_t rest = count % kGranuleLanes;
  if (granules > 0) kernel(first.data, second.data, out.data, granules);
  if (rest == 0) return;
  const auto tail = [&](auto array) { return array.data + granules * array.lane_bits; };
  std::byte staged[3][kFloat64.width() + 2] = {};
  std::memcpy(staged[0], tail(first), packed_bytes(first.lane_bits, rest));
  std::memcpy(staged[1], tail(second), packed_bytes(second.lane_bits, rest));
  kernel(staged[0], staged[1], staged[2], 1);
  if (out.lane_bits % 8 == 0) {
    std::memcpy(tail(out), staged[2], packed_bytes(out.lane_bits, rest));
  } else {
    store_lanes(out.lane_bits, tail(out), rest,
                [&](std::size_t i) { return load_lane(out.lane_bits, staged[2], i); });
  }
  explicit_bzero(staged, sizeof(staged));
}

template <Bits (*kOperation)(Format, Bits, Bits)>
void combine(Format format, std::byte* total, const std::byte* operand, std::size_t count) {
  const int width = format.width();
  store_lanes(width, total, count, [&](std::size_t i) {
    return kOperation(format, load_lane(width, total, i), load_lane(width, operand, i));
  });
}

}  // namespace

bool has_vector_path(Format format) {
  return kernels_for(Unit::vector, format) != nullptr;
}

void add_lanes(Unit unit, Format format, std::byte* total, const std::byte* operand,
               std::size_t count) {
  const VectorKernels* kernels = kernels_for(unit, format);
  if (kernels == nullptr) return combine<add>(format, total, operand, count);
  const int width = format.width();
  run_vector(count, {total, width}, {operand, width}, {total, width}, kernels->add);
}

void multiply_lanes(Format format, std::byte* total, const std::byte* operand, std::size_t count) {
  combine<multiply>(format, total, operand, count);
}

void scale_lanes(Unit unit, const SumCoding& coding, const std::byte* values,
                 const std::byte* noise, std::byte* lanes, std::size_t count) {
  const Format format = coding.format();
  const int width = format.width();
  if (const VectorKernels* kernels = kernels_for(unit, coding)) {
    if (kernels->scale_few(coding, values, noise, lanes, count)) return;
    return run_vector(count, {values, coding.plain().width()}, {noise, width}, {lanes, width},
                      [&](auto... arguments) { kernels->scale(coding, arguments...); });
  }
  store_lanes(width, lanes, count, [&](std::size_t i) {
    return coding.scale(load_ieee(coding.plain(), values, i),
                        unpack(format, load_lane(width, noise, i)));
  });
}

void unscale_lanes(Unit unit, const SumCoding& coding, const std::byte* lanes,
                   const std::byte* noise, std::byte* values, std::size_t count) {
  const Format format = coding.format();
  const int width = format.width();
  if (const VectorKernels* kernels = kernels_for(unit, coding)) {
    if (kernels->unscale_few(coding, lanes, noise, values, count)) return;
    return run_vector(count, {lanes, width}, {noise, width}, {values, coding.plain().width()},
                      [&](auto... arguments) { kernels->unscale(coding, arguments...); });
  }
  for (std::size_t i = 0; i < count; ++i) {
    store_bytes(
        values, i, coding.plain().bytes(),
        coding.unscale(load_lane(width, lanes, i), unpack(format, load_lane(width, noise, i)),
                       format.fraction_bits + 1));
  }
}

}  // namespace hear::hfp
