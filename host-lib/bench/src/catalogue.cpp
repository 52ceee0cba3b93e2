// Every kernel's name, and the request behind it. A scheme's kernels follow from its row in the
// table of schemes.
#include <algorithm>
#include <array>
#include <initializer_list>

#include "hear/scheme_table.hpp"
#include "loops.hpp"

namespace hear::bench {
namespace {

struct Step {
  const char* suffix;
  Loop (*loop)(const Request&, std::size_t);
};

constexpr Step kEncrypt{"encrypt", encrypt_loop};
constexpr Step kDecrypt{"decrypt", decrypt_loop};
constexpr Step kRoundTrip{"round-trip", round_trip_loop};
constexpr Step kAdd{"add", add_loop};
constexpr Step kExponents{"exponents", sealed_round_loop};

constexpr std::array kTypes{Dtype::int8,    Dtype::int16,   Dtype::int32,   Dtype::int64,
                            Dtype::float32, Dtype::float64, Dtype::float16, Dtype::bfloat16};

// A default run sweeps only these over sizes. Sweeping the other kernels too would take minutes
// more.
Sweep sweep_of(std::string_view stem) {
  constexpr auto kAllSizes = std::to_array<std::string_view>(
      {"int8-sum", "int8-xor", "int32-sum", "int32-xor", "int64-sum", "int64-xor",
       "int32-sum-verified", "bool-lor", "float32-aligned", "float64-aligned", "float32-scaled",
       "bfloat16-scaled", "float32-hfp", "float64-hfp", "float32-hfp-gamma2", "float64-hfp-gamma2",
       "sealed", "float32"});
  constexpr auto kSmallerSizes = std::to_array<std::string_view>(
      {"int32-prod", "float32-fixed", "float32-exact", "float16-hfp", "float32-hfp-loguniform",
       "float32-hfp-prod", "float32-hfp-log"});
  if (std::ranges::count(kAllSizes, stem) > 0) return Sweep::all;
  return std::ranges::count(kSmallerSizes, stem) > 0 ? Sweep::smaller : Sweep::none;
}

// A request, and what its name adds to the type.
struct Variant {
  std::string suffix;
  Request request;
};

// Requests that run different code under a scheme with these traits. It may not cover them all.
std::vector<Variant> variants_for(const SchemeTraits& traits) {
  std::vector<Variant> variants;
  for (const Dtype dtype : kTypes) {
    variants.push_back({"", {.dtype = dtype}});
    if (!info(dtype).is_float()) variants.push_back({"-xor", {.dtype = dtype, .op = Op::bxor}});
    if (!traits.takes(Parameter::gamma)) continue;
    if (!traits.needs_fpu) {
      variants.push_back({"-gamma5", {.dtype = dtype, .gamma = 5}});
      variants.push_back({"-gamma16", {.dtype = dtype, .gamma = 16}});
    } else if (info(dtype).bytes >= 4) {
      variants.push_back({"-gamma2", {.dtype = dtype, .gamma = 2}});
    }
  }
  for (const Dtype dtype : {Dtype::int32, Dtype::float32}) {
    if (traits.verifies) variants.push_back({"-verified", {.dtype = dtype, .verify = true}});
    variants.push_back({"-prod", {.dtype = dtype, .op = Op::prod}});
  }
  variants.push_back({"-prod", {.dtype = Dtype::int64, .op = Op::prod}});
  variants.push_back({"-lor", {.dtype = Dtype::boolean, .op = Op::lor}});
  if (traits.name == "hfp") {  // the other schemes with noise default to log-uniform
    variants.push_back({"-loguniform", {.dtype = Dtype::float32, .noise = Noise::log_uniform}});
  }
  // A variant with the suffix "-ranks" has so many ranks that a lane is wider than its value.
  variants.push_back({"-lor-ranks1024", {.dtype = Dtype::boolean, .op = Op::lor, .ranks = 1024}});
  if (!traits.takes(Parameter::exponent_block)) return variants;
  for (const Dtype dtype : kTypes) {
    const std::uint32_t ranks = dtype == Dtype::float64 ? 2048 : 1024;
    const std::string many = "-ranks" + std::to_string(ranks);
    variants.push_back({many, {.dtype = dtype, .ranks = ranks}});
    variants.push_back({"-block256", {.dtype = dtype, .exponent_block = 256}});
    variants.push_back(
        {"-block256" + many, {.dtype = dtype, .ranks = ranks, .exponent_block = 256}});
  }
  return variants;
}

class Catalogue {
 public:
  Catalogue() {
    for (const SchemeTraits& traits : all_schemes()) {
      if (traits.make != nullptr && traits.encrypts && traits.homomorphic) add_scheme(traits);
    }
    add("sealed", {"sealed"},
        {{"seal", seal_loop}, {"open", open_loop}, {"round-trip", seal_and_open_loop}});
    add_gcm("gcm", chosen_gcm);
    add_gcm("gcm-openssl", []() -> GcmFactory { return make_openssl_gcm; });
    add("float32", {"plain", Dtype::float32}, {kAdd});
    all.push_back({"int32-sum-sha1-encrypt", Sweep::smaller, sha1_encrypt_loop});
    all.push_back({"int32-sum-sha1-decrypt", Sweep::smaller, sha1_decrypt_loop});
    all.push_back({"aes-pad", Sweep::all, pad_loop});
  }

  std::vector<Kernel> all;

 private:
  void add(const std::string& stem, const Request& request, std::initializer_list<Step> steps,
           const std::string& variant = "") {
    for (const Step& step : steps) {
      all.push_back({stem + "-" + step.suffix, sweep_of(stem),
                     [request, step](std::size_t bytes) { return step.loop(request, bytes); },
                     request.scheme, variant});
    }
  }

  // `choose` is called only when a kernel runs, so that listing the names cannot fail.
  void add_gcm(const std::string& stem, GcmFactory (*choose)()) {
    const auto add_step = [&](const char* suffix, Sweep sweep, auto* loop) {
      all.push_back(
          {stem + suffix, sweep, [=](std::size_t bytes) { return loop(choose(), bytes); }});
    };
    add_step("-seal", Sweep::all, gcm_seal_loop);
    add_step("-open", Sweep::none, gcm_open_loop);
    add_step("-new-key", Sweep::none, gcm_new_key_loop);
  }

  void add_scheme(const SchemeTraits& traits) {
    for (auto& [suffix, request] : variants_for(traits)) {
      request.scheme = traits.name;
      if (traits.fits(info(request.dtype), request.op)) add_variant(suffix, request);
    }
  }

  // A float kernel is named for its scheme, and an integer kernel for its operation.
  void add_variant(const std::string& suffix, const Request& request) {
    std::string stem = name(request.dtype);
    if (info(request.dtype).is_float()) {
      stem += "-" + request.scheme;
    } else if (request.op == Op::sum) {
      stem += "-sum";
    }
    stem += suffix;
    const std::string variant = name(request.dtype) + suffix;

    add(stem, request, {kEncrypt, kDecrypt}, variant);
    const Round first = make_scheme(request)->plan().rounds[0];
    if (first.planes[0].lane_op == LaneOp::hfp_add && !request.noise) add(stem, request, {kAdd});
    if (first.sealed && suffix.empty()) add(stem, request, {kExponents});
    if (variant == "float32" || variant == "int32") add(stem, request, {kRoundTrip}, variant);
  }
};

}  // namespace

const std::vector<Kernel>& kernels() {
  static const Catalogue kCatalogue;
  return kCatalogue.all;
}

}  // namespace hear::bench
