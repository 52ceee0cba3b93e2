#pragma once

#include <cstddef>

#include "reduce/items.hpp"
#include "runtime/context.hpp"

namespace hear::shim {

// Reduces `count` items in place over the local group, in rank order, through sealed messages.
void sealed_allreduce(Channel& channel, const Items& items, std::size_t count, std::byte* data);

}  // namespace hear::shim
