#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace hear::python {

nb::list to_list(const auto& items) {
  nb::list list;
  for (const auto& item : items) list.append(item);
  return list;
}

void bind_backend(nb::module_& module);
void bind_bench(nb::module_& module);
void bind_host(nb::module_& module);
void bind_legs(nb::module_& module);
void bind_precision(nb::module_& module);
void bind_recording(nb::module_& module);
void bind_security(nb::module_& module);
void bind_simulator(nb::module_& module);

}  // namespace hear::python
