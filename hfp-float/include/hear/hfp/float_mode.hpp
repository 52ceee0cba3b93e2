#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace hear::hfp {

// While it lives, hardware floats round to nearest even, keep subnormals and raise no trap.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : saved_(read()) {
    if (changed()) write(kDefault);
  }
  ~DefaultFloatMode() {
    if (changed()) write(saved_);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kDefault = 0x1f80;
  static constexpr std::uint64_t kStatusFlags = 0x3f;
  static std::uint64_t read() { return _mm_getcsr(); }
  static void write(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#else
  static constexpr std::uint64_t kDefault = 0;
  static constexpr std::uint64_t kStatusFlags = 0;
  static std::uint64_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#endif
  bool changed() const { return (saved_ & ~kStatusFlags) != kDefault; }

  std::uint64_t saved_;
};

}  // namespace hear::hfp
