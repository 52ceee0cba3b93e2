#include "hear/sim/config/spec.hpp"

#include <charconv>

#include "hear/error.hpp"
#include "hear/types.hpp"

namespace hear::sim {
namespace {

template <typename Number>
Number parse(const std::string& key, const std::string& text, const char* kind) {
  Number value{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc{} || end != text.data() + text.size()) {
    refuse(key + ": '" + text + "' is not " + kind);
  }
  return value;
}

}  // namespace

Spec Spec::read(std::istream& lines) {
  Values values;
  for (std::string line; std::getline(lines, line);) {
    if (line.empty()) continue;
    const std::size_t equals = line.find('=');
    if (equals == std::string::npos) refuse("spec: '" + line + "' is not key=value");
    values[line.substr(0, equals)] = line.substr(equals + 1);
  }
  return Spec(std::move(values));
}

std::string Spec::text(const std::string& key, const std::optional<std::string>& fallback) const {
  if (has(key)) return values_.at(key);
  if (!fallback) refuse(key + ": it is missing");
  return *fallback;
}

std::uint64_t Spec::integer(const std::string& key, std::optional<std::uint64_t> fallback,
                            std::uint64_t low, std::uint64_t high) const {
  if (!has(key) && fallback) return *fallback;
  const auto value = parse<std::uint64_t>(key, text(key), "a whole number in range");
  if (value < low || value > high) {
    refuse(key + ": " + text(key) + " is not between " + std::to_string(low) + " and " +
           std::to_string(high));
  }
  return value;
}

double Spec::real(const std::string& key, std::optional<double> fallback) const {
  return !has(key) && fallback ? *fallback : parse<double>(key, text(key), "a number");
}

std::size_t Spec::choice(const std::string& key, std::span<const std::string_view> choices) const {
  return has(key) ? choose(key, text(key), choices) : 0;
}

}  // namespace hear::sim
