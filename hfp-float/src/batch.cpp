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

// The part of an array that the vector kernels take; the scalar code finishes the rest.
struct Head {
  Head(const VectorKernels* kernels, Format format, std::size_t count)
      : granules(kernels != nullptr ? count / kGranuleLanes : 0),
        lanes(granules * kGranuleLanes),
        bytes(packed_bytes(format.width(), lanes)) {}
  std::size_t granules;
  std::size_t lanes;
  std::size_t bytes;
};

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
  const Head head(kernels, format, count);
  if (head.granules > 0) kernels->add(total, operand, head.granules);
  combine<add>(format, total + head.bytes, operand + head.bytes, count - head.lanes);
}

void multiply_lanes(Format format, std::byte* total, const std::byte* operand, std::size_t count) {
  combine<multiply>(format, total, operand, count);
}

void scale_lanes(Unit unit, const SumCoding& coding, const std::byte* values,
                 const std::byte* noise, std::byte* lanes, std::size_t count) {
  const Format format = coding.format();
  const VectorKernels* kernels = kernels_for(unit, coding);
  const Head head(kernels, format, count);
  if (head.granules > 0) kernels->scale(coding, values, noise, lanes, head.granules);
  store_lanes(format.width(), lanes + head.bytes, count - head.lanes, [&](std::size_t i) {
    return coding.scale(load_ieee(coding.plain(), values, head.lanes + i),
                        unpack(format, load_lane(format.width(), noise, head.lanes + i)));
  });
}

void unscale_lanes(Unit unit, const SumCoding& coding, const std::byte* lanes,
                   const std::byte* noise, std::byte* values, std::size_t count) {
  const Format format = coding.format();
  const VectorKernels* kernels = kernels_for(unit, coding);
  const Head head(kernels, format, count);
  if (head.granules > 0) kernels->unscale(coding, lanes, noise, values, head.granules);
  for (std::size_t i = head.lanes; i < count; ++i) {
    store_bytes(values, i, coding.plain().bytes(),
                coding.unscale(load_lane(format.width(), lanes, i),
                               unpack(format, load_lane(format.width(), noise, i)),
                               format.fraction_bits + 1));
  }
}

}  // namespace hear::hfp
