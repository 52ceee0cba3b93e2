#include "runtime/exposure.hpp"

#include <string>

#include "base/failure.hpp"
#include "base/options.hpp"
#include "runtime/record_hooks.hpp"
#include "runtime/report.hpp"

namespace hear::shim {

void expose(const char* call) {
  const auto index = static_cast<std::size_t>(Exposure::spawn);
  const Policy policy = options().unprotected[index];
  const std::string setting = "HEAR_UNPROTECTED=" + std::string(kExposureNames[index]) + "=allow";
  if (policy == Policy::abort) {
    abort_job(call, "this call would move data in the clear; to let it, set " + setting);
  }
  may_reach_other_jobs = true;
  record::if_on(record::note_unrecordable);
  if (count_unprotected(call) == 1 && policy == Policy::warn) {
    say("warning: " + std::string(call) + " moves data in the clear; " + setting +
        " silences this");
  }
}

}  // namespace hear::shim
