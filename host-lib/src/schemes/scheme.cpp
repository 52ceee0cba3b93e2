// From a request to its scheme: what `auto` stands for, and which parameters apply.
#include "hear/scheme.hpp"

#include <sstream>
#include <stdexcept>
#include <utility>

#include "hear/scheme_table.hpp"
#include "schemes/schemes.hpp"

namespace hear {
namespace {

// Calls visit(parameter, its field in `request`, its default) for each parameter.
void for_each_parameter(auto& request, auto visit) {
  const Request defaults;
  visit(Parameter::gamma, request.gamma, defaults.gamma);
  visit(Parameter::delta, request.delta, defaults.delta);
  visit(Parameter::range, request.range.min_magnitude, defaults.range.min_magnitude);
  visit(Parameter::range, request.range.max_magnitude, defaults.range.max_magnitude);
  visit(Parameter::noise, request.noise, defaults.noise);
  visit(Parameter::scale_bits, request.scale_bits, defaults.scale_bits);
  visit(Parameter::exponent_block, request.exponent_block, defaults.exponent_block);
  visit(Parameter::scale_block, request.scale_block, defaults.scale_block);
}

const SchemeTraits& resolved(const Request& request) {
  const SchemeTraits& named = traits_of(request.scheme);
  return named.make != nullptr ? named : traits_of(automatic_scheme(request));
}

// The encrypting schemes that `suits` accepts, separated by commas.
std::string schemes_where(auto suits) {
  std::string names;
  for (const SchemeTraits& traits : all_schemes()) {
    if (traits.encrypts && suits(traits))
      names.append(names.empty() ? "" : ", ").append(traits.name);
  }
  return names;
}

void require_fit(const SchemeTraits& traits, const Request& request) {
  const auto fits = [&](const SchemeTraits& other) {
    return other.fits(info(request.dtype), request.op);
  };
  if (!fits(traits)) {
    refuse("scheme: " + request.scheme + " covers " + std::string(traits.covers) + ", not the " +
           name(request.op) + " of " + name(request.dtype) + "; use " + schemes_where(fits));
  }
  if (request.prefix && !traits.serves_prefixes) {
    refuse("scheme: " + request.scheme +
           " would let a later rank's value erase a prefix; use exact or sealed");
  }
}

// Programs pass one set of parameters to several named schemes, so under a named scheme an unused
// parameter only gets a note. It is refused under `auto`, and an unused `scale_block` always is.
std::string note_on_unused(const SchemeTraits& traits, const Request& request,
                           Parameter parameter) {
  const std::string key(kParameterNames[static_cast<std::size_t>(parameter)]);
  const std::string takers = schemes_where(
      [&](const SchemeTraits& other) { return other.make != nullptr && other.takes(parameter); });
  const std::string subject = "the " + std::string(traits.name) + " " + name(request.op);
  if (request.scheme != traits.name) {
    refuse(key + ": auto takes " + subject + " here, which does not use it; leave it out, " +
           "or name a scheme that does: " + takers);
  }
  if (parameter == Parameter::scale_block) {
    refuse(key + ": " + subject + " does not use it; leave it out, or use " + takers);
  }
  return key + " has no effect on " + subject + "; it is for " + takers + ".";
}

std::vector<std::string> notes_on_unused(const SchemeTraits& traits, const Request& request) {
  std::vector<std::string> notes;
  for (const Parameter parameter : unused_parameters(request)) {
    notes.push_back(note_on_unused(traits, request, parameter));
  }
  return notes;
}

}  // namespace

std::string to_text(double value) {
  std::ostringstream text;
  text << value;
  return text.str();
}

std::string_view automatic_scheme(const Request& request) {
  const DtypeInfo& type = info(request.dtype);
  const auto fits = [&](std::string_view name) { return traits_of(name).fits(type, request.op); };
  if (fits("masked") && !(request.verify && request.op == Op::prod)) return "masked";
  if (fits("exact") && request.count * type.parts() <= kAutoExactCount) return "exact";
  return fits("aligned") && !request.prefix ? "aligned" : "sealed";
}

std::string_view automatic_scheme_by_link_bytes(const Request& request, bool switches_reduce) {
  Request chosen = request;
  chosen.scheme = automatic_scheme(request);
  if (chosen.scheme != "aligned") return automatic_scheme(request);
  // A host sends a round once to a switch, and 2(P - 1)/P times over in a reduction among hosts.
  const double among_hosts = 2.0 * (request.ranks - 1) / request.ranks;
  const SchemePtr aligned = make_scheme(without_unused_parameters(chosen));
  double link_bytes = 0;
  for (const Round& round : aligned->plan().rounds) {
    link_bytes += static_cast<double>(round.bytes(request.count)) *
                  (switches_reduce && !round.sealed ? 1 : among_hosts);
  }
  const auto value_bytes = static_cast<double>(request.count * info(request.dtype).bytes);
  return link_bytes > among_hosts * value_bytes ? "sealed" : "aligned";
}

std::vector<Parameter> unused_parameters(const Request& request) {
  const SchemeTraits& traits = resolved(request);
  std::vector<Parameter> unused;
  for_each_parameter(request, [&](Parameter parameter, const auto& value, const auto& fallback) {
    const bool listed = !unused.empty() && unused.back() == parameter;
    if (value != fallback && !traits.takes(parameter, request.op) && !listed) {
      unused.push_back(parameter);
    }
  });
  return unused;
}

Request without_unused_parameters(Request request) {
  const SchemeTraits& traits = resolved(request);
  for_each_parameter(request, [&](Parameter parameter, auto& value, const auto& fallback) {
    if (!traits.takes(parameter, request.op)) value = fallback;
  });
  return request;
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
  if (request.scale_block && (*request.scale_block < 1 || *request.scale_block > kMaxScaleBlock)) {
    refuse("scale_block: it must be between 1 and " + std::to_string(kMaxScaleBlock));
  }
  require_defined(request.dtype, request.op);
  const SchemeTraits& traits = resolved(request);
  require_fit(traits, request);
  const std::vector<std::string> notes = notes_on_unused(traits, request);
  Request chosen = request;
  chosen.scheme = traits.name;
  try {
    // A scheme that covers any operation has the type's own arithmetic, complex numbers included.
    const DtypeInfo& type = info(request.dtype);
    const bool in_parts = type.kind == Kind::complex && !traits.fits(type, Op::prod);
    SchemePtr scheme = in_parts ? make_complex_sum(chosen, traits.make) : traits.make(chosen);
    if (request.verify) scheme = with_verification(chosen, std::move(scheme));
    // Nobody else holds the scheme yet.
    for (const std::string& note : notes) std::const_pointer_cast<Scheme>(scheme)->add_note(note);
    return scheme;
  } catch (const std::invalid_argument& error) {
    refuse(error.what());
  }
}

}  // namespace hear
