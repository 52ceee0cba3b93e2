// hearsim._native: names, settings and errors. The other files bind one part each.
#include "base/settings.hpp"
#include "bindings.hpp"
#include "hear/cpu_path.hpp"
#include "hear/error.hpp"
#include "hear/scheme_table.hpp"

namespace hear::python {
namespace {

PyObject* input_error = nullptr;

void bind_errors(nb::module_& module) {
  input_error = PyErr_NewException("hearsim._native.InputError", PyExc_ValueError, nullptr);
  module.attr("InputError") = nb::handle(input_error);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      const bool bad_input =
          error.failure() == Failure::argument || error.failure() == Failure::value;
      PyErr_SetString(bad_input ? input_error : PyExc_RuntimeError, error.what());
    }
  });
}

nb::list settings() {
  nb::list all;
  for (const Setting& setting : shim::kAllSettings) {
    nb::dict row;
    row["name"] = setting.name;
    row["default"] = setting.fallback;
    row["help"] = setting.help;
    row["value"] = setting.value();
    all.append(row);
  }
  return all;
}

nb::list scheme_table() {
  nb::list all;
  for (const SchemeTraits& traits : all_schemes()) {
    nb::list parameters;
    for (const Parameter parameter : traits.parameters) {
      parameters.append(kParameterNames[static_cast<std::size_t>(parameter)]);
    }
    nb::dict row;
    row["name"] = traits.name;
    row["covers"] = traits.covers;
    row["parameters"] = nb::tuple(parameters);
    row["leak"] = traits.leak;
    row["encrypts"] = traits.encrypts;
    row["homomorphic"] = traits.homomorphic;
    row["needs_fpu"] = traits.needs_fpu;
    row["serves_prefixes"] = traits.serves_prefixes;
    row["verifies"] = traits.verifies;
    row["allows_local_first"] = traits.allows_local_first;
    row["keeps_infinities"] = traits.keeps_infinities;
    row["block_relative"] = traits.block_relative;
    row["automatic"] = traits.make == nullptr;
    all.append(row);
  }
  return all;
}

bool scheme_fits(std::string_view scheme, std::string_view dtype, std::string_view op) {
  return traits_of(scheme).fits(info(parse_dtype(dtype)), parse_op(op));
}

void bind_names(nb::module_& module) {
  nb::dict dtypes;
  for (const DtypeInfo& type : kDtypes) dtypes[nb::cast(type.name)] = type.bytes;
  module.attr("version") = HEAR_VERSION;
  module.attr("dtypes") = dtypes;
  module.attr("ops") = to_list(kOpNames);
  module.attr("schemes") = to_list(scheme_names());
  module.def("scheme_table", scheme_table);
  module.def("scheme_fits", scheme_fits);
  module.def("cpu_path", [] { return name(cpu_path()); });
  module.def("settings", settings);
}

}  // namespace
}  // namespace hear::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  // Whatever a daemon thread or another extension still holds at exit would be reported as a leak.
  nb::set_leak_warnings(false);
  hear::python::bind_errors(module);
  hear::python::bind_names(module);
  hear::python::bind_host(module);
  hear::python::bind_backend(module);
  hear::python::bind_recording(module);
  hear::python::bind_simulator(module);
  hear::python::bind_legs(module);
  hear::python::bind_bench(module);
  hear::python::bind_security(module);
  hear::python::bind_precision(module);
}
