// The counts and observers behind `hear security`. Every long call releases the GIL.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <memory>

#include "bindings.hpp"
#include "hear/error.hpp"
#include "hear/hfp/logarithm.hpp"
#include "hear/scheme_table.hpp"
#include "hear/security/channel.hpp"
#include "hear/security/observers.hpp"

namespace hear::python {
namespace {

using namespace security;

template <typename T>
using Input = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Fractions = Input<std::uint64_t>;
using Reals = nb::ndarray<nb::numpy, double, nb::ndim<1>>;

template <typename T>
std::span<const T> span_of(const Input<T>& array) {
  return {array.data(), array.size()};
}

Reals released(auto compute) {
  auto values = std::make_unique<std::vector<double>>();
  {
    const nb::gil_scoped_release unlocked;
    *values = compute();
  }
  const nb::capsule owner(
      values.get(), [](void* held) noexcept { delete static_cast<std::vector<double>*>(held); });
  std::vector<double>& held = *values.release();
  return Reals(held.data(), {held.size()}, owner);
}

Reals for_each(const Fractions& ciphers, auto score) {
  return released([&] {
    std::vector<double> scores;
    scores.reserve(ciphers.size());
    for (const std::uint64_t cipher : span_of(ciphers)) scores.push_back(score(cipher));
    return scores;
  });
}

Noise parse_noise(const std::string& noise) {
  return static_cast<Noise>(choose("noise", noise, kNoiseNames));
}

void bind_channel(nb::module_& module) {
  module.attr("max_uniform_bits") = kMaxUniformBits;
  module.attr("max_log_uniform_bits") = kMaxLogUniformBits;
  module.attr("log_noise_extra_bits") = hfp::kLogNoiseExtraBits;
  module.def("ieee_fields", [](const std::string& dtype) {
    const hfp::Ieee type = info(parse_dtype(dtype)).ieee;
    return std::pair(type.exponent_bits, type.fraction_bits);
  });
  module.def("hfp_fraction_bits", [](int exponent_bits, int fraction_bits, int gamma, int delta) {
    return hfp::make_format({exponent_bits, fraction_bits}, gamma, delta).fraction_bits;
  });
  nb::class_<Channel>(module, "Channel")
      .def("__init__",
           [](Channel* self, int exponent_bits, int fraction_bits, int gamma, int delta,
              const std::string& noise) {
             const hfp::Ieee type{exponent_bits, fraction_bits};
             new (self) Channel(type, hfp::make_format(type, gamma, delta), parse_noise(noise));
           })
      .def("likelihoods",
           [](const Channel& self, std::uint64_t plain, const Fractions& ciphers) {
             return for_each(ciphers, [&](auto cipher) { return self.likelihood(plain, cipher); });
           })
      .def("best_likelihoods",
           [](const Channel& self, const Fractions& ciphers) {
             return for_each(ciphers, [&](auto cipher) { return self.best_likelihood(cipher); });
           })
      .def("best_joints", [](const Channel& self, const Fractions& ciphers, const Fractions& plains,
                             const Input<double>& priors) {
        if (plains.size() != priors.size()) refuse("priors: give one for each plaintext");
        return for_each(ciphers, [&](auto cipher) {
          return self.best_joint(cipher, span_of(plains), span_of(priors));
        });
      });
}

Capture capture(const std::string& scheme, const std::string& dtype, const std::string& op,
                std::uint32_t ranks, std::size_t count, int gamma, int delta,
                const std::string& noise, const Input<std::uint8_t>& values, std::uint64_t seed) {
  const Request request{.scheme = scheme,
                        .dtype = parse_dtype(dtype),
                        .op = parse_op(op),
                        .ranks = ranks,
                        .count = count,
                        .gamma = gamma,
                        .delta = delta,
                        .noise = parse_noise(noise)};
  const auto bytes = std::as_bytes(span_of(values));
  const nb::gil_scoped_release unlocked;
  return scheme == "paper" ? intercept_paper_product(request, bytes, seed)
                           : intercept(request, bytes, seed);
}

// For the float sum of a scheme that takes `gamma`, `scale_bits` or neither.
std::vector<std::optional<Capture>> capture_rounds(const std::string& scheme,
                                                   const std::string& dtype, std::uint32_t ranks,
                                                   std::size_t count, int gamma, int scale_bits,
                                                   const Input<std::uint8_t>& values,
                                                   std::uint64_t seed) {
  const Request request{.scheme = scheme,
                        .dtype = parse_dtype(dtype),
                        .ranks = ranks,
                        .count = count,
                        .gamma = gamma,
                        .scale_bits = scale_bits};
  const auto bytes = std::as_bytes(span_of(values));
  const nb::gil_scoped_release unlocked;
  return intercept_rounds(without_unused_parameters(request), bytes, seed);
}

void bind_observers(nb::module_& module) {
  const auto coding = [](const Capture& seen, const std::string& dtype, int gamma, int delta) {
    return hfp::SumCoding(info(parse_dtype(dtype)).ieee, gamma, delta, seen.ranks);
  };
  module.def("intercept", capture);
  module.def("intercept_rounds", capture_rounds);
  nb::class_<Capture>(module, "Capture")
      .def("random_like", random_like, nb::call_guard<nb::gil_scoped_release>())
      .def("read_from_known_rank",
           [=](const Capture& self, const std::string& dtype, int gamma, int delta,
               std::size_t rank, const Input<double>& input) {
             return released([&] {
               return read_from_known_rank(self, coding(self, dtype, gamma, delta), rank,
                                           span_of(input));
             });
           })
      .def("read_from_zeros",
           [=](const Capture& self, const std::string& dtype, int gamma, int delta) {
             return released(
                 [&] { return read_from_zeros(self, coding(self, dtype, gamma, delta)); });
           })
      .def("find_equal_columns",
           [](const Capture& self) { return released([&] { return find_equal_columns(self); }); })
      .def("read_trailing_zeros",
           [](const Capture& self, int value_bits) {
             return released([&] { return read_trailing_zeros(self, value_bits); });
           })
      .def("tell_apart_in_product",
           [](const Capture& self, const std::string& dtype, int gamma, int delta,
              const Input<double>& others, double first, double second) {
             const auto format = hfp::make_format(info(parse_dtype(dtype)).ieee, gamma, delta);
             return released([&] {
               return tell_apart_in_product(self, format, span_of(others), first, second);
             });
           });
}

}  // namespace

void bind_security(nb::module_& module) {
  bind_channel(module);
  bind_observers(module);
}

}  // namespace hear::python
