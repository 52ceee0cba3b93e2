// How likely each ciphertext fraction is, given the plaintext's.
//
// The noise's sign and exponent are uniform on their rings, and so are the ciphertext's: only the
// ciphertext's fraction carries information about the plaintext. Rounding is monotonic, so the
// noise values that take one plaintext to one ciphertext form intervals, whose ends are two
// divisions.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hear/hfp/format.hpp"
#include "hear/scheme.hpp"

namespace hear::security {

// Log-uniform noise is tabulated from the real generator, for ciphertext fractions up to this wide.
inline constexpr int kMaxLogUniformBits = 12;
// The widest ciphertext fraction that is counted with uniform noise.
inline constexpr int kMaxUniformBits = 60;

class Channel {
 public:
  Channel(hfp::Ieee plain, hfp::Format format, Noise noise);

  std::uint64_t plaintexts() const { return std::uint64_t{1} << plain_bits_; }
  std::uint64_t ciphertexts() const { return std::uint64_t{1} << cipher_bits_; }

  // P(ciphertext fraction | plaintext fraction). Exact for uniform noise.
  double likelihood(std::uint64_t plain, std::uint64_t cipher) const;

  // The largest likelihood over all plaintexts.
  double best_likelihood(std::uint64_t cipher) const;
  // The largest prior times likelihood. `priors` belong to `plains` and must not increase.
  double best_joint(std::uint64_t cipher, std::span<const std::uint64_t> plains,
                    std::span<const double> priors) const;

 private:
  // How many noise values give a rounded product below `cell`. Cells number the representable
  // values from 1 to 4, so cells c, c + ciphertexts() and so on share a fraction.
  std::uint64_t below(std::uint64_t significand, std::uint64_t cell) const;

  int plain_bits_;
  int cipher_bits_;
  int noise_bits_;
  double uniform_step_;
  // For log-uniform noise: entry i is the probability of a noise below 1 + i / 2^noise_bits.
  std::vector<double> cumulative_;
};

}  // namespace hear::security
