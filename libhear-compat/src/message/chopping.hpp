// (k, t)-chopping: a large message goes as k chunks, each sealed as t segments on as many threads.
#pragma once

#include <cstddef>
#include <functional>

#include "message/message_format.hpp"

namespace hear::shim {

// A body with the chunk size and the segments that the settings give a message of this length.
Body chop(std::uint64_t bytes);

// Calls work(0) to work(count - 1) on the worker threads that this rank may use. While they
// serve another caller, this thread does it all.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace hear::shim
