#include "hear/types.hpp"

#include <algorithm>

#include "hear/error.hpp"

namespace hear {

std::string name(Dtype dtype) {
  return std::string(info(dtype).name);
}

std::string name(Op op) {
  return std::string(kOpNames[static_cast<std::size_t>(op)]);
}

std::size_t choose(std::string_view parameter, std::string_view choice,
                   std::span<const std::string_view> choices) {
  const auto found = std::ranges::find(choices, choice);
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  std::string known;
  for (const std::string_view one : choices) known.append(known.empty() ? "" : ", ").append(one);
  refuse(std::string(parameter) + ": '" + std::string(choice) + "' is not one of " + known);
}

Dtype parse_dtype(std::string_view text) {
  std::array<std::string_view, kDtypes.size()> names;
  std::ranges::transform(kDtypes, names.begin(), &DtypeInfo::name);
  return static_cast<Dtype>(choose("dtype", text, names));
}

Op parse_op(std::string_view text) {
  return static_cast<Op>(choose("op", text, kOpNames));
}

void require_defined(Dtype dtype, Op op) {
  const Kind kind = info(dtype).kind;
  const bool arithmetic = op == Op::sum || op == Op::prod;
  const char* remedy = nullptr;
  if (kind == Kind::boolean && !is_logical(op)) remedy = "lxor, land or lor";
  if (kind == Kind::complex && !arithmetic) remedy = "sum or prod";
  if (kind == Kind::real && !arithmetic && op != Op::min && op != Op::max) {
    remedy = "sum, prod, min or max";
  }
  if (remedy != nullptr) {
    refuse("op: " + name(op) + " is not defined on " + name(dtype) + "; use " + remedy);
  }
}

}  // namespace hear
