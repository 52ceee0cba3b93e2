// The timing loops behind `hear bench`.
#include "hear/bench.hpp"

#include <array>

#include "bindings.hpp"

namespace hear::python {
namespace {

nb::dict kernels() {
  constexpr std::array kSweepNames{"none", "smaller", "all"};
  nb::dict rows;
  for (const bench::Kernel& kernel : bench::kernels()) {
    rows[kernel.name.c_str()] = nb::make_tuple(kSweepNames[static_cast<std::size_t>(kernel.sweep)],
                                               kernel.scheme, kernel.variant);
  }
  return rows;
}

nb::tuple measure(const std::string& kernel, std::size_t plain_bytes, double duration_s) {
  bench::Slices slices;
  {
    const nb::gil_scoped_release released;
    slices = bench::measure(kernel, plain_bytes, duration_s);
  }
  return nb::make_tuple(slices.kernel_s, slices.aes_ctr_s);
}

}  // namespace

void bind_bench(nb::module_& module) {
  module.attr("bench_size_step") = bench::kSizeStepBytes;
  module.attr("bench_max_size") = bench::kMaxSizeBytes;
  module.def("bench_kernels", kernels);
  module.def("bench_measure", measure);
  module.def("openssl_version", bench::openssl_version);
}

}  // namespace hear::python
