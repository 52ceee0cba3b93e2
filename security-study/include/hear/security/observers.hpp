// Observers on the network. Each gets a capture, the public parameters and what it is said to know:
// never a key. Each returns its guesses rank by rank, with NaN where it makes no guess. If a
// capture comes from another scheme than the observer attacks, the observer still reads the lanes
// in the format of the scheme that it attacks.
#pragma once

#include <span>
#include <vector>

#include "hear/hfp/sum_coding.hpp"
#include "hear/security/wiretap.hpp"

namespace hear::security {

// Knows the input of one rank, and scales it by the ratios between ciphertexts.
std::vector<double> read_from_known_rank(const Capture& capture, const hfp::SumCoding& coding,
                                         std::size_t rank, std::span<const double> input);

// Knows no input. Takes a ciphertext far below the others on the ring for a zero.
std::vector<double> read_from_zeros(const Capture& capture, const hfp::SumCoding& coding);

// Knows no input, and not the format either. One guess for each element: 1 if all ranks' lanes are
// equal there, which it takes for zero on every rank, and otherwise 0.
std::vector<double> find_equal_columns(const Capture& capture);

// The trailing zero bits of each lane, at most `value_bits`, which stands for zero.
std::vector<double> read_trailing_zeros(const Capture& capture, int value_bits);

// Knows the inputs of all ranks of an HFP product but the last, whose mantissa is `first` or
// `second`, with 1 <= first < second < 2. Guesses 0 for `first` and 1 for `second`. Each suffix of
// ranks multiplies to that mantissa times one rank's noise, and the guess is the likelier one if
// that noise is uniform.
std::vector<double> tell_apart_in_product(const Capture& capture, hfp::Format format,
                                          std::span<const double> other_inputs, double first,
                                          double second);

}  // namespace hear::security
