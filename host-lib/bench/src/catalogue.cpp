// Every kernel's name, and the request behind it.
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

constexpr bool kFast = false;
constexpr bool kSlow = true;

class Catalogue {
 public:
  Catalogue() {
    add_integers();
    add_hfp();
    add_other_floats();
    add("sealed", kFast, {"sealed"},
        {{"seal", seal_loop}, {"open", open_loop}, {"round-trip", seal_and_open_loop}});
    add("float32", kFast, {"plain", Dtype::float32}, {kAdd});
    all.push_back({"int32-sum-sha1-encrypt", kSlow, sha1_encrypt_loop});
    all.push_back({"int32-sum-sha1-decrypt", kSlow, sha1_decrypt_loop});
  }

  std::vector<Kernel> all;

 private:
  void add(const std::string& stem, bool slow, const Request& request,
           std::initializer_list<Step> steps = {kEncrypt, kDecrypt}) {
    for (const Step& step : steps) {
      all.push_back({stem + "-" + step.suffix, slow,
                     [request, step](std::size_t bytes) { return step.loop(request, bytes); }});
    }
  }

  void add_integers() {
    for (const Dtype dtype : {Dtype::int8, Dtype::int32, Dtype::int64}) {
      add(name(dtype) + "-sum", kFast, {"masked", dtype, Op::sum});
      add(name(dtype) + "-xor", kFast, {"masked", dtype, Op::bxor});
    }
    add("int32-sum", kFast, {"masked", Dtype::int32}, {kRoundTrip});
    add("int32-sum-verified", kFast, {.scheme = "masked", .dtype = Dtype::int32, .verify = true});
    add("int32-prod", kSlow, {"masked", Dtype::int32, Op::prod});
    add("bool-lor", kFast, {"masked", Dtype::boolean, Op::lor});
  }

  void add_hfp() {
    for (const Dtype dtype : {Dtype::float32, Dtype::float64}) {
      add(name(dtype) + "-hfp", kFast, {"hfp", dtype}, {kEncrypt, kDecrypt, kAdd});
      add(name(dtype) + "-hfp-gamma2", kFast, {.scheme = "hfp", .dtype = dtype, .gamma = 2},
          {kEncrypt, kDecrypt, kAdd});
    }
    add("float32-hfp", kFast, {"hfp", Dtype::float32}, {kRoundTrip});
    add("float16-hfp", kSlow, {"hfp", Dtype::float16}, {kEncrypt, kDecrypt, kAdd});
    add("float32-hfp-loguniform", kSlow,
        {.scheme = "hfp", .dtype = Dtype::float32, .noise = Noise::log_uniform});
    add("float32-hfp-prod", kSlow, {"hfp", Dtype::float32, Op::prod});
  }

  void add_other_floats() {
    for (const std::string scheme : {"hfp-log", "fixed", "exact"}) {
      add("float32-" + scheme, kSlow, {scheme, Dtype::float32}, {kEncrypt, kDecrypt, kRoundTrip});
    }
    add("float32-aligned", kFast, {"aligned", Dtype::float32},
        {kEncrypt, kDecrypt, kExponents, kRoundTrip});
    add("float64-aligned", kFast, {"aligned", Dtype::float64}, {kEncrypt, kDecrypt, kExponents});
  }
};

}  // namespace

const std::vector<Kernel>& kernels() {
  static const Catalogue kCatalogue;
  return kCatalogue.all;
}

}  // namespace hear::bench
