#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace hear::hfp {

enum class Rounding { nearest_even, toward_zero };

// While it exists, hardware floats round as `kRounding` says, keep subnormals and raise no trap.
// Always inlined, or the linker could give a file built without AVX the copy of one built with it.
template <Rounding kRounding>
class FloatMode {
 public:
  [[gnu::always_inline]] FloatMode() : saved_(read()) {
    if (changed()) write(kWanted);
  }
  [[gnu::always_inline]] ~FloatMode() {
    if (changed()) write(saved_);
  }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kWanted = kRounding == Rounding::nearest_even ? 0x1f80 : 0x7f80;
  static constexpr std::uint64_t kStatusFlags = 0x3f;
  [[gnu::always_inline]] static std::uint64_t read() { return _mm_getcsr(); }
  [[gnu::always_inline]] static void write(std::uint64_t mode) {
    _mm_setcsr(static_cast<unsigned>(mode));
  }
#else
  static constexpr std::uint64_t kWanted = kRounding == Rounding::nearest_even ? 0 : 0xc00000;
  static constexpr std::uint64_t kStatusFlags = 0;
  [[gnu::always_inline]] static std::uint64_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  [[gnu::always_inline]] static void write(std::uint64_t mode) {
    asm volatile("msr fpcr, %0" : : "r"(mode) : "memory");
  }
#endif
  bool changed() const { return (saved_ & ~kStatusFlags) != kWanted; }

  std::uint64_t saved_;
};

using DefaultFloatMode = FloatMode<Rounding::nearest_even>;

}  // namespace hear::hfp
