#pragma once

#include <functional>
#include <span>
#include <string_view>

struct Tap {
  // Returns how many of the bytes are to be sent.
  std::function<std::size_t(int to, std::string_view)> sending = [](int, std::string_view message) {
    return message.size();
  };
  std::function<void(int from, std::span<char>)> received = [](int, std::span<char>) {};
  bool shared_memory_is_full = false;
};

// Null takes it away.
extern "C" void tap_install(Tap* tap);
