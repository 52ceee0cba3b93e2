#pragma once

#include <cstddef>

// How often this process, libraries included, has called operator new.
std::size_t allocations();
