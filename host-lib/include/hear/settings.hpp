// Every HEAR_* environment variable, declared once.
#pragma once

#include <span>
#include <string_view>

namespace hear {

struct Setting {
  const char* name;
  const char* fallback;
  const char* help;

  // The environment's value, or the fallback if it is unset or empty.
  std::string_view value() const;
};

inline constexpr Setting kCpuPathSetting{"HEAR_CPU_PATH", "auto",
                                         "Kernels to use: auto, portable, aesni, vaes or neon"};

std::span<const Setting> all_settings();

}  // namespace hear
