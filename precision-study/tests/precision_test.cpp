#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <stdexcept>

#include "hear/precision/judge.hpp"
#include "hear/precision/reduction.hpp"

namespace hear::precision {
namespace {

template <typename T>
const std::byte* raw(const T* values) {
  return reinterpret_cast<const std::byte*>(values);
}

TEST(Judge, SumsExactlyAcrossTheWholeRange) {
  const std::array terms{0x1p1023, 0x1p-1074, -0x1p1023};
  const Judge judge({.dtype = Dtype::float64, .ranks = 3, .trials = 1, .given = raw(terms.data())});
  const double right = 0x1p-1074;
  const double triple = 3 * right;
  EXPECT_EQ(judge.deviations(raw(&right))[0].of_result, 0);
  EXPECT_EQ(judge.deviations(raw(&triple))[0].of_result, 2);
}

TEST(Reduce, AChainLosesWhatATreeKeeps) {
  const std::array terms{1.0F, 0.0F, 0x1p-24F, 0x1p-24F};
  const auto scheme =
      make_scheme({.scheme = "plain", .dtype = Dtype::float32, .ranks = 4, .count = 1});
  const auto results = reduce(*scheme, {.ranks = 4, .trials = 1, .given = raw(terms.data())},
                              std::array{Shape::chain, Shape::tree});
  std::array<float, 2> sums{};
  for (std::size_t i = 0; i < sums.size(); ++i) std::memcpy(&sums[i], results[i].data(), 4);
  EXPECT_EQ(sums, (std::array{1.0F, 1.0F + 0x1p-23F}));
}

TEST(Inputs, APassEndsAtTheRankAfterAStop) {
  Progress progress;
  const Inputs inputs{.ranks = 100, .trials = 8, .progress = &progress};
  const auto stop_at_2 = [&](std::uint32_t rank, const std::byte*) { progress.stop = rank == 2; };
  EXPECT_THROW(inputs.for_each_rank(stop_at_2), std::runtime_error);
  EXPECT_EQ(progress.values, 24);
}

}  // namespace
}  // namespace hear::precision
