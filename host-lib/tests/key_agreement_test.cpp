#include "hear/key_agreement.hpp"

#include <gtest/gtest.h>

#include "job.hpp"

namespace hear::testing {
namespace {

bool same(const Secret& left, const Secret& right) {
  return std::ranges::equal(left.bytes(), right.bytes());
}

TEST(KeyAgreement, NeedsBothKeysAndTheSamePreSharedOne) {
  const KeyAgreement first;
  const KeyAgreement second;
  const KeyAgreement third;
  const Bytes pre_shared(32, std::byte{1});
  const Secret agreed = first.agree(second.public_key(), pre_shared);
  EXPECT_TRUE(same(agreed, second.agree(first.public_key(), pre_shared)));
  EXPECT_FALSE(same(agreed, second.agree(first.public_key(), {})));
  EXPECT_FALSE(same(agreed, third.agree(first.public_key(), pre_shared)));
}

TEST(KeyAgreement, RefusesAKeyOfLowOrder) {
  EXPECT_EQ(failure_of([] { KeyAgreement().agree({}, {}); }), Failure::authentication);
}

}  // namespace
}  // namespace hear::testing
