#include "base/function_table.hpp"

#include <unordered_map>

namespace hear::shim {
namespace {

constexpr FunctionRow kRows[] = {
#include "function_rows.inc"
};

}  // namespace

const FunctionRow* find_function(std::string_view name) {
  static const auto& kByName = *[] {
    auto* by_name = new std::unordered_map<std::string_view, const FunctionRow*>;
    for (const FunctionRow& row : kRows) by_name->emplace(row.name, &row);
    return by_name;
  }();
  const auto found = kByName.find(name);
  return found != kByName.end() ? found->second : nullptr;
}

}  // namespace hear::shim
