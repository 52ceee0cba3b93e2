#pragma once

#include <cstddef>

#include "reduce/items.hpp"
#include "reduce/reduction.hpp"
#include "reduce/sealed_exchange.hpp"

namespace hear::shim {

// Reduces `count` items in place over the local group, in rank order, through sealed messages.
Task<> sealed_allreduce(SealedExchange& exchange, const Items& items, std::size_t count,
                        std::byte* data);

// Whether all the ranks' vectors together are short enough for `gather_and_combine`.
bool can_gather(const Geometry& geometry, std::size_t vector_bytes);
// Each rank that gets a result fetches the vectors that go into it, and combines them itself. So no
// rank waits for another to run the program's operation, which that one can do only in an MPI call.
Task<> gather_and_combine(SealedExchange& exchange, const Elements& elements,
                          const Reduction& reduction);

}  // namespace hear::shim
