// A run as engines receive it: dotted keys with values in base units.
#pragma once

#include <cstdint>
#include <istream>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "hear/sim/config/timing.hpp"

namespace hear::sim {

// Getters refuse a missing or malformed value, naming the key.
class Spec {
 public:
  using Values = std::map<std::string, std::string>;

  explicit Spec(Values values) : values_(std::move(values)) {}
  // Lines of `key=value`.
  static Spec read(std::istream& lines);

  bool has(const std::string& key) const { return values_.contains(key); }
  std::string text(const std::string& key, const std::optional<std::string>& fallback = {}) const;
  std::uint64_t integer(const std::string& key, std::optional<std::uint64_t> fallback = {},
                        std::uint64_t low = 0, std::uint64_t high = INT64_MAX) const;
  double real(const std::string& key, std::optional<double> fallback = {}) const;
  bool flag(const std::string& key) const { return integer(key, 0, 0, 1) != 0; }
  Time time(const std::string& key, Time fallback = 0) const {
    return static_cast<Time>(integer(key, fallback, 0, kMaxTime / 1024));
  }
  // The place of the value in `choices`; the first if the key is absent.
  std::size_t choice(const std::string& key, std::span<const std::string_view> choices) const;

 private:
  Values values_;
};

}  // namespace hear::sim
