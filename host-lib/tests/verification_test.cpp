#include <gtest/gtest.h>

#include "floats.hpp"
#include "hear/cpu_path.hpp"
#include "schemes/linear_tag.hpp"

namespace hear::testing {
namespace {

class Verification : public ::testing::TestWithParam<Request> {
 protected:
  // A little over two blocks.
  static Request request() {
    Request request = GetParam();
    request.ranks = 3;
    request.count = 131072 / info(request.dtype).bytes + 5;
    request.verify = true;
    return request;
  }

  std::vector<Bytes> inputs() {
    if (info(request().dtype).is_float()) return spread_inputs(request(), random_);
    const std::size_t size = request().count * info(request().dtype).bytes;
    return {random_data(size, random_), random_data(size, random_), random_data(size, random_)};
  }

  // Expects that decryption fails, writes no result, and retires the key.
  void expect_caught(const Bytes& wire) {
    const std::size_t count = request().count;
    const Bytes carry(count * 4);
    const Bytes untouched(count * info(request().dtype).bytes, std::byte{7});
    Bytes result = untouched;
    const auto decrypt = [&](const Bytes& from) {
      job_.call(1).decrypt({job_.scheme().plan().rounds.size() - 1, 0, count}, {0, 2}, from.data(),
                           carry.data(), result.data());
    };
    EXPECT_EQ(failure_of([&] { decrypt(wire); }), Failure::authentication);
    EXPECT_EQ(failure_of([&] { decrypt(total_); }), Failure::authentication);
    EXPECT_EQ(result, untouched);
    EXPECT_EQ(failure_of([&] { job_.encrypt(inputs_); }), Failure::authentication);
  }

  const Plane& data() const { return job_.last_round().planes[0]; }

  Random random_{1};
  Job job_{request()};
  std::vector<Bytes> inputs_ = inputs();
  std::vector<Bytes> wires_ = job_.encrypt(inputs_);
  Bytes total_ = job_.combine(wires_);
};

TEST_P(Verification, PassesHonestResultsForUnderTwoPercent) {
  Request unverified = request();
  unverified.verify = false;
  Job other(unverified);
  EXPECT_EQ(job_.decrypt(total_), other.allreduce(inputs_));
  EXPECT_NO_THROW(job_.decrypt(job_.combine({wires_[0], wires_[1]}), {{0, 1}}));
  const std::size_t block = 65536 / info(request().dtype).bytes;
  EXPECT_LE(job_.last_round().bytes(block - 1), other.last_round().bytes(block - 1) + 512);
  EXPECT_LT(100 * job_.last_round().bytes(block + 1), 102 * other.last_round().bytes(block + 1));
}

TEST_P(Verification, CatchesAFlippedTopBit) {
  Bytes wire = total_;
  wire[data().bytes(request().count) - 1] ^= std::byte{0x80};
  expect_caught(wire);
}

TEST_P(Verification, CatchesADroppedRank) {
  expect_caught(job_.combine({wires_[0], wires_[2]}));
}

TEST_P(Verification, CatchesADoubledRank) {
  expect_caught(job_.combine({total_, wires_[1]}));
}

TEST_P(Verification, CatchesSwappedBlocks) {
  Bytes wire = total_;
  std::byte* first = wire.data();
  for (const Plane& plane : job_.last_round().planes) {
    std::byte* second = first + plane.bytes(job_.last_round().granule);
    std::swap_ranges(first, second, second);
    first += plane.bytes(request().count);
  }
  expect_caught(wire);
}

TEST_P(Verification, CatchesAReplayedResult) {
  expect_caught(std::exchange(total_, job_.combine(job_.encrypt(inputs_))));
}

INSTANTIATE_TEST_SUITE_P(Schemes, Verification,
                         ::testing::Values(Request{"masked", Dtype::int8, Op::sum},
                                           Request{"masked", Dtype::uint64, Op::sum},
                                           Request{"masked", Dtype::int16, Op::bxor},
                                           Request{"masked", Dtype::int32, Op::lor},
                                           Request{"fixed", Dtype::float32, Op::sum},
                                           Request{"exact", Dtype::float32, Op::sum},
                                           Request{"aligned", Dtype::complex64, Op::sum}),
                         [](const auto& test) {
                           return test.param.scheme + "_" + name(test.param.dtype);
                         });

// Lengths on both sides of the faster method's steps, in a block that does not start the pad.
TEST(VerificationTags, FollowTheirDefinition) {
  Random random(1);
  const auto key = make_pad_key(Secret::from_seed(1));
  const Pads pads(*key, 5, 0, 1);
  const TagKernels& kernels = float_unit() == hfp::Unit::vector ? kVectorTags : kTagKernels<16>;
  const auto check = [&](bool xored, std::size_t log_bytes, std::size_t count) {
    const std::size_t size = std::size_t{1} << log_bytes;
    const std::size_t offset = size * (random() % 100);
    Misaligned lanes(random_data(count * size, random).data(), count * size, random);
    Bytes pad((count + kTagLanes) * size);
    pads.fill(0x80, 0, offset, pad.size(), pad.data());
    Bytes tags = random_data(kTagLanes * size, random);
    Bytes expected = tags;
    for (std::size_t k = 0; k < kTagLanes; ++k) {
      hfp::Bits tag = hfp::load_bytes(expected.data(), k, size);
      for (std::size_t j = 0; j < count; ++j) {
        if (pad[(j + k + 1) * size - 1] < std::byte{0x80}) continue;
        const hfp::Bits lane = hfp::load_bytes(lanes.data(), j, size);
        tag = xored ? tag ^ lane : tag + lane;
      }
      hfp::store_bytes(expected.data(), k, size, tag);
    }
    kernels[xored][log_bytes]({pads, 0x80, offset}, lanes.data(), count, tags.data());
    EXPECT_EQ(tags, expected) << count << " lanes of " << size << " bytes";
  };
  for (const std::size_t count :
       {1, 511, 512, 1023, 1024, 1279, 1280, 2047, 2048, 3071, 3333, 8200}) {
    check(false, 2, count);
  }
  for (std::size_t kind = 0; kind < 8; ++kind) check(kind >= 4, kind % 4, 4200 >> kind % 4);
}

// With one tag lane in place of 64, half of these alterations would go undetected.
TEST(VerificationOdds, NoFlippedTopBitGetsThrough) {
  for (int seed = 0; seed < 300; ++seed) {
    Job job({.scheme = "masked", .count = 1100, .verify = true}, seed);
    Bytes wire = job.encrypt({Bytes(4400)})[0];
    wire[4 * (seed * 7 % 1100) + 3] ^= std::byte{0x80};
    ASSERT_EQ(failure_of([&] { job.decrypt(wire); }), Failure::authentication);
  }
}

TEST(VerificationRequest, IsRefusedWhereLanesAreNotAdded) {
  for (Request request :
       {Request{"hfp", Dtype::float32, Op::sum}, Request{"hfp-log", Dtype::float32},
        Request{"masked", Dtype::int32, Op::prod}, Request{"plain"}}) {
    request.verify = true;
    EXPECT_EQ(failure_of([&] { make_scheme(request); }), Failure::argument);
  }
}

}  // namespace
}  // namespace hear::testing
