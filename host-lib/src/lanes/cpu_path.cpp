#include "hear/cpu_path.hpp"

#include "hear/error.hpp"
#include "hear/settings.hpp"
#include "hear/types.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace hear {
namespace {

CpuPath select_path() {
  const std::string_view wanted = kCpuPathSetting.value();
  constexpr std::array<std::string_view, 2> kFlag{"0", "1"};
  const bool use_hardware = choose(kAesniSetting.name, kAesniSetting.value(), kFlag) == 1;
  if (wanted == "auto") {
    for (const CpuPath path : {CpuPath::vaes, CpuPath::aesni, CpuPath::neon}) {
      if (use_hardware && is_supported(path)) return path;
    }
    return CpuPath::portable;
  }
  const auto path = static_cast<CpuPath>(choose(kCpuPathSetting.name, wanted, kCpuPathNames));
  if (!is_supported(path)) {
    refuse(std::string(kCpuPathSetting.name) + ": this CPU cannot run " + name(path) +
           "; unset the variable");
  }
  return path;
}

}  // namespace

std::string name(CpuPath path) {
  return std::string(kCpuPathNames[static_cast<std::size_t>(path)]);
}

bool is_supported(CpuPath path) {
#if defined(__x86_64__)
  __builtin_cpu_init();
  unsigned unused = 0;
  unsigned features = 0;
  const bool aesni = __builtin_cpu_supports("aes") && __builtin_cpu_supports("avx2") &&
                     __builtin_cpu_supports("fma") &&
                     __get_cpuid(1, &unused, &unused, &features, &unused) != 0 &&
                     (features & bit_F16C) != 0;
  if (path == CpuPath::aesni) return aesni;
  if (path == CpuPath::vaes) {
    return aesni && __get_cpuid_count(7, 0, &unused, &unused, &features, &unused) != 0 &&
           (features & bit_VAES) != 0;
  }
#else
  if (path == CpuPath::neon) return (getauxval(AT_HWCAP) & HWCAP_AES) != 0;
#endif
  return path == CpuPath::portable;
}

bool has_avx512() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
         __builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

bool has_vpclmulqdq() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  return __builtin_cpu_supports("vpclmulqdq");
#else
  return false;
#endif
}

CpuPath cpu_path() {
  static const CpuPath kPath = select_path();
  return kPath;
}

}  // namespace hear
