// One line of an engine's output: a flat JSON object.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace hear::sim {

class Record {
 public:
  using Value = std::variant<bool, std::uint64_t, double, std::string>;

  // `key` is a literal.
  Record set(std::string_view key, Value value) && {
    fields_.emplace_back(key, std::move(value));
    return std::move(*this);
  }
  const Value& at(std::string_view key) const;
  std::string line() const;

 private:
  std::vector<std::pair<std::string_view, Value>> fields_;
};

// Says what stopped a run, and whether the user's input was the cause.
Record failure_record(const std::exception& failure);

// Writes whole lines to standard output, each in one piece even among threads.
void print_line(const std::string& line);

}  // namespace hear::sim
