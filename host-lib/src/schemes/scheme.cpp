// Finds the scheme that a request names.
#include "hear/scheme.hpp"

#include <array>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "schemes/schemes.hpp"

namespace hear {
namespace {

struct Entry {
  std::string_view name;
  const char* covers;
  bool (*fits)(const DtypeInfo& type, Op op);
  SchemePtr (*make)(const Request& request);
};

bool fits_all(const DtypeInfo&, Op) {
  return true;
}

bool fits_masked(const DtypeInfo& type, Op op) {
  return !type.is_float() && (op == Op::sum || op == Op::prod || op == Op::bxor || is_logical(op));
}

bool is_float_sum(const DtypeInfo& type, Op op) {
  return type.is_float() && op == Op::sum;
}

bool is_float_sum_or_product(const DtypeInfo& type, Op op) {
  return is_float_sum(type, op) || (type.kind == Kind::real && op == Op::prod);
}

// Leaks nothing, stays in the network where it can, and changes no result beyond normal rounding.
SchemePtr make_automatic(const Request& request) {
  Request chosen = request;
  chosen.scheme = "sealed";
  chosen.exponent_block = 1;
  const DtypeInfo& type = info(request.dtype);
  if (fits_masked(type, request.op) && !(request.verify && request.op == Op::prod)) {
    chosen.scheme = "masked";
  } else if (is_float_sum(type, request.op) && request.count * type.parts() <= kAutoExactCount) {
    chosen.scheme = "exact";
  } else if (is_float_sum(type, request.op) && !request.prefix) {
    chosen.scheme = "aligned";
  }
  return make_scheme(chosen);
}

constexpr std::array kSchemes{
    Entry{"auto", "", fits_all, nullptr},
    Entry{"plain", "", fits_all,
          [](const Request& request) { return make_native(request, false); }},
    Entry{"masked", "integer sum, prod, bxor, lxor, land and lor", fits_masked, make_masked},
    Entry{"fixed", "float sums and real products", is_float_sum_or_product, make_fixed},
    Entry{"exact", "float sums", is_float_sum, make_exact},
    Entry{"aligned", "float sums", is_float_sum, make_aligned},
    Entry{"hfp", "float sums and real products", is_float_sum_or_product,
          [](const Request& request) {
            return request.op == Op::sum ? make_hfp_sum(request) : make_hfp_product(request);
          }},
    Entry{"hfp-log", "float sums", is_float_sum, make_hfp_log},
    Entry{"sealed", "", fits_all,
          [](const Request& request) { return make_native(request, true); }},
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
  if (entry.make == nullptr) return make_automatic(request);
  try {
    const bool in_parts = info(request.dtype).kind == Kind::complex && entry.fits != fits_all;
    SchemePtr scheme = in_parts ? make_complex_sum(request, entry.make) : entry.make(request);
    return request.verify ? with_verification(request, std::move(scheme)) : scheme;
  } catch (const std::invalid_argument& error) {
    refuse(error.what());
  }
}

}  // namespace hear
