// Finds the scheme that a request names.
#include "hear/scheme.hpp"

#include <array>
#include <sstream>
#include <stdexcept>

#include "schemes/schemes.hpp"

namespace hear {
namespace {

struct Entry {
  std::string_view name;
  const char* covers;
  bool (*fits)(const DtypeInfo& type, Op op);
  SchemePtr (*make)(const Request& request);
};

constexpr std::array kSchemes{
    Entry{"plain", "", [](const DtypeInfo&, Op) { return true; },
          [](const Request& request) { return make_native(request, false); }},
    Entry{"masked", "integer sum and bxor",
          [](const DtypeInfo& type, Op op) {
            return !type.is_float() && (op == Op::sum || op == Op::bxor);
          },
          make_masked},
    Entry{"hfp", "float sums",
          [](const DtypeInfo& type, Op op) { return type.kind == Kind::real && op == Op::sum; },
          make_hfp_sum},
};

[[noreturn]] void refuse_misfit(const Entry& entry, const Request& request) {
  std::string others;
  for (const Entry& other : kSchemes) {
    if (other.name != "plain" && other.fits(info(request.dtype), request.op)) {
      others.append(others.empty() ? "; use " : ", ").append(other.name);
    }
  }
  refuse("scheme: " + std::string(entry.name) + " covers " + entry.covers + ", not the " +
         name(request.op) + " of " + name(request.dtype) + others);
}

}  // namespace

std::string to_text(double value) {
  std::ostringstream text;
  text << value;
  return text.str();
}

std::vector<std::string_view> scheme_names() {
  std::vector<std::string_view> names;
  names.reserve(kSchemes.size());
  for (const Entry& entry : kSchemes) names.push_back(entry.name);
  return names;
}

SchemePtr make_scheme(const Request& request) {
  // The widest element, float64 under `exact`, takes under 1 KiB of pad.
  constexpr std::size_t kMaxCount = kMaxPadBytes / 1024;
  if (request.ranks < 1 || request.ranks > kMaxRanks) {
    refuse("ranks: there must be between 1 and " + std::to_string(kMaxRanks));
  }
  if (request.count > kMaxCount) {
    refuse("count: one call takes at most " + std::to_string(kMaxCount) + " elements");
  }
  require_defined(request.dtype, request.op);
  const Entry& entry = kSchemes[choose("scheme", request.scheme, scheme_names())];
  if (!entry.fits(info(request.dtype), request.op)) refuse_misfit(entry, request);
  try {
    return entry.make(request);
  } catch (const std::invalid_argument& error) {
    refuse(error.what());
  }
}

}  // namespace hear
