#include "hear/sealed.hpp"

#include <gtest/gtest.h>

#include "job.hpp"

namespace hear::testing {
namespace {

constexpr std::size_t kSealedSegment = kSealSegmentBytes + kSealTagBytes;

class Sealed : public ::testing::Test {
 protected:
  Bytes seal(const Envelope& envelope, const Bytes& message) {
    Bytes sealed(sealed_size(message.size()));
    sender_.seal(envelope, message, sealed.data());
    return sealed;
  }

  Bytes open(const Envelope& envelope, const Bytes& sealed) {
    Bytes message(opened_size(sealed.size()));
    receiver_.open(envelope, sealed, message.data());
    return message;
  }

  void expect_rejected(const Envelope& envelope, const Bytes& sealed) {
    Bytes out(sealed.size());
    EXPECT_EQ(failure_of([&] { receiver_.open(envelope, sealed, out.data()); }),
              Failure::authentication);
    EXPECT_EQ(out, Bytes(sealed.size()));
  }

  static constexpr Envelope kEnvelope{0, 1, 5, 9};
  Random random_{1};
  Secret secret_ = Secret::random();
  Sealer sender_{secret_, 0, 3};
  Sealer receiver_{secret_, 1, 3};
};

TEST_F(Sealed, OpensAtEverySize) {
  for (const std::size_t size : {0UL, 1UL, kSealSegmentBytes, kSealSegmentBytes + 1,
                                 2 * kSealSegmentBytes, 3 * kSealSegmentBytes + 17}) {
    const Bytes message = random_data(size, random_);
    EXPECT_EQ(open(kEnvelope, seal(kEnvelope, message)), message);
    EXPECT_NE(seal(kEnvelope, message), seal(kEnvelope, message));
  }
}

TEST_F(Sealed, RejectsAnyOtherEnvelopeKeyOrByte) {
  for (const std::size_t size : {20UL, kSealSegmentBytes + 20}) {
    const Bytes sealed = seal(kEnvelope, random_data(size, random_));
    for (const Envelope& other :
         {Envelope{2, 1, 5, 9}, {0, 2, 5, 9}, {0, 1, 6, 9}, {0, 1, 5, 8}, {0, 1, 5, 9, 1}}) {
      expect_rejected(other, sealed);
    }
    for (std::size_t i = 0; i < 44; ++i) {
      for (const std::size_t place : {i, sealed.size() - 1 - i}) {
        Bytes altered = sealed;
        altered[place] ^= std::byte{1};
        expect_rejected(kEnvelope, altered);
      }
    }
    Bytes out(size);
    EXPECT_EQ(
        failure_of([&] { Sealer(Secret::random(), 1, 3).open(kEnvelope, sealed, out.data()); }),
        Failure::authentication);
  }
}

TEST_F(Sealed, StreamsRejectReorderingTruncationAndSplicing) {
  const Bytes message = random_data(3 * kSealSegmentBytes, random_);
  const Bytes sealed = seal(kEnvelope, message);
  Bytes reordered = sealed;
  std::byte* first = &reordered[kSealHeaderBytes];
  std::swap_ranges(first, first + kSealedSegment, first + kSealedSegment);
  expect_rejected(kEnvelope, reordered);
  for (const std::size_t kept :
       {0UL, 1UL, kSealedSegment, kSealedSegment + 3, 2 * kSealedSegment}) {
    expect_rejected(kEnvelope, Bytes(sealed.data(), sealed.data() + kSealHeaderBytes + kept));
  }
  Bytes spliced = seal(kEnvelope, message);
  std::copy_n(&sealed[kSealHeaderBytes], kSealedSegment, &spliced[kSealHeaderBytes]);
  expect_rejected(kEnvelope, spliced);
}

TEST_F(Sealed, AStreamThatFailedStaysClosed) {
  const Bytes sealed = seal(kEnvelope, random_data(2 * kSealSegmentBytes, random_));
  const std::span first(&sealed[kSealHeaderBytes], kSealedSegment);
  Bytes out(kSealSegmentBytes);
  Stream stream = receiver_.begin_opening(kEnvelope, sealed.data());
  EXPECT_EQ(failure_of([&] { stream.seal(out, false, nullptr); }), Failure::argument);
  EXPECT_EQ(failure_of([&] { stream.open(first, true, out.data()); }), Failure::authentication);
  EXPECT_EQ(failure_of([&] { stream.open(first, false, out.data()); }), Failure::argument);
}

TEST_F(Sealed, AChannelRejectsReplayAndReorderingWithinATag) {
  const Bytes message = random_data(10, random_);
  const Bytes first = seal(sender_.next_to(1, 0), message);
  const Bytes other_tag = seal(sender_.next_to(1, 1), message);
  seal(sender_.next_to(1, 1), message);
  const Bytes third = seal(sender_.next_to(1, 1), message);
  EXPECT_EQ(open(receiver_.next_from(0, 1), other_tag), message);
  EXPECT_EQ(open(receiver_.next_from(0, 0), first), message);
  expect_rejected(receiver_.next_from(0, 0), first);
  expect_rejected(receiver_.next_from(0, 1), third);
}

}  // namespace
}  // namespace hear::testing
