// hear-gcm-bench SECONDS BYTES MODULE...: the loops behind `hear bench-gcm`.
//
// Prints a line for each module that offers a key length: its index, the bits, and the median
// seconds to seal and to open. The modules take turns, and each must match the first one's output.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "library.hpp"

namespace hear::bench {
namespace {

using Bytes = std::vector<std::uint8_t>;
using Clock = std::chrono::steady_clock;

constexpr std::size_t kSlices = 9;

struct Implementation {
  std::size_t index;
  std::unique_ptr<Aead> aead;
  std::array<double, kSlices> seal_s{};
  std::array<double, kSlices> open_s{};
};

Bytes random_bytes(std::size_t count) {
  Bytes bytes(count);
  std::mt19937 generator(std::random_device{}());
  std::ranges::generate(bytes, [&] { return static_cast<std::uint8_t>(generator()); });
  return bytes;
}

// The seconds of one call. The clock is read ever more rarely, so that it does not slow small
// sizes.
template <typename Call>
double time_slice(double slice_s, Call call) {
  const auto start = Clock::now();
  for (std::size_t calls = 0, run = 1;; run += run / 2 + 1) {
    for (std::size_t i = 0; i < run; ++i, ++calls) {
      if (!call()) throw std::runtime_error("a library failed while it was timed");
    }
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    if (seconds >= slice_s) return seconds / static_cast<double>(calls);
  }
}

double median(std::array<double, kSlices> values) {
  std::ranges::sort(values);
  return values[kSlices / 2];
}

std::vector<Implementation> load(std::span<char*> modules, Text key) {
  std::vector<Implementation> implementations;
  for (std::size_t index = 0; index < modules.size(); ++index) {
    void* module = dlopen(modules[index], RTLD_NOW | RTLD_LOCAL);
    void* make = module != nullptr ? dlsym(module, "hear_make_aead") : nullptr;
    if (make == nullptr) throw std::runtime_error(dlerror());
    std::unique_ptr<Aead> aead(reinterpret_cast<decltype(&hear_make_aead)>(make)(key));
    if (aead) implementations.push_back({index, std::move(aead)});
  }
  if (implementations.empty() || implementations[0].index != 0) {
    throw std::runtime_error(modules[0] + std::string(" offers no AES-GCM"));
  }
  return implementations;
}

bool agrees(Aead& aead, const Bytes& nonce, const Bytes& plain, const Bytes& expected) {
  Bytes sealed(expected.size());
  Bytes opened(plain.size());
  if (!aead.seal(nonce.data(), plain, sealed.data()) || sealed != expected) return false;
  if (!aead.open(nonce.data(), sealed, opened.data()) || opened != plain) return false;
  sealed[0] ^= 1;
  return !aead.open(nonce.data(), sealed, opened.data());
}

void compare(std::span<char*> modules, std::size_t key_bits, std::size_t bytes, double seconds) {
  std::vector<Implementation> implementations = load(modules, random_bytes(key_bits / 8));
  const Bytes plain = random_bytes(bytes);
  Bytes nonce(kNonceBytes);
  Bytes sealed(bytes + kTagBytes);
  Bytes opened(bytes);
  implementations[0].aead->seal(nonce.data(), plain, sealed.data());
  for (const Implementation& implementation : implementations) {
    if (!agrees(*implementation.aead, nonce, plain, sealed)) {
      throw std::runtime_error(modules[implementation.index] + std::string(" disagrees with ") +
                               modules[0]);
    }
  }
  std::uint64_t counter = 0;
  for (std::size_t slice = 0; slice < kSlices; ++slice) {
    for (Implementation& implementation : implementations) {
      implementation.seal_s[slice] = time_slice(seconds / kSlices, [&] {
        std::memcpy(nonce.data(), &++counter, sizeof(counter));
        return implementation.aead->seal(nonce.data(), plain, sealed.data());
      });
      implementation.open_s[slice] = time_slice(seconds / kSlices, [&] {
        return implementation.aead->open(nonce.data(), sealed, opened.data());
      });
    }
  }
  for (const Implementation& implementation : implementations) {
    std::printf("%zu %zu %.6g %.6g\n", implementation.index, key_bits,
                median(implementation.seal_s), median(implementation.open_s));
  }
}

}  // namespace
}  // namespace hear::bench

int main(int argc, char** argv) {
  try {
    const int bytes = argc < 4 ? 0 : std::stoi(argv[2]);
    if (bytes < 1) throw std::runtime_error("it takes SECONDS BYTES MODULE...");
    for (const std::size_t key_bits : {128, 256}) {
      hear::bench::compare({argv + 3, argv + argc}, key_bits, bytes, std::stod(argv[1]));
    }
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "hear-gcm-bench: %s\n", failure.what());
    return 1;
  }
}
