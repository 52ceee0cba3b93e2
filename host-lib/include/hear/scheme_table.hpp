// The table of schemes. Every list of schemes, and every choice that depends on one, follows from
// it.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "hear/scheme.hpp"

namespace hear {

// The fields of a Request that only some schemes take.
enum class Parameter { gamma, delta, range, noise, scale_bits, exponent_block, scale_block };
inline constexpr std::array<std::string_view, 7> kParameterNames{
    "gamma", "delta", "input_range", "noise", "scale_bits", "exponent_block", "scale_block"};

struct SchemeTraits {
  std::string_view name;
  std::string_view covers;  // what `fits` accepts, in words
  bool (*fits)(const DtypeInfo& type, Op op);
  std::vector<Parameter> parameters;
  // The most that the network learns. A plan's `leak` is for its own operation and parameters.
  std::string_view leak = "nothing";

  bool encrypts = true;
  bool homomorphic = true;  // the network reduces its last round
  bool needs_fpu = false;   // its lanes are HFP floats, and not integers
  bool serves_prefixes = true;
  bool verifies = true;  // its sums can be verified
  // Whether ranks that trust each other may first reduce their values in the clear. It is false
  // where that would make an exact sum inexact, or where their total could exceed the range that
  // the scheme admits for one rank's values.
  bool allows_local_first = true;
  bool keeps_infinities = true;  // in a float sum; otherwise they are refused, or become NaN
  bool block_relative = false;   // its error is always relative to a block, not to the element

  // Null for `auto`, which stands for another scheme.
  std::shared_ptr<const Scheme> (*make)(const Request& request) = nullptr;

  bool takes(Parameter parameter, Op op = Op::sum) const;
};

std::span<const SchemeTraits> all_schemes();
// Refuses an unknown name.
const SchemeTraits& traits_of(std::string_view name);

// What `auto` stands for: it leaks nothing, stays in the network where it can, and changes no
// result beyond normal rounding.
std::string_view automatic_scheme(const Request& request);
// Like `automatic_scheme`, but chooses `sealed` where `aligned` would put more bytes on a host's
// link. Without `switches_reduce`, the hosts reduce the ciphertext too.
std::string_view automatic_scheme_by_link_bytes(const Request& request, bool switches_reduce);

// The parameters that the request sets, and that its scheme does not take.
std::vector<Parameter> unused_parameters(const Request& request);
// For callers that have one set of parameters for many calls.
Request without_unused_parameters(Request request);

}  // namespace hear
