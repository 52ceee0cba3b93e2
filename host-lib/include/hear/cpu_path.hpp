// Which kernels this process runs.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "hear/hfp/batch.hpp"

namespace hear {

// `portable` is OpenSSL's AES with scalar arithmetic. `aesni` and `vaes` also need AVX2, FMA and
// F16C.
enum class CpuPath { portable, aesni, vaes, neon };

inline constexpr std::array<std::string_view, 4> kCpuPathNames{"portable", "aesni", "vaes", "neon"};

std::string name(CpuPath path);
bool is_supported(CpuPath path);
// Whether the CPU has AVX-512 with BW, DQ, VL, VBMI and VNNI. If so, the path `vaes` uses AVX-512
// for pads and tags.
bool has_avx512();
// Whether the CPU has VPCLMULQDQ. If so, the path `vaes` uses this library's AES-GCM kernel. In
// every other case AES-GCM comes from OpenSSL.
bool has_vpclmulqdq();

// The fastest supported path, or the one that HEAR_CPU_PATH forces. Chosen once.
CpuPath cpu_path();

inline hfp::Unit float_unit() {
  return cpu_path() == CpuPath::portable ? hfp::Unit::scalar : hfp::Unit::vector;
}

}  // namespace hear
