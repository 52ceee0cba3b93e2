// hearsim._native.precision: the study behind `hear precision`. Without MPFR it is absent.
#include "bindings.hpp"

#ifndef HEAR_PRECISION

void hear::python::bind_precision(nb::module_& /*module*/) {}

#else

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>

#include "hear/error.hpp"
#include "hear/precision/judge.hpp"
#include "hear/precision/reduction.hpp"

namespace hear::python {
namespace {

using precision::Inputs;
using Values = nb::ndarray<const std::uint8_t, nb::c_contig, nb::device::cpu>;

const std::byte* bytes_of(const Values& values) {
  return reinterpret_cast<const std::byte*>(values.data());
}

template <typename T>
T field(nb::handle object, const char* field_name) {
  return nb::cast<T>(object.attr(field_name));
}

// From a hearsim.precision.library.Inputs.
Inputs inputs_of(nb::handle workload, std::uint64_t first_trial, std::size_t trials) {
  Inputs inputs{.dtype = parse_dtype(field<std::string>(workload, "dtype")),
                .op = parse_op(field<std::string>(workload, "op")),
                .ranks = field<std::uint32_t>(workload, "ranks"),
                .trials = trials,
                .first_trial = first_trial,
                .seed = field<std::uint64_t>(workload, "seed")};
  if (info(inputs.dtype).kind != Kind::real) refuse("dtype: the study takes real types");
  if (const auto drawn = field<std::optional<std::string> >(workload, "distribution")) {
    inputs.distribution = static_cast<precision::Distribution>(
        choose("distribution", *drawn, precision::kDistributionNames));
  }
  return inputs;
}

// From a hearsim.precision.library.Subject.
std::shared_ptr<const Scheme> scheme_of(nb::handle subject, const Inputs& inputs) {
  Request request{
      .scheme = field<std::string>(subject, "scheme"),
      .dtype = inputs.dtype,
      .op = inputs.op,
      .ranks = inputs.ranks,
      .count = inputs.trials,
      .gamma = field<std::optional<int> >(subject, "gamma").value_or(0),
      .delta = field<std::optional<int> >(subject, "delta"),
      .scale_bits = field<std::optional<int> >(subject, "scale_bits"),
      .exponent_block = field<std::optional<std::size_t> >(subject, "exponent_block").value_or(1)};
  request.scale_block = field<std::optional<std::size_t> >(subject, "scale_block");
  if (const auto noise = field<std::optional<std::string> >(subject, "noise")) {
    request.noise = static_cast<Noise>(choose("noise", *noise, kNoiseNames));
  }
  return make_scheme(request);
}

// As a hearsim.precision.library.Description.
nb::dict describe(nb::handle workload, nb::handle subject, std::size_t count) {
  const auto scheme = scheme_of(subject, inputs_of(workload, 0, count));
  const Plan& plan = scheme->plan();
  nb::list rounds;
  for (const Round& round : plan.rounds) {
    rounds.append(nb::make_tuple(round.sealed, round.bytes(count)));
  }
  const ErrorBound bound = scheme->error_bound(1);
  nb::dict description;
  description["leak"] = plan.leak;
  description["notes"] = plan.notes;
  description["rounds"] = rounds;
  description["largest_input"] = plan.input_range.max_magnitude;
  const int ring_bits = plan.rounds.back().planes[0].format.exponent_bits;
  description["delta"] = ring_bits - info(scheme->request().dtype).ieee.exponent_bits;
  description["block"] = bound.shared_scale;
  description["infinity_is_nan"] = bound.non_finite_is_nan;
  description["infinity_spoils_block"] = bound.non_finite_spoils_block;
  return description;
}

// Throws if the scheme cannot hold one of the values.
void admit(nb::handle workload, nb::handle subject, const Values& values) {
  Inputs inputs = inputs_of(workload, 0, 0);
  inputs.trials = values.size() / info(inputs.dtype).bytes;
  scheme_of(subject, inputs)->admit({0, 0, inputs.trials}, bytes_of(values), nullptr);
}

nb::bytes draw(nb::handle workload, std::size_t trials) {
  const Inputs inputs = inputs_of(workload, 0, trials);
  precision::Bytes all;
  inputs.for_each_rank([&](std::uint32_t, const std::byte* values) {
    all.insert(all.end(), values, values + trials * info(inputs.dtype).bytes);
  });
  return nb::bytes(all.data(), all.size());
}

// Doubles: a Deviation for each subject, shape and trial, and |truth| for each trial.
nb::tuple measure(nb::handle workload, const nb::list& subjects,
                  const std::vector<std::string>& shape_names, std::uint64_t first_trial,
                  std::size_t trials, const std::optional<Values>& given,
                  precision::Progress& progress) {
  Inputs inputs = inputs_of(workload, first_trial, trials);
  inputs.progress = &progress;
  if (given) {
    if (given->size() != inputs.ranks * trials * info(inputs.dtype).bytes) {
      refuse("input: it must hold one value for each rank and trial");
    }
    inputs.given = bytes_of(*given);
  }
  std::vector<std::shared_ptr<const Scheme> > schemes;
  for (const nb::handle subject : subjects) schemes.push_back(scheme_of(subject, inputs));
  std::vector<precision::Shape> shapes;
  shapes.reserve(shape_names.size());
  for (const std::string& shape : shape_names) {
    shapes.push_back(static_cast<precision::Shape>(choose("shape", shape, precision::kShapeNames)));
  }

  std::vector<precision::Deviation> all;
  std::vector<double> truths;
  {
    const nb::gil_scoped_release released;
    const precision::Judge judge(inputs);
    truths = judge.true_magnitudes();
    for (const auto& scheme : schemes) {
      for (const precision::Bytes& result : precision::reduce(*scheme, inputs, shapes)) {
        const auto deviations = judge.deviations(result.data());
        all.insert(all.end(), deviations.begin(), deviations.end());
      }
    }
  }
  return nb::make_tuple(nb::bytes(all.data(), all.size() * sizeof(precision::Deviation)),
                        nb::bytes(truths.data(), truths.size() * sizeof(double)));
}

}  // namespace

void bind_precision(nb::module_& module) {
  using precision::Progress;
  nb::module_ study = module.def_submodule("precision");
  nb::class_<Progress>(study, "Progress")
      .def(nb::init<>())
      .def("values", [](const Progress& progress) { return progress.values.load(); })
      .def("stop", [](Progress& progress) { progress.stop = true; });
  study.attr("max_ranks") = kMaxRanks;
  study.def("largest_drawn",
            [](nb::handle workload) { return inputs_of(workload, 0, 0).largest_drawn(); });
  study.def("describe", describe);
  study.def("admit", admit);
  study.def("draw", draw);
  study.def("measure", measure, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
            nb::arg().none(), nb::arg());
}

}  // namespace hear::python

#endif
