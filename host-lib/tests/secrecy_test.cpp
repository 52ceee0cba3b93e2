// Ciphertexts of the least random inputs must look random.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <set>

#include "job.hpp"

namespace hear::testing {
namespace {

// Ciphertext planes from several ranks and calls.
class Observer {
 public:
  void see(const Plane& plane, const std::byte* lanes, std::size_t size) {
    const std::size_t lane_bytes = plane.lane_bits / 8;
    for (std::size_t i = 0; i < size; ++i) {
      // A product's lowest bit is always set; another takes its place.
      const bool odd = plane.lane_op == LaneOp::multiply && i % lane_bytes == 0;
      const auto byte = std::to_integer<unsigned>(lanes[i]);
      ++counts_[i % 8][odd && byte % 2 == 1 ? byte - random_() % 2 : byte];
    }
    for (std::size_t i = 0; i + 16 <= size; i += 16) {
      repeated_ |= !blocks_.insert(hfp::load<hfp::Bits>(lanes + i)).second;
    }
  }

  // A chi-square test of each byte position: 255 degrees of freedom, and six standard deviations.
  bool sees_only_noise() const {
    return !repeated_ && std::ranges::all_of(counts_, [](const auto& counts) {
      double total = 0;
      double squares = 0;
      for (const double count : counts) {
        total += count;
        squares += count * count;
      }
      return total >= 256 * 20 &&
             std::abs(squares * 256 / total - total - 255) < 6 * std::sqrt(510);
    });
  }

 private:
  std::array<std::array<double, 256>, 8> counts_{};
  std::set<hfp::Bits> blocks_;
  bool repeated_ = false;
  Random random_{1};
};

bool hides(Request request, std::byte fill) {
  request.ranks = 3;
  request.count = 100;
  request.count = 16384 / make_scheme(request)->plan().rounds.back().planes[0].bytes(1) + 1;
  Job job(request);
  const std::vector inputs(3, Bytes(request.count * info(request.dtype).bytes, fill));
  Observer observer;
  for (int call = 0; call < 3; ++call) {
    for (const Bytes& wire : job.encrypt(inputs)) {
      const std::byte* next = wire.data();
      for (const Plane& plane : job.last_round().planes) {
        observer.see(plane, next, plane.bytes(request.count));
        next += plane.bytes(request.count);
      }
    }
  }
  return observer.sees_only_noise();
}

TEST(Secrecy, ZerosAndEqualValuesEncryptToNoise) {
  const std::vector<Request> requests{
      {"masked", Dtype::int8, Op::sum},        {"masked", Dtype::int64, Op::bxor},
      {"masked", Dtype::uint8, Op::prod},      {"masked", Dtype::int32, Op::prod},
      {"masked", Dtype::int32, Op::land},      {"masked", Dtype::boolean, Op::lxor},
      {"masked", Dtype::int16, Op::lor},       {.scheme = "masked", .verify = true},
      {"fixed", Dtype::float32, Op::sum},      {"fixed", Dtype::float16, Op::prod},
      {"exact", Dtype::float64, Op::sum},      {"aligned", Dtype::float32, Op::sum},
      {"aligned", Dtype::complex128, Op::sum}, {"scaled", Dtype::float32, Op::sum},
      {"scaled", Dtype::complex128, Op::sum}};
  for (const Request& request : requests) {
    for (const std::byte fill : {std::byte{0}, std::byte{0x3c}}) {
      EXPECT_TRUE(hides(request, fill)) << request.scheme << " " << name(request.op);
    }
  }
}

// One observer sees both rounds, so a pad that served in each would show as a repeated block.
TEST(Secrecy, BothRoundsOfScaledAreNoise) {
  for (const Dtype dtype : {Dtype::float16, Dtype::bfloat16, Dtype::float32, Dtype::float64}) {
    for (const int gamma : {0, 5, 16}) {
      // 0xff makes every value a NaN.
      for (const std::byte fill : {std::byte{0}, std::byte{0x3c}, std::byte{0xff}}) {
        constexpr std::size_t kCount = 4096;
        Job job({.scheme = "scaled",
                 .dtype = dtype,
                 .ranks = 3,
                 .count = kCount,
                 .gamma = gamma,
                 .scale_block = 16,
                 .verify = true});
        const Bytes values(kCount * info(dtype).bytes, fill);
        const auto key = make_pad_key(Secret::from_seed(1));
        const Round& scales = job.scheme().plan().rounds[0];
        Observer observer;
        for (std::uint32_t call = 0; call < 2; ++call) {
          const std::vector<Bytes> data = job.encrypt({values, values, values});
          for (std::uint32_t rank = 0; rank < 3; ++rank) {
            Bytes wire(scales.bytes(kCount));
            job.scheme().encrypt(Pads(*key, call, rank, 3), {0, 0, kCount}, values.data(), nullptr,
                                 wire.data());
            observer.see(scales.planes[0], wire.data(), wire.size());
            observer.see(job.last_round().planes[0], data[rank].data(), data[rank].size());
          }
        }
        EXPECT_TRUE(observer.sees_only_noise()) << name(dtype) << " at gamma " << gamma;
      }
    }
  }
}

TEST(Secrecy, SealedMessagesAreNoise) {
  Observer observer;
  for (std::uint32_t rank = 0; rank < 2; ++rank) {
    Sealer sealer(Secret::from_seed(1), rank, 2);
    for (const std::size_t size : {4000UL, 4000UL, 3 * kSealSegmentBytes, 3 * kSealSegmentBytes}) {
      Bytes sealed(sealed_size(size));
      sealer.seal({rank, 0, 0, 0}, Bytes(size), sealed.data());
      observer.see({LaneOp::add, 8}, &sealed[kSealHeaderBytes], sealed.size() - kSealHeaderBytes);
    }
  }
  EXPECT_TRUE(observer.sees_only_noise());
}

// Equation 2 of the HEAR paper: the value times an odd mask.
TEST(Secrecy, ThePapersIntegerProductFailsTheSameTest) {
  const auto key = make_pad_key(Secret::from_seed(1));
  const auto hides_value = [&](std::uint32_t value) {
    Bytes wire(200000);
    Pads(*key, 0, 0, 1).fill(0, 0, 0, wire.size(), wire.data());
    for (std::size_t i = 0; i < wire.size() / 4; ++i) {
      hfp::store(wire.data(), i, value * (hfp::load<std::uint32_t>(wire.data(), i) | 1));
    }
    Observer observer;
    observer.see({LaneOp::multiply, 32}, wire.data(), wire.size());
    return observer.sees_only_noise();
  };
  EXPECT_TRUE(hides_value(0x3c3c3c3d));
  EXPECT_FALSE(hides_value(0x3c3c3c3c));
  EXPECT_FALSE(hides_value(0));
}

TEST(Secrecy, TheHfpSumRepeatsAcrossRanks) {
  EXPECT_FALSE(hides({"hfp", Dtype::float32, Op::sum}, std::byte{0x3c}));
}

}  // namespace
}  // namespace hear::testing
