#include "base/traps.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/failure.hpp"

namespace hear::shim {
namespace {

// A second MPI library in the process needs about 400 traps.
constexpr std::size_t kTraps = 1024;

struct Message {
  std::string call;
  std::string reason;
};

constinit std::array<const Message*, kTraps> messages{};

[[noreturn, gnu::noinline]] void abort_from_trap(std::size_t index) {
  if (index == kTraps) abort_job("an MPI call", "the shim does not protect this function");
  abort_job(messages[index]->call.c_str(), messages[index]->reason);
}

template <std::size_t Index>
void trap() {
  abort_from_trap(Index);
}

// The extra trap at the end is shared by all functions that come after the table is full.
constexpr auto kTrapFunctions = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array<void (*)(), sizeof...(Index)>{&trap<Index>...};
}(std::make_index_sequence<kTraps + 1>());

}  // namespace

std::uintptr_t trap_for(const std::string& call, const std::string& reason) {
  const auto place = std::ranges::find_if(messages, [&](const Message* message) {
    return message == nullptr || (message->call == call && message->reason == reason);
  });
  if (place != messages.end() && *place == nullptr) *place = new Message{call, reason};
  return reinterpret_cast<std::uintptr_t>(kTrapFunctions[place - messages.begin()]);
}

}  // namespace hear::shim
