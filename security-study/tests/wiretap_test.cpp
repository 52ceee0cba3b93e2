#include "hear/security/wiretap.hpp"

#include <gtest/gtest.h>

#include <set>

#include "hear/security/observers.hpp"

namespace hear::security {
namespace {

TEST(Wiretap, SeesEveryLaneOfBothRoundsOfScaled) {
  const Request request{
      .scheme = "scaled", .dtype = Dtype::bfloat16, .ranks = 2, .count = 1100, .gamma = 5};
  const std::vector<std::byte> zeros(request.ranks * request.count * 2);
  const auto captures = intercept_rounds(request, zeros, 1);
  const auto scheme = make_scheme(request);
  ASSERT_EQ(captures.size(), 2);
  for (std::size_t round = 0; round < captures.size(); ++round) {
    // Masked lanes of 64 bits all differ.
    const Capture seen = captures[round].value_or(Capture{});
    EXPECT_EQ(std::set(seen.lanes.begin(), seen.lanes.end()).size(),
              request.ranks * scheme->plan().rounds[round].planes[0].lanes(request.count));
  }
}

TEST(Observers, AColumnIsEqualOnlyIfEveryRankAgrees) {
  const Capture capture{
      .ranks = 3, .count = 3, .lane_bits = 8, .lanes = {7, 7, 7, 7, 7, 1, 7, 1, 7}};
  EXPECT_EQ(find_equal_columns(capture), (std::vector<double>{1, 0, 0}));
}

}  // namespace
}  // namespace hear::security
