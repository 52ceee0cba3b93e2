// Calling the host library on flat byte arrays.
#pragma once

#include <nanobind/ndarray.h>

#include "bindings.hpp"
#include "hear/api/buffers.hpp"

namespace hear::python {

using Source = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Target = nb::ndarray<std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

inline api::In in(const Source& array) {
  return std::as_bytes(std::span(array.data(), array.size()));
}

inline api::Out out(const Target& array) {
  return std::as_writable_bytes(std::span(array.data(), array.size()));
}

inline nb::bytes to_bytes(api::In bytes) {
  return nb::bytes(bytes.data(), bytes.size());
}

inline const char* exception_name(Failure failure) {
  switch (failure) {
    case Failure::argument:
    case Failure::value: return "InputError";
    case Failure::reuse: return "PadReuseError";
    case Failure::authentication: return "AuthenticationError";
    default: return "RunError";
  }
}

// Raises the library's errors as those of hearsim.errors.
auto checked(auto action) {
  try {
    return action();
  } catch (const Error& error) {
    const nb::object type =
        nb::module_::import_("hearsim.errors").attr(exception_name(error.failure()));
    PyErr_SetString(type.ptr(), error.what());
    throw nb::python_error();
  }
}

auto without_gil(auto action) {
  return checked([&] {
    const nb::gil_scoped_release released;
    return action();
  });
}

}  // namespace hear::python
