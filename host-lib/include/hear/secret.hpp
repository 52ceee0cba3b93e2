#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace hear {

// Overwrites memory in a way that the compiler cannot drop.
void wipe(void* memory, std::size_t bytes);

// Fills `out` from the system's generator.
void random_bytes(std::span<std::byte> out);

// What a derived secret is for: lower-case words, fixed when compiling. It holds no digit, so it
// cannot run into the fields that follow it.
class Label {
 public:
  consteval Label(const char* words) : text_(words) {
    if (text_.find_first_not_of("abcdefghijklmnopqrstuvwxyz ") != std::string_view::npos) {
      throw std::invalid_argument("a label is lower-case words; pass anything else as a field");
    }
  }

  std::string_view text() const { return text_; }

 private:
  std::string_view text_;
};

// One input of a derivation. A number is encoded in decimal. Bytes are encoded as their length, a
// colon and their SHA-256, since OpenSSL limits the length of HKDF's info.
class Field {
 public:
  Field(std::integral auto number) : text_(std::to_string(number)) {}
  Field(std::span<const std::byte> bytes);

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// 256 bits of key material, wiped on release.
class Secret {
 public:
  static constexpr std::size_t kBytes = 32;

  static Secret random();
  // HKDF-SHA-256 of `material`, which must itself be unguessable.
  static Secret from_material(std::span<const std::byte> material);
  // The same, salted with the nonces that the C and Python APIs gather. HMAC pads a short salt with
  // zeros, so two lists would collide if one ended in a nonce of zeros: the caller refuses those.
  // Ranks of different releases must agree on this key, so do not change this derivation. Use
  // `derive` for any new key.
  static Secret from_nonces(std::span<const std::byte> material, std::span<const std::byte> nonces);
  // Anyone who knows the seed knows the key: for simulations and tests alone.
  static Secret from_seed(std::uint64_t seed);

  Secret(const Secret&) = default;
  Secret& operator=(const Secret&) = default;
  ~Secret() { wipe(bytes_.data(), bytes_.size()); }

  // An independent secret for each label and list of fields. HKDF's info is "hearsim 1", the label
  // and the fields, with a space between them.
  Secret derive(Label label, std::initializer_list<Field> fields) const;
  Secret derive(Label label, std::uint64_t index = 0) const {
    return derive(label, {Field(index)});
  }

  std::span<const std::byte, kBytes> bytes() const { return bytes_; }

 private:
  Secret() = default;
  std::array<std::byte, kBytes> bytes_{};
};

}  // namespace hear
