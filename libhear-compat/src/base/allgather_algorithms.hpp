// The all-gather algorithms, as HEAR_ALLGATHER names them.
#pragma once

#include <array>
#include <string_view>

namespace hear::shim::gather {

enum class Algorithm { naive, o_ring, o_rd, o_rd2, c_ring, c_rd, hs1, hs2 };
inline constexpr std::array<std::string_view, 8> kAlgorithmNames{
    "naive", "o-ring", "o-rd", "o-rd2", "c-ring", "c-rd", "hs1", "hs2"};

}  // namespace hear::shim::gather
