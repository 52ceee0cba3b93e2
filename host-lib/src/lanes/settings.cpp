#include "hear/settings.hpp"

#include <array>
#include <cstdlib>

namespace hear {

std::string_view Setting::value() const {
  const char* text = std::getenv(name);
  return text != nullptr && *text != '\0' ? text : fallback;
}

std::span<const Setting> all_settings() {
  static constexpr std::array kAll{
      kCpuPathSetting,    kAesniSetting,        kFloatSetting,          kFloatProductSetting,
      kGammaSetting,      kDeltaSetting,        kFixedScaleSetting,     kScaleBlockSetting,
      kVerifySetting,     kKeyFileSetting,      kRequireKeyFileSetting, kJobIdSetting,
      kLaunchIdSetting,   kStartTimeoutSetting, kTrustSetting,          kReportSetting,
      kQuietSetting,      kBlockSizeSetting,    kBufferBytesSetting,    kPoolSizeSetting,
      kKeyBitsSetting,    kUnprotectedSetting,  kChopAboveSetting,      kChunksSetting,
      kChunkBytesSetting, kThreadsSetting,      kAllgatherSetting,      kRecordSetting};
  return kAll;
}

}  // namespace hear
