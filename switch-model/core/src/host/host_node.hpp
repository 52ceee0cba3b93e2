#pragma once

#include <cstdint>
#include <memory>

#include "hear/sim/run/model.hpp"

namespace hear::sim {

// A host with its ranks, its memory and its NIC.
std::unique_ptr<Node> make_host(const Model& model, std::uint32_t host);

}  // namespace hear::sim
