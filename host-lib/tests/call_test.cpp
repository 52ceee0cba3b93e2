#include "hear/call.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "job.hpp"

namespace hear::testing {
namespace {

class Misuse : public ::testing::Test {
 protected:
  // Expects the failure, and that `wire_` is as it was.
  void expect_refused(Failure failure, auto action) {
    const Bytes before = wire_;
    EXPECT_EQ(failure_of(action), failure);
    EXPECT_EQ(wire_, before);
  }
  void encrypt(const Slice& slice) { call_.encrypt(slice, values_.data(), nullptr, wire_.data()); }

  std::shared_ptr<const Scheme> scheme_ = make_scheme({.scheme = "hfp",
                                                       .dtype = Dtype::float32,
                                                       .ranks = 2,
                                                       .count = 100,
                                                       .gamma = 2,
                                                       .range = {0, 10}});
  Communicator communicator_{Secret::random(), 0, 2};
  Call call_{communicator_, *scheme_};
  Bytes values_ = Bytes(400);
  Bytes wire_ = Bytes(1000, std::byte{7});
};

TEST_F(Misuse, ARangeIsEncryptedOnlyOnce) {
  encrypt({0, 16, 16});
  expect_refused(Failure::reuse, [&] { encrypt({0, 16, 16}); });
  expect_refused(Failure::reuse, [&] { encrypt({0, 0, 24}); });
  expect_refused(Failure::reuse, [&] { encrypt({0, 24, 76}); });
  encrypt({0, 0, 16});
  encrypt({0, 32, 68});
}

TEST_F(Misuse, RangesStayInsideTheCallAndOnGranules) {
  for (const Slice slice : {Slice{0, 96, 8}, {0, 8, SIZE_MAX}, {0, 4, 8}, {0, 8, 4}, {1, 0, 8}}) {
    expect_refused(Failure::argument, [&] { encrypt(slice); });
  }
  expect_refused(Failure::argument,
                 [&] { call_.decrypt({0, 0, 8}, {1, 2}, values_.data(), nullptr, wire_.data()); });
}

TEST_F(Misuse, BuffersMustNotOverlap) {
  for (const int shift : {0, 4}) {
    expect_refused(Failure::argument,
                   [&] { call_.encrypt({0, 0, 16}, wire_.data() + shift, nullptr, wire_.data()); });
  }
}

TEST_F(Misuse, ARefusedValueCostsNothing) {
  hfp::store(values_.data(), 99, 11.0F);
  expect_refused(Failure::value, [&] { encrypt({0, 0, 100}); });
  hfp::store(values_.data(), 99, 10.0F);
  encrypt({0, 0, 100});
}

TEST_F(Misuse, ThePlanMustFitTheCommunicator) {
  Communicator other(Secret::random(), 0, 3);
  EXPECT_EQ(failure_of([&] { Call(other, *scheme_); }), Failure::argument);
}

TEST(Call, ThreadsGiveTheSameBytesAsOneRange) {
  const auto scheme = make_scheme({.scheme = "masked", .ranks = 3, .count = 40000});
  Random random(1);
  const Bytes values = random_data(160000, random);
  const auto encrypt_on = [&](std::size_t threads) {
    Communicator communicator(Secret::from_seed(1), 1, 3);
    Call call(communicator, *scheme);
    Bytes wire = values;
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (std::size_t first = 0; first < threads; ++first) {
      workers.emplace_back([&, first] {
        for (std::size_t offset = first * 25; offset < 40000; offset += threads * 25) {
          call.encrypt({0, offset, 25}, &wire[4 * offset], nullptr, &wire[4 * offset]);
        }
      });
    }
    workers.clear();
    return wire;
  };
  EXPECT_EQ(encrypt_on(4), encrypt_on(1));
}

TEST(RangeSet, AgreesWithABitmap) {
  Random random(2);
  for (int trial = 0; trial < 300; ++trial) {
    RangeSet set;
    std::uint64_t bitmap = 0;
    for (int step = 0; step < 60; ++step) {
      const std::uint64_t begin = random() % 30;
      const std::uint64_t end = begin + random() % 4;
      const std::uint64_t mask = (1ULL << end) - (1ULL << begin);
      ASSERT_EQ(set.contains(begin, end), (bitmap & mask) == mask);
      ASSERT_EQ(set.insert(begin, end), (bitmap & mask) == 0);
      if ((bitmap & mask) == 0) bitmap |= mask;
    }
  }
}

}  // namespace
}  // namespace hear::testing
