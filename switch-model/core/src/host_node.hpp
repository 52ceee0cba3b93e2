#pragma once

#include <cstdint>
#include <memory>

#include "hear/sim/model.hpp"

namespace hear::sim {

// A host that takes its rank through the scheme's rounds, one after another.
std::unique_ptr<Node> make_host(const Model& model, std::uint32_t rank);

}  // namespace hear::sim
