// How a component ends the run: with a line of JSON for `hear`, and a message for SST's user.
#pragma once

#include "events.hpp"

// This needs events.hpp first.
#include <sst/core/output.h>

#include <exception>

namespace hear::sim::sst {

void guarded(const auto& component, auto action) {
  try {
    action();
  } catch (const std::exception& failure) {
    print_line(failure_line(failure));
    SST::Output::getDefaultObject().fatal(CALL_INFO, 1, "%s: %s\n", component.getName().c_str(),
                                          failure.what());
  }
}

}  // namespace hear::sim::sst
