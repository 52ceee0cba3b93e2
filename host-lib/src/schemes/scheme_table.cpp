#include "hear/scheme_table.hpp"

#include <algorithm>

#include "schemes/schemes.hpp"

namespace hear {
namespace {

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

std::vector<SchemeTraits> make_table() {
  using enum Parameter;
  return {
      {.name = "auto", .covers = "any operation", .fits = fits_all, .parameters = {exponent_block}},
      {.name = "plain",
       .covers = "any operation",
       .fits = fits_all,
       .leak = "everything",
       .encrypts = false,
       .verifies = false,
       .make = [](const Request& request) { return make_native(request, false); }},
      {.name = "masked",
       .covers = "integer sum, prod, bxor, lxor, land and lor",
       .fits = fits_masked,
       .make = make_masked},
      {.name = "fixed",
       .covers = "float sums and real products",
       .fits = is_float_sum_or_product,
       .parameters = {scale_bits},
       .allows_local_first = false,
       .keeps_infinities = false,
       .make = make_fixed},
      {.name = "exact",
       .covers = "float sums",
       .fits = is_float_sum,
       .allows_local_first = false,
       .make = make_exact},
      {.name = "aligned",
       .covers = "float sums",
       .fits = is_float_sum,
       .parameters = {exponent_block},
       .serves_prefixes = false,
       .make = make_aligned},
      {.name = "scaled",
       .covers = "float sums",
       .fits = is_float_sum,
       .parameters = {gamma, scale_block},
       .serves_prefixes = false,
       .keeps_infinities = false,
       .block_relative = true,
       .make = make_scaled},
      {.name = "hfp",
       .covers = "float sums and real products",
       .fits = is_float_sum_or_product,
       .parameters = {gamma, delta, range, noise},
       .leak = "ratios between ranks, zeros, mantissa bits",
       .needs_fpu = true,
       .verifies = false,
       .keeps_infinities = false,
       .make =
           [](const Request& request) {
             return request.op == Op::sum ? make_hfp_sum(request) : make_hfp_product(request);
           }},
      {.name = "hfp-log",
       .covers = "float sums",
       .fits = is_float_sum,
       .parameters = {gamma, delta, noise},
       .leak = "a slight bias of the mantissa",
       .needs_fpu = true,
       .verifies = false,
       .allows_local_first = false,
       .keeps_infinities = false,
       .make = make_hfp_log},
      {.name = "sealed",
       .covers = "any operation",
       .fits = fits_all,
       .homomorphic = false,
       .make = [](const Request& request) { return make_native(request, true); }},
  };
}

}  // namespace

bool SchemeTraits::takes(Parameter parameter, Op op) const {
  return std::ranges::count(parameters, parameter) > 0 &&
         (parameter != Parameter::range || op == Op::sum);
}

std::span<const SchemeTraits> all_schemes() {
  // Never destroyed, since a program may reduce from a static destructor.
  static const auto& kTable = *new std::vector<SchemeTraits>(make_table());
  return kTable;
}

std::vector<std::string_view> scheme_names() {
  std::vector<std::string_view> names;
  names.reserve(all_schemes().size());
  for (const SchemeTraits& traits : all_schemes()) names.push_back(traits.name);
  return names;
}

const SchemeTraits& traits_of(std::string_view name) {
  return all_schemes()[choose("scheme", name, scheme_names())];
}

}  // namespace hear
