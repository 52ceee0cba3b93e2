// (k, t)-chopping: a large message goes as k chunks, each sealed as t segments on as many threads.
#pragma once

#include <cstddef>
#include <functional>

#include "message/message_format.hpp"

namespace hear::shim {

// Sets the head's chunk size and segments from its length and the settings.
void chop(Head& head);

// Calls work(0) to work(count - 1) on the threads that this rank may use. One caller at a time.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace hear::shim
