// The host library's HEAR_* environment variables. The shim declares its own.
#pragma once

#include <string_view>

namespace hear {

struct Setting {
  const char* name;
  const char* fallback;
  const char* help;

  // The environment's value, or the fallback if it is unset or empty.
  std::string_view value() const;
};

inline constexpr Setting kCpuPathSetting{
    "HEAR_CPU_PATH", "auto", "Which CPU kernels to use: auto, portable, aesni, vaes or neon"};

inline constexpr Setting kAesniSetting{
    "HEAR_ENABLE_AESNI", "1", "0 chooses the portable kernels, unless HEAR_CPU_PATH names others"};

}  // namespace hear
