// Which of a spec's `host.rates` a reduction is charged.
#pragma once

#include <string>

#include "hear/scheme.hpp"
#include "hear/sim/config/config.hpp"

namespace hear::sim {

// The first that the spec has of SCHEME.DTYPE.OP.wide, SCHEME.DTYPE.OP and SCHEME. Only a
// reduction whose lanes are wider than its values takes the first.
inline std::string kernel_rates_name(const Spec& spec, const Scheme& scheme) {
  const Request& request = scheme.request();
  const Plan& plan = scheme.plan();
  std::string kernel = plan.scheme + "." + name(request.dtype) + "." + name(request.op);
  const auto given = [&](const std::string& key) {
    return spec.has("host.rates." + key + ".encrypt");
  };
  const bool wide = plan.rounds.back().planes[0].bytes(1) > info(request.dtype).bytes;
  if (wide && given(kernel + ".wide")) return kernel + ".wide";
  if (given(kernel)) return kernel;
  return plan.scheme;
}

}  // namespace hear::sim
