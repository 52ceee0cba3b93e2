// The components' parameters, which are the scenario's keys with values in SST's units.
#pragma once

#include <map>
#include <span>
#include <string>

namespace hear::sim::sst {

struct Parameter {
  enum class Type { integer, real, flag, text, json, size, time, rate, frequency, flops };

  const char* name;  // `%d` stands for a number in a list of tables
  Type type;
  const char* default_value;  // empty if it may stay unset, and null if it is required
  const char* description;
};

std::span<const Parameter> run_parameters();

using ParameterValues = std::map<std::string, std::string>;

// The run as JSON, with defaults for what is not given. Refuses an unknown name or a malformed
// value, naming the parameter.
std::string spec_of_parameters(const ParameterValues& given);

}  // namespace hear::sim::sst
