#include "hear/sim/config/spec.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "hear/types.hpp"

namespace hear::sim {
namespace {

using Json = nlohmann::json;

void flatten(const std::string& key, const Json& value, const auto& add) {
  const auto is_number = [](const Json& item) { return item.is_number(); };
  if (value.is_array() && std::ranges::all_of(value, is_number)) {
    add(key, value.get<std::vector<double>>());
  } else if (value.is_structured()) {
    if (value.is_array()) add(key, static_cast<std::int64_t>(value.size()));
    for (const auto& item : value.items()) {
      flatten(key.empty() ? item.key() : key + "." + item.key(), item.value(), add);
    }
  } else if (value.is_boolean()) {
    add(key, value.get<bool>());
  } else if (value.is_number_integer() && value.get<double>() <= 0x1p63) {
    add(key, value.get<std::int64_t>());
  } else if (value.is_number()) {
    add(key, value.get<double>());
  } else {
    add(key, value.is_null() ? Spec::Value() : value.get<std::string>());
  }
}

}  // namespace

Spec::Spec(std::string_view text) {
  const Json tables = text.starts_with('{') ? Json::parse(text, nullptr, false)
                                            : Json::parse(upgrade_first_release(text));
  if (tables.is_discarded()) refuse("spec: it is not valid JSON");
  flatten("", tables,
          [this](const std::string& key, Value value) { entries_[key] = {std::move(value)}; });
}

const Spec::Value& Spec::read(const std::string& key) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) refuse(key + ": it is missing");
  found->second.was_read = true;
  return found->second.value;
}

template <typename T>
const T& Spec::read_as(const std::string& key, const char* expected) const {
  const T* value = std::get_if<T>(&read(key));
  if (value == nullptr) refuse(key + ": expected " + expected);
  return *value;
}

bool Spec::is_set(const std::string& key) const {
  const auto inner = entries_.lower_bound(key + ".");
  const bool is_table = inner != entries_.end() && inner->first.starts_with(key + ".");
  return (is_table && !entries_.contains(key)) ||
         !std::holds_alternative<std::monostate>(read(key));
}

bool Spec::flag(const std::string& key) const {
  return read_as<bool>(key, "true or false");
}

std::string Spec::text(const std::string& key) const {
  return read_as<std::string>(key, "text");
}

std::int64_t Spec::integer(const std::string& key, std::int64_t low, std::int64_t high) const {
  const auto value = read_as<std::int64_t>(key, "a whole number below 2^63");
  if (value < low || value > high) {
    refuse(key + ": " + std::to_string(value) + " is not between " + std::to_string(low) + " and " +
           std::to_string(high));
  }
  return value;
}

double Spec::real(const std::string& key) const {
  const auto* whole = std::get_if<std::int64_t>(&read(key));
  return whole != nullptr ? static_cast<double>(*whole) : read_as<double>(key, "a number");
}

double Spec::rate(const std::string& key) const {
  const double value = rate_or_none(key);
  if (value == 0) refuse(key + ": it must be above 0");
  return value;
}

double Spec::rate_or_none(const std::string& key) const {
  return read(key) == Value("ideal") ? kIdeal : std::max(real(key), 0.0);
}

Time Spec::time(const std::string& key, Time most) const {
  if (real(key) > static_cast<double>(most)) {
    refuse(key + ": it may be " + std::to_string(most / 1'000'000'000'000) + " s at most");
  }
  return integer(key, 0, most);
}

std::size_t Spec::choice(const std::string& key, std::span<const std::string_view> choices) const {
  return choose(key, text(key), choices);
}

const std::vector<double>& Spec::numbers(const std::string& key) const {
  return read_as<std::vector<double>>(key, "a list of numbers");
}

std::size_t Spec::length(const std::string& key) const {
  return read(key) == Value(std::vector<double>()) ? 0 : count(key);
}

std::vector<std::string> Spec::names_between(const std::string& prefix,
                                             std::string_view suffix) const {
  std::vector<std::string> names;
  for (auto entry = entries_.lower_bound(prefix);
       entry != entries_.end() && entry->first.starts_with(prefix); ++entry) {
    const std::string_view rest = std::string_view(entry->first).substr(prefix.size());
    if (rest.ends_with(suffix)) names.emplace_back(rest.substr(0, rest.size() - suffix.size()));
  }
  return names;
}

void Spec::require_all_read() const {
  for (const auto& [key, entry] : entries_) {
    if (!entry.was_read) refuse(key + ": the engine does not know this key");
  }
}

}  // namespace hear::sim
