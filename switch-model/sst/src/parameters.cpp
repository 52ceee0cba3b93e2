#include "parameters.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <numeric>
#include <regex>
#include <vector>

#include "hear/error.hpp"
#include "hear/types.hpp"
#include "quantity.hpp"

namespace hear::sim::sst {
namespace {

using Json = nlohmann::json;
using Type = Parameter::Type;

constexpr std::string_view kKernelRates = "host.rates.SCHEME.DTYPE.OP.";
constexpr std::array<std::string_view, 2> kLists{"workload.step", "workload.group"};
// These tables are absent until one of their parameters is given.
constexpr std::array<std::string_view, 2> kOptionalTables{"host.scale_up", "workload.transformer"};

const Parameter* find(std::string_view name) {
  const auto found = std::ranges::find(run_parameters(), name, &Parameter::name);
  return found == run_parameters().end() ? nullptr : &*found;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

// Suggests the nearest known name. Leaving out a name's table counts as one edit.
[[noreturn]] void refuse_unknown(const std::string& name) {
  const Parameter& nearest =
      *std::ranges::min_element(run_parameters(), {}, [&](const auto& known) {
        const std::string_view whole = known.name;
        return std::min(edit_distance(name, whole),
                        edit_distance(name, whole.substr(whole.rfind('.') + 1)) + 1);
      });
  refuse(name + ": unknown parameter; the nearest known one is " + nearest.name);
}

std::optional<Json> read_number(const std::string& value, bool whole) {
  const Json number = Json::parse(value, nullptr, false);
  return (whole ? number.is_number_integer() : number.is_number()) ? std::optional(number)
                                                                   : std::nullopt;
}

std::optional<bool> read_flag(const std::string& value) {
  if (value == "true" || value == "True" || value == "1") return true;
  if (value == "false" || value == "False" || value == "0") return false;
  return std::nullopt;
}

Json parse(const std::string& name, Type type, const std::string& value) {
  const auto require = [&](const auto& parsed, const char* expected) -> Json {
    if (!parsed) refuse(name + ": expected " + expected + ", not \"" + value + "\"");
    return *parsed;
  };
  if (value.empty()) return nullptr;
  switch (type) {
    case Type::integer: return require(read_number(value, true), "a whole number");
    case Type::real: return require(read_number(value, false), "a number");
    case Type::flag: return require(read_flag(value), "true or false");
    case Type::size: return require(read_bytes(value), "whole bytes with a unit, such as \"4KiB\"");
    case Type::time: return require(read_picoseconds(value), "a time such as \"300ns\"");
    case Type::frequency: return require(read_in_unit(value, "Hz"), "a frequency such as \"1GHz\"");
    case Type::flops: return require(read_in_unit(value, "FLOP/s"), "a rate such as \"9TFLOP/s\"");
    case Type::rate:
      if (value == "ideal") return value;
      if (value == "none") return 0;
      return require(read_bytes_per_second(value), "a rate such as \"100Gb/s\"");
    case Type::json:
      if (!Json::accept(value)) refuse(name + ": expected JSON, such as [0, 1]");
      return Json::parse(value);
    case Type::text: break;
  }
  return value;
}

// Turns parameters into the keys of a spec, which has them all.
class Translation {
 public:
  explicit Translation(const ParameterValues& given) {
    for (const auto& [name, value] : given) {
      const Parameter& parameter = declaration_of(name);
      if (!value.empty()) spec_[name] = parse(name, parameter.type, value);
    }
    for (const std::string_view table : kOptionalTables) {
      if (!has_key_under(table)) spec_[table] = nullptr;
    }
    for (const Parameter& parameter : run_parameters()) add_default(parameter);
    for (const auto& [kernel, scheme] : kernels_) {
      for (const char* key : {".encrypt", ".decrypt", ".startup"}) {
        spec_.emplace(kernel + key, Json(spec_.at(scheme + key)));
      }
    }
    complete_workload();
  }

  // A step's name is the user's text, which need not be UTF-8.
  std::string json() const { return spec_.dump(-1, ' ', false, Json::error_handler_t::replace); }

 private:
  const Parameter& declaration_of(const std::string& name) {
    static const std::regex kInList(R"((workload\.\w+)\.(0|[1-9]\d{0,6})\.(\w+))");
    static const std::regex kOfKernel(R"(((host\.rates\.[\w-]+)\.(\w+)\.(\w+)(?:\.wide)?)\.(\w+))");
    constexpr std::size_t kLongestName = 200;
    if (name.size() > kLongestName) refuse_unknown(name.substr(0, kLongestName));
    std::string declared = name;
    if (std::smatch parts; std::regex_match(name, parts, kInList)) {
      declared = parts[1].str() + ".%d." + parts[3].str();
      std::size_t& length = lengths_[parts[1]];
      length = std::max<std::size_t>(length, std::stoul(parts[2]) + 1);
    } else if (std::regex_match(name, parts, kOfKernel)) {
      const bool is_kernel = find(parts[2].str() + ".encrypt") != nullptr &&
                             std::ranges::count(kDtypes, parts[3].str(), &DtypeInfo::name) > 0 &&
                             std::ranges::count(kOpNames, parts[4].str()) > 0;
      if (!is_kernel) refuse(name + ": no scheme, type and operation have these names");
      declared = std::string(kKernelRates) + parts[5].str();
      kernels_[parts[1]] = parts[2];
    }
    const Parameter* parameter = find(declared);
    if (parameter == nullptr) refuse_unknown(name);
    return *parameter;
  }

  bool has_key_under(std::string_view table) const {
    const std::string prefix = std::string(table) + ".";
    const auto& keys = spec_.get_ref<const Json::object_t&>();
    const auto next = keys.lower_bound(prefix);
    return next != keys.end() && next->first.starts_with(prefix);
  }

  void add_default(const Parameter& parameter) {
    const std::string name = parameter.name;
    const auto is_left_out = [&](std::string_view table) {
      return name.starts_with(table) && spec_.contains(table);
    };
    if (name.starts_with(kKernelRates) || std::ranges::any_of(kOptionalTables, is_left_out)) return;
    const std::size_t number = name.find(".%d.");
    if (number == std::string::npos) return add_default(name, parameter);
    for (std::size_t index = 0; index < lengths_[name.substr(0, number)]; ++index) {
      add_default(std::string(name).replace(number + 1, 2, std::to_string(index)), parameter);
    }
  }

  void add_default(const std::string& name, const Parameter& parameter) {
    if (spec_.contains(name)) return;
    if (parameter.default_value == nullptr) refuse(name + ": this parameter is required");
    spec_[name] = parse(name, parameter.type, parameter.default_value);
  }

  // What follows from other parameters, as it does in a scenario.
  void complete_workload() {
    for (const std::string_view list : kLists) spec_[list] = lengths_[std::string(list)];
    bool encrypts = spec_["allreduce.scheme"] != "plain";
    Json each_once = Json::array();
    for (std::size_t index = 0; index < lengths_["workload.step"]; ++index) {
      const std::string step = "workload.step." + std::to_string(index);
      const Json& scheme = spec_[step + ".scheme"];
      encrypts |= !scheme.is_null() && scheme != "plain";
      if (spec_[step + ".name"].is_null()) spec_[step + ".name"] = std::to_string(index);
      each_once.push_back(index);
    }
    if (spec_["workload.seal"].is_null()) spec_["workload.seal"] = encrypts;
    if (spec_["workload.order"].is_null()) spec_["workload.order"] = each_once;
  }

  Json spec_ = Json::object();
  std::map<std::string, std::size_t> lengths_;  // of each list of tables
  std::map<std::string, std::string> kernels_;  // from each kernel's table of rates to its scheme's
};

}  // namespace

std::span<const Parameter> run_parameters() {
  using enum Type;
  static const std::vector<Parameter> kParameters{
#include "parameter_table.inc"
  };
  return kParameters;
}

std::string spec_of_parameters(const ParameterValues& given) {
  return Translation(given).json();
}

}  // namespace hear::sim::sst
