#include "quantity.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <regex>
#include <string>

namespace hear::sim::sst {
namespace {

constexpr double kLargest = 0x1p62;

struct Prefix {
  std::string_view symbol;
  int power_of_ten;
  int power_of_two = 0;
};

constexpr std::array<Prefix, 18> kPrefixes{{{"f", -15},
                                            {"p", -12},
                                            {"n", -9},
                                            {"u", -6},
                                            {"m", -3},
                                            {"", 0},
                                            {"k", 3},
                                            {"K", 3},
                                            {"M", 6},
                                            {"G", 9},
                                            {"T", 12},
                                            {"P", 15},
                                            {"ki", 0, 10},
                                            {"Ki", 0, 10},
                                            {"Mi", 0, 20},
                                            {"Gi", 0, 30},
                                            {"Ti", 0, 40},
                                            {"Pi", 0, 50}}};

// A unit, and what turns a number of it into base units.
using Unit = Prefix;

// Powers of ten go into the number's exponent, so that it is rounded once.
template <typename Number>
std::optional<Number> read(std::string_view text, std::initializer_list<Unit> units) {
  static const std::regex kQuantity(R"( *(\d+\.?\d*|\.\d+)(?:[eE]([+-]?\d{1,3}))? *(\S*) *)");
  constexpr std::size_t kLongest = 100;
  std::match_results<std::string_view::const_iterator> parts;
  if (text.size() > kLongest || !std::regex_match(text.begin(), text.end(), parts, kQuantity)) {
    return std::nullopt;
  }
  for (const Unit& unit : units) {
    for (const Prefix& prefix : kPrefixes) {
      if (parts[3] != std::string(prefix.symbol).append(unit.symbol)) continue;
      const int exponent =
          (parts[2].matched ? std::stoi(parts[2]) : 0) + prefix.power_of_ten + unit.power_of_ten;
      const std::string digits = parts[1].str() + "e" + std::to_string(exponent);
      Number number = INFINITY;  // stays if the digits are out of range
      std::from_chars(digits.data(), digits.data() + digits.size(), number);
      number = std::ldexp(number, prefix.power_of_two + unit.power_of_two);
      return number <= kLargest ? std::optional(number) : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::int64_t> read_bytes(std::string_view text) {
  const auto bytes = read<long double>(text, {{"B", 0}, {"b", 0, -3}});
  if (!bytes || *bytes != std::floor(*bytes)) return std::nullopt;
  return std::llround(*bytes);
}

std::optional<std::int64_t> read_picoseconds(std::string_view text) {
  const auto picoseconds = read<long double>(text, {{"s", 12}});
  return picoseconds ? std::optional<std::int64_t>(std::llround(*picoseconds)) : std::nullopt;
}

std::optional<double> read_bytes_per_second(std::string_view text) {
  return read<double>(text, {{"B/s", 0}, {"b/s", 0, -3}});
}

std::optional<double> read_in_unit(std::string_view text, std::string_view unit) {
  return read<double>(text, {{unit, 0}});
}

}  // namespace hear::sim::sst
