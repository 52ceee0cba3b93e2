// Specs for tests: a small fat tree, with changes by dotted key.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "hear/sim/config/spec.hpp"

namespace hear::sim::testing {

// Each value is JSON, or else a string. `allreduce.count` stands for a size in elements, and a
// step, a group or a table of host rates takes defaults for the keys that it leaves out.
using Values = std::map<std::string, std::string>;

// 100 Gb/s, so a byte takes 80 ps.
inline constexpr Time kBytePs = 80;
inline constexpr Time kLinkPs = 300'000;
inline constexpr Time kSwitchPs = 100'000;
inline constexpr Time kPacketPs = (1024 + 64) * kBytePs;

Spec spec_of_layers(const std::vector<Values>& layers);

// Later changes win.
template <typename... More>
Spec spec_with(const Values& changes, const More&... more) {
  return spec_of_layers({changes, more...});
}

}  // namespace hear::sim::testing
