#include "hear/hfp/batch.hpp"

#include <algorithm>

#include "batch_vector.hpp"
#include "halves_vector.hpp"
#include "hear/hfp/fpu.hpp"
#include "hear/hfp/packing.hpp"
#include "widened_vector.hpp"

namespace hear::hfp {
namespace {

const VectorKernels* kernels_for(Unit unit, Format format) {
  if (unit == Unit::scalar) return nullptr;
  for (const VectorKernels& kernels : kVectorKernels) {
    if (kernels.format == format) return &kernels;
  }
  return nullptr;
}

const VectorKernels* kernels_for(Unit unit, const SumCoding& coding, const NoiseCoding& noise) {
  if (!noise.is_uniform()) return nullptr;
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

void combine_vector(Format format, std::byte* total, const std::byte* operand, std::size_t count,
                    auto kernel) {
  const int width = format.width();
  run_vector(count, {total, width}, {operand, width}, {total, width},
             [&](auto... arguments) { kernel(format, arguments...); });
}

bool takes_halves(Unit unit, const SumCoding& coding, const NoiseCoding& noise) {
  return unit == Unit::vector && noise.is_uniform() &&
         halves::covers(coding.plain(), coding.format());
}

bool takes_widened(Unit unit, const auto& coding) {
  return unit == Unit::vector && widened::covers(coding.plain(), coding.format());
}

// The noise of a run of elements in the form that the widened kernels read, wiped on release.
class StagedNoise {
 public:
  static constexpr std::size_t kElements = 256;

  StagedNoise() = default;
  ~StagedNoise() { explicit_bzero(words_, used_ * sizeof(words_[0])); }
  StagedNoise(const StagedNoise&) = delete;
  StagedNoise& operator=(const StagedNoise&) = delete;

  // Null for a null pad.
  const std::uint64_t* stage(const NoiseCoding& noise, const std::byte* pad, std::size_t count) {
    if (pad == nullptr) return nullptr;
    const std::size_t group = noise.is_uniform() ? kGranuleLanes : widened::kNoiseGroup;
    const auto run = [&](const std::byte* from, std::uint64_t* to, std::size_t groups) {
      if (noise.is_uniform()) return widened::stage_uniform(noise.format(), from, to, groups);
      widened::stage_log_uniform(noise.exponential(), from, to, groups);
    };
    const std::size_t whole = count / group * group;
    if (whole > 0) run(pad, words_, whole / group);
    if (whole < count) {
      std::byte rest[widened::kNoiseGroup * sizeof(Bits)] = {};
      std::memcpy(rest, pad + noise.pad_bytes(whole), noise.pad_bytes(count - whole));
      run(rest, words_ + whole, 1);
      explicit_bzero(rest, noise.pad_bytes(count - whole));
    }
    used_ = std::max(used_, whole < count ? whole + group : whole);
    return words_;
  }

 private:
  alignas(64) std::uint64_t words_[kElements];
  std::size_t used_ = 0;
};

template <typename Coding>
using WidenedKernel = void(const Coding&, const widened::Noise&, std::size_t, const std::byte*,
                           std::byte*, std::size_t);

template <typename Coding>
void run_widened(WidenedKernel<Coding>* kernel, const Coding& coding, const NoiseCoding& noise,
                 PadRatio pads, Array<const std::byte> in, Array<std::byte> out,
                 std::size_t count) {
  StagedNoise above;
  StagedNoise below;
  for (std::size_t done = 0; done < count; done += StagedNoise::kElements) {
    const std::size_t size = std::min(StagedNoise::kElements, count - done);
    const auto rest_of = [&](const std::byte* pad) {
      return pad == nullptr ? pad : pad + noise.pad_bytes(done);
    };
    const PadRatio rest{rest_of(pads.above), rest_of(pads.below)};
    const widened::Noise staged{noise.format().fraction_bits, above.stage(noise, rest.above, size),
                                below.stage(noise, rest.below, size), rest, size};
    const Array<const std::byte> given{in.data + packed_bytes(in.lane_bits, done), in.lane_bits};
    std::size_t first = 0;
    run_vector(size, given, given, {out.data + packed_bytes(out.lane_bits, done), out.lane_bits},
               [&](const std::byte* from, const std::byte*, std::byte* to, std::size_t granules) {
                 kernel(coding, staged, first, from, to, granules);
                 first += granules * kGranuleLanes;
               });
  }
}

void scale_scalar(const SumCoding& coding, const std::byte* values, std::byte* lanes,
                  std::size_t count, auto noise_at) {
  store_lanes(coding.format().width(), lanes, count, [&](std::size_t i) {
    return coding.scale(load_ieee(coding.plain(), values, i), noise_at(i));
  });
}

void unscale_scalar(const SumCoding& coding, const std::byte* lanes, std::byte* values,
                    std::size_t count, int noise_bits, auto noise_at) {
  const int width = coding.format().width();
  for (std::size_t i = 0; i < count; ++i) {
    store_bytes(values, i, coding.plain().bytes(),
                coding.unscale(load_lane(width, lanes, i), noise_at(i), noise_bits));
  }
}

auto uniform_noise(Format format, const std::byte* pad) {
  return [=](std::size_t i) { return unpack(format, load_lane(format.width(), pad, i)); };
}

}  // namespace

void scale_granule(const SumCoding& coding, const std::byte* values, const std::byte* noise,
                   std::byte* lanes) {
  scale_scalar(coding, values, lanes, kGranuleLanes, uniform_noise(coding.format(), noise));
}

void unscale_granule(const SumCoding& coding, const std::byte* lanes, const std::byte* noise,
                     std::byte* values) {
  unscale_scalar(coding, lanes, values, kGranuleLanes, coding.format().fraction_bits + 1,
                 uniform_noise(coding.format(), noise));
}

bool has_vector_path(Format format) {
  return kernels_for(Unit::vector, format) != nullptr || widened::covers(format);
}

void add_lanes(Unit unit, Format format, std::byte* total, const std::byte* operand,
               std::size_t count) {
  if (const VectorKernels* kernels = kernels_for(unit, format)) {
    const int width = format.width();
    return run_vector(count, {total, width}, {operand, width}, {total, width}, kernels->add);
  }
  if (unit == Unit::scalar || !widened::covers(format)) {
    return combine<add>(format, total, operand, count);
  }
  combine_vector(format, total, operand, count,
                 halves::covers(format) ? halves::add : widened::add);
}

void multiply_lanes(Unit unit, Format format, std::byte* total, const std::byte* operand,
                    std::size_t count) {
  if (unit == Unit::scalar || !widened::covers(format)) {
    return combine<multiply>(format, total, operand, count);
  }
  combine_vector(format, total, operand, count,
                 halves::covers(format) ? halves::multiply : widened::multiply);
}

Extremes extreme_magnitudes(Unit unit, Ieee type, const std::byte* values, std::size_t count) {
  if (unit == Unit::vector) return extreme_magnitudes_vector(type.bytes(), values, count);
  // Subtracting 1 turns zero into the largest word.
  std::uint64_t below_least_nonzero = UINT64_MAX;
  std::uint64_t least = UINT64_MAX;
  std::uint64_t most = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint64_t magnitude = type.magnitude(load_ieee(type, values, i));
    least = std::min(least, magnitude);
    below_least_nonzero = std::min(below_least_nonzero, magnitude - 1);
    most = std::max(most, magnitude);
  }
  return {least, below_least_nonzero + 1, most};
}

void scale_lanes(Unit unit, const SumCoding& coding, const NoiseCoding& noise,
                 const std::byte* values, const std::byte* pad, std::byte* lanes,
                 std::size_t count) {
  const int width = coding.format().width();
  const Array<const std::byte> in{values, coding.plain().width()};
  const auto run = [&](auto kernel) {
    run_vector(count, in, {pad, width}, {lanes, width},
               [&](auto... arguments) { kernel(coding, arguments...); });
  };
  if (const VectorKernels* kernels = kernels_for(unit, coding, noise)) {
    if (!kernels->scale_few(coding, values, pad, lanes, count)) run(kernels->scale);
  } else if (takes_halves(unit, coding, noise)) {
    run(halves::scale);
  } else if (takes_widened(unit, coding)) {
    run_widened<SumCoding>(widened::scale, coding, noise, {pad, nullptr}, in, {lanes, width},
                           count);
  } else {
    scale_scalar(coding, values, lanes, count, [&](std::size_t i) { return noise.at(pad, i); });
  }
}

void unscale_lanes(Unit unit, const SumCoding& coding, const NoiseCoding& noise,
                   const std::byte* lanes, const std::byte* pad, std::byte* values,
                   std::size_t count) {
  const int width = coding.format().width();
  const Array<std::byte> out{values, coding.plain().width()};
  const auto run = [&](auto kernel) {
    run_vector(count, {lanes, width}, {pad, width}, out,
               [&](auto... arguments) { kernel(coding, arguments...); });
  };
  if (const VectorKernels* kernels = kernels_for(unit, coding, noise)) {
    if (!kernels->unscale_few(coding, lanes, pad, values, count)) run(kernels->unscale);
  } else if (takes_halves(unit, coding, noise)) {
    run(halves::unscale);
  } else if (takes_widened(unit, coding)) {
    run_widened<SumCoding>(widened::unscale, coding, noise, {nullptr, pad}, {lanes, width}, out,
                           count);
  } else {
    unscale_scalar(coding, lanes, values, count, noise.precision_bits(),
                   [&](std::size_t i) { return noise.at(pad, i); });
  }
}

void scale_lanes(Unit unit, const ProductCoding& coding, const std::byte* values, PadRatio pads,
                 std::byte* lanes, std::size_t count) {
  const int width = coding.format().width();
  if (takes_widened(unit, coding)) {
    return run_widened<ProductCoding>(widened::scale, coding, coding.noise(), pads,
                                      {values, coding.plain().width()}, {lanes, width}, count);
  }
  store_lanes(width, lanes, count, [&](std::size_t i) {
    return coding.scale(load_ieee(coding.plain(), values, i), pads, i);
  });
}

void unscale_lanes(Unit unit, const ProductCoding& coding, const std::byte* lanes, PadRatio pads,
                   std::byte* values, std::size_t count) {
  const int width = coding.format().width();
  if (takes_widened(unit, coding)) {
    return run_widened<ProductCoding>(widened::unscale, coding, coding.noise(), pads,
                                      {lanes, width}, {values, coding.plain().width()}, count);
  }
  for (std::size_t i = 0; i < count; ++i) {
    store_bytes(values, i, coding.plain().bytes(),
                coding.unscale(load_lane(width, lanes, i), pads, i));
  }
}

}  // namespace hear::hfp
