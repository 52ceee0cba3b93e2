#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace hear {

// Overwrites memory in a way that the compiler cannot drop.
void wipe(void* memory, std::size_t bytes);

// Fills `out` from the system's generator.
void random_bytes(std::span<std::byte> out);

// 256 bits of key material, wiped on release.
class Secret {
 public:
  static constexpr std::size_t kBytes = 32;

  static Secret random();
  // HKDF-SHA-256 of `material`, which must itself be unguessable.
  static Secret from_material(std::span<const std::byte> material, std::span<const std::byte> salt);
  // Anyone who knows the seed knows the key: for simulations and tests alone.
  static Secret from_seed(std::uint64_t seed);

  Secret(const Secret&) = default;
  Secret& operator=(const Secret&) = default;
  ~Secret() { wipe(bytes_.data(), bytes_.size()); }

  // An independent secret for each label and index.
  Secret derive(std::string_view label, std::uint64_t index = 0) const;

  std::span<const std::byte, kBytes> bytes() const { return bytes_; }

 private:
  Secret() = default;
  std::array<std::byte, kBytes> bytes_{};
};

}  // namespace hear
