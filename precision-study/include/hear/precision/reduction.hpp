// Runs a scheme of the host library over all ranks, one rank at a time.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "hear/precision/inputs.hpp"
#include "hear/scheme.hpp"

namespace hear::precision {

// A chain takes the ranks in order. A tree pairs neighbours level by level, and an odd one out
// moves up unchanged.
enum class Shape { chain, tree };
inline constexpr std::array<std::string_view, 2> kShapeNames{"chain", "tree"};

using Bytes = std::vector<std::byte>;

// The decrypted results for each shape, from the same ciphertexts. The scheme must have been made
// for these inputs. Keys come from the seed and the first trial. Takes one pass for each round.
std::vector<Bytes> reduce(const Scheme& scheme, const Inputs& inputs,
                          std::span<const Shape> shapes);

}  // namespace hear::precision
