// Times the host library's kernels beside OpenSSL's AES-128-CTR. The Python module
// hearsim.benchmarks.benchmark describes the method.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace hear::bench {

// A size is a multiple of the step, up to the maximum.
inline constexpr std::size_t kSizeStepBytes = 16;
inline constexpr std::size_t kMaxSizeBytes = std::size_t{64} * 1024 * 1024;

// Does one kernel's work this many times, on buffers that it owns.
using Loop = std::function<void(std::size_t iterations)>;

// The sizes at which a default run measures a kernel, besides the reference size.
enum class Sweep { none, smaller, all };

struct Kernel {
  std::string name;
  Sweep sweep;
  std::function<Loop(std::size_t plain_bytes)> prepare;
  // The scheme, and the type with whatever else is varied, such as "bfloat16-gamma5". A simulated
  // host's rates have the keys `host.rates.SCHEME.VARIANT`.
  std::string scheme{};
  std::string variant{};
};

// A name that ends in "-round-trip" starts a call, encrypts and decrypts.
const std::vector<Kernel>& kernels();

// Seconds per iteration in each slice. OpenSSL's slice i ran just before the kernel's.
struct Slices {
  std::vector<double> kernel_s;
  std::vector<double> aes_ctr_s;
};

// Takes about `duration_s` after setting up, and at least three pairs of slices.
Slices measure(std::string_view kernel_name, std::size_t plain_bytes, double duration_s);

std::string openssl_version();

}  // namespace hear::bench
