// Every kernel's name, and the request behind it.
#include <algorithm>
#include <array>
#include <initializer_list>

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

constexpr std::array kRealTypes{Dtype::float16, Dtype::bfloat16, Dtype::float32, Dtype::float64};

class Catalogue {
 public:
  Catalogue() {
    add_integers();
    add_hfp();
    add_other_floats();
    add_remaining_types();
    add("sealed", Sweep::all, {"sealed"},
        {{"seal", seal_loop}, {"open", open_loop}, {"round-trip", seal_and_open_loop}});
    add("float32", Sweep::all, {"plain", Dtype::float32}, {kAdd});
    all.push_back({"int32-sum-sha1-encrypt", Sweep::smaller, sha1_encrypt_loop});
    all.push_back({"int32-sum-sha1-decrypt", Sweep::smaller, sha1_decrypt_loop});
    all.push_back({"aes-pad", Sweep::all, pad_loop});
  }

  std::vector<Kernel> all;

 private:
  void add(const std::string& stem, Sweep sweep, const Request& request,
           std::initializer_list<Step> steps = {kEncrypt, kDecrypt}) {
    for (const Step& step : steps) {
      all.push_back({stem + "-" + step.suffix, sweep,
                     [request, step](std::size_t bytes) { return step.loop(request, bytes); }});
    }
  }

  void add_integers() {
    for (const Dtype dtype : {Dtype::int8, Dtype::int32, Dtype::int64}) {
      add(name(dtype) + "-sum", Sweep::all, {"masked", dtype, Op::sum});
      add(name(dtype) + "-xor", Sweep::all, {"masked", dtype, Op::bxor});
    }
    add("int32-sum", Sweep::all, {"masked", Dtype::int32}, {kRoundTrip});
    add("int32-sum-verified", Sweep::all,
        {.scheme = "masked", .dtype = Dtype::int32, .verify = true});
    add("int32-prod", Sweep::smaller, {"masked", Dtype::int32, Op::prod});
    add("bool-lor", Sweep::all, {"masked", Dtype::boolean, Op::lor});
  }

  void add_hfp() {
    for (const Dtype dtype : {Dtype::float32, Dtype::float64}) {
      add(name(dtype) + "-hfp", Sweep::all, {"hfp", dtype}, {kEncrypt, kDecrypt, kAdd});
      add(name(dtype) + "-hfp-gamma2", Sweep::all, {.scheme = "hfp", .dtype = dtype, .gamma = 2},
          {kEncrypt, kDecrypt, kAdd});
    }
    add("float32-hfp", Sweep::all, {"hfp", Dtype::float32}, {kRoundTrip});
    add("float16-hfp", Sweep::smaller, {"hfp", Dtype::float16}, {kEncrypt, kDecrypt, kAdd});
    add("float32-hfp-loguniform", Sweep::smaller,
        {.scheme = "hfp", .dtype = Dtype::float32, .noise = Noise::log_uniform});
    add("float32-hfp-prod", Sweep::smaller, {"hfp", Dtype::float32, Op::prod});
  }

  void add_other_floats() {
    for (const std::string scheme : {"hfp-log", "fixed", "exact"}) {
      add("float32-" + scheme, Sweep::smaller, {scheme, Dtype::float32},
          {kEncrypt, kDecrypt, kRoundTrip});
    }
    add("float32-aligned", Sweep::all, {"aligned", Dtype::float32},
        {kEncrypt, kDecrypt, kExponents, kRoundTrip});
    add("float64-aligned", Sweep::all, {"aligned", Dtype::float64},
        {kEncrypt, kDecrypt, kExponents});
    add("float32-aligned-ranks1024", Sweep::none, {"aligned", Dtype::float32, Op::sum, 1024});
  }

  void add_remaining_types() {
    for (const std::string scheme : {"fixed", "exact", "aligned", "hfp", "hfp-log"}) {
      for (const Dtype dtype : kRealTypes) {
        const std::string stem = name(dtype) + "-" + scheme;
        if (std::ranges::count(all, stem + "-encrypt", &Kernel::name) == 0) {
          add(stem, Sweep::none, {scheme, dtype});
        }
      }
    }
  }
};

}  // namespace

const std::vector<Kernel>& kernels() {
  static const Catalogue kCatalogue;
  return kCatalogue.all;
}

}  // namespace hear::bench
