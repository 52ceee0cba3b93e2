// A run as engines receive it: a scenario in JSON, under the scenario's own names, with values in
// bytes, picoseconds and bytes per second. It holds every key, and null for those that are unset.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "hear/sim/config/timing.hpp"

namespace hear::sim {

// Keys are dotted, and the tables of a list are numbered from 0. Getters refuse a missing or
// malformed value, naming the key. Not for several threads, as it notes which keys were read.
class Spec {
 public:
  using Value =
      std::variant<std::monostate, bool, std::int64_t, double, std::string, std::vector<double>>;

  // Also takes the `key=value` lines that SST scripts of the first release hold.
  explicit Spec(std::string_view text);

  // False for null, or for a table that is null.
  bool is_set(const std::string& key) const;
  bool flag(const std::string& key) const;
  std::string text(const std::string& key) const;
  std::int64_t integer(const std::string& key, std::int64_t low, std::int64_t high) const;
  std::uint64_t count(const std::string& key, std::int64_t low = 0,
                      std::int64_t high = INT64_MAX) const {
    return static_cast<std::uint64_t>(integer(key, low, high));
  }
  double real(const std::string& key) const;
  // Bytes per second, or "ideal".
  double rate(const std::string& key) const;
  // The same, or 0 for a unit that is absent.
  double rate_or_none(const std::string& key) const;
  Time time(const std::string& key, Time most = kMaxTime / 1024) const;
  // The place of the value in `choices`.
  std::size_t choice(const std::string& key, std::span<const std::string_view> choices) const;
  const std::vector<double>& numbers(const std::string& key) const;
  // The length of a list of tables or of a list of lists.
  std::size_t length(const std::string& key) const;
  // The X of every key `prefix` X `suffix`.
  std::vector<std::string> names_between(const std::string& prefix, std::string_view suffix) const;

  // What `getter(key)` returns, unless the key is unset.
  auto optional(const std::string& key, auto getter) const {
    return is_set(key) ? std::optional(getter(key)) : std::nullopt;
  }

  // Refuses a key that no getter has read, since it would have no effect.
  void require_all_read() const;

 private:
  struct Entry {
    Value value;
    mutable bool was_read = false;
  };

  const Value& read(const std::string& key) const;
  template <typename T>
  const T& read_as(const std::string& key, const char* expected) const;

  std::map<std::string, Entry> entries_;
};

// The JSON that the `key=value` lines of the first release stand for.
std::string upgrade_first_release(std::string_view lines);

}  // namespace hear::sim
