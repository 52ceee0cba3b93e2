// The vector kernels of `aligned`, `exact`, `fixed` and native arithmetic, against the scalar code
// that the other tests compare with MPFR. Ranges shorter than a vector take the scalar code.
#include <gtest/gtest.h>

#include <cfenv>

#include "floats.hpp"
#include "schemes/aligned_exponents.hpp"

namespace hear::testing {
namespace {

// Rank counts on both sides of every point at which a lane or a digit changes its width.
constexpr std::uint32_t kRankCounts[] = {1, 2, 16, 17, 128, 129, 1024, 1025, 1 << 20, kMaxRanks};

std::uint64_t any_value(hfp::Ieee type, EdgeCases& cases, std::uint64_t special_one_in = 20) {
  if (cases.below(special_one_in) != 0) return cases.finite(type);
  return type.infinity() | cases.below(2) * type.sign_bit() | cases.below(3);
}

// A signed integer below 2^bits in magnitude. Its runs of equal bits make ties and long carries.
std::int64_t runs_of_bits(int bits, Random& random) {
  std::uint64_t word = 0;
  for (std::uint64_t runs = random() % 5; runs > 0; --runs) {
    word ^= ~std::uint64_t{} >> random() % 64;
  }
  if (random() % 4 == 0) word = random() >> random() % 64;
  const auto magnitude = static_cast<std::int64_t>(word & hfp::low_bits(bits));
  return random() % 2 == 0 ? magnitude : -magnitude;
}

// Rank 0's side of a scheme's last round, as one range and as single elements.
class LastRound {
 public:
  LastRound(const Request& request, Random& random)
      : scheme_(make_scheme(request)),
        pads_(*key_, 0, 0, request.ranks),
        random_(random),
        round_(scheme_->plan().rounds.size() - 1),
        count_(request.count),
        value_bytes_(info(request.dtype).bytes),
        carry_(count_ * sizeof(Agreement)) {}

  const Scheme& scheme() const { return *scheme_; }
  const Plane& plane() const { return round().planes[0]; }
  std::byte* carry() { return carry_.data(); }

  void agree_on(const Bytes& values) {
    Bytes lanes(scheme_->plan().rounds[0].bytes(count_));
    scheme_->encrypt(pads_, {0, 0, count_}, values.data(), nullptr, lanes.data());
    scheme_->decrypt(pads_, {0, 0, count_}, {0, 0}, lanes.data(), nullptr, carry());
  }

  void compare_on_values(const Bytes& values) {
    Misaligned in(values.data(), values.size(), random_);
    Misaligned wire(round().bytes(count_), random_);
    while_rounding_upward([&] {
      scheme_->admit({round_, 0, count_}, in.data(), carry());
      scheme_->encrypt(pads_, {round_, 0, count_}, in.data(), carry(), wire.data());
    });
    for (std::size_t i = 0; i < count_; ++i) {
      Bytes one(round().bytes(1));
      scheme_->encrypt(pads_, {round_, i, 1}, &values[i * value_bytes_], carry_of(i), one.data());
      ASSERT_EQ(element(wire.data(), i), one) << "encrypting element " << i;
    }
    compare_on_wire(wire.data());
  }

  // lane_at(index) gives each lane of a round that has one plane.
  void compare_on_sums(auto lane_at) {
    Bytes wire(round().bytes(count_));
    for (std::size_t i = 0; i < plane().lanes(count_); ++i) {
      hfp::store_bytes(wire.data(), i, plane().lane_bits / 8, lane_at(i));
    }
    pads_.mask(plane(), 0, 0, wire.data(), wire.size(), wire.data());
    compare_on_wire(wire.data());
  }

 private:
  static void while_rounding_upward(auto action) {
    std::fesetround(FE_UPWARD);
    action();
    std::fesetround(FE_TONEAREST);
  }

  const Round& round() const { return scheme_->plan().rounds[round_]; }
  const std::byte* carry_of(std::size_t index) { return carry() + index * sizeof(Agreement); }

  Bytes element(const std::byte* wire, std::size_t index) const {
    Bytes one;
    for (const Plane& each : round().planes) {
      one.insert(one.end(), wire + each.bytes(index), wire + each.bytes(index + 1));
      wire += each.bytes(count_);
    }
    return one;
  }

  void compare_on_wire(const std::byte* wire) {
    Misaligned result(count_ * value_bytes_, random_);
    while_rounding_upward([&] {
      scheme_->decrypt(pads_, {round_, 0, count_}, {0, 0}, wire, carry(), result.data());
    });
    for (std::size_t i = 0; i < count_; ++i) {
      Bytes one(value_bytes_);
      scheme_->decrypt(pads_, {round_, i, 1}, {0, 0}, element(wire, i).data(), carry_of(i),
                       one.data());
      const std::byte* whole = result.data() + i * value_bytes_;
      ASSERT_EQ(Bytes(whole, whole + value_bytes_), one) << "decrypting element " << i;
    }
  }

  std::shared_ptr<const PadKey> key_ = make_pad_key(Secret::from_seed(1));
  std::shared_ptr<const Scheme> scheme_;
  Pads pads_;
  Random& random_;
  std::size_t round_;
  std::size_t count_;
  std::size_t value_bytes_;
  Bytes carry_;
};

class LaneKernels : public ::testing::TestWithParam<Dtype> {
 protected:
  Request request_for(const char* scheme, std::uint32_t ranks, std::size_t about) {
    return {scheme, GetParam(), Op::sum, ranks, about + random_() % 8};
  }

  Bytes values_of(std::size_t count, auto value_at) {
    return float_inputs({.dtype = GetParam(), .count = count},
                        [&](auto, std::size_t i) { return value_at(i); })[0];
  }

  std::uint64_t top_field() const { return type_.infinity() >> type_.fraction_bits; }

  const hfp::Ieee type_ = info(GetParam()).ieee;
  Random random_{1};
  EdgeCases cases_{1};
};

TEST_P(LaneKernels, AlignedMatchesTheScalarCode) {
  for (const std::uint32_t ranks : kRankCounts) {
    SCOPED_TRACE(std::to_string(ranks) + " ranks");
    const Request request = request_for("aligned", ranks, 1100);
    LastRound last(request, random_);
    const Bytes values = values_of(request.count, [&](auto) { return any_value(type_, cases_); });
    last.agree_on(values);
    // As if another rank had a larger value.
    for (std::size_t i = 0; i < request.count; ++i) {
      const auto agreed = hfp::load<Agreement>(last.carry(), i);
      const std::uint64_t room = top_field() - (agreed & kAgreementField);
      hfp::store<Agreement>(last.carry(), i, agreed + random_() % (i % 8 == 0 ? 2048 : 110) % room);
    }
    last.compare_on_values(values);

    // Real sums are multiples of the smallest subnormal, so these stay clear of underflow.
    const std::uint64_t lowest = type_ == hfp::kFloat16 ? 1 : 110;
    for (std::size_t i = 0; i < request.count; ++i) {
      hfp::store<Agreement>(last.carry(), i, lowest + random_() % (top_field() - lowest));
    }
    const int bits = last.plane().lane_bits - static_cast<int>(last.plane().group_lanes);
    last.compare_on_sums([&](auto) { return runs_of_bits(bits, random_); });
  }
}

TEST_P(LaneKernels, ExactMatchesTheScalarCode) {
  for (const std::uint32_t ranks : kRankCounts) {
    SCOPED_TRACE(std::to_string(ranks) + " ranks");
    const Request request = request_for("exact", ranks, 600);
    LastRound last(request, random_);
    last.compare_on_values(
        values_of(request.count, [&](auto) { return any_value(type_, cases_); }));

    const std::size_t digits = last.plane().group_lanes - 1;
    const int digit_bits = 63 - hfp::ceil_log2(ranks);
    std::size_t used = 0;
    last.compare_on_sums([&](std::size_t i) -> std::int64_t {
      const std::size_t lane = i % (digits + 1);
      if (lane == 0) used = 1 + random_() % digits;
      if (lane == digits && random_() % 20 == 0) return runs_of_bits(63, random_);
      if (lane >= used || random_() % 4 == 0) return 0;
      return runs_of_bits(random_() % 2 == 0 ? digit_bits : 63, random_);
    });
  }
}

TEST_P(LaneKernels, FixedMatchesTheScalarCode) {
  for (const int scale_bits : {-1100, -1022, -127, -126, -3, 0, 9, 25, 60, 126, 127, 1022, 1023}) {
    for (const Op op : {Op::sum, Op::prod}) {
      SCOPED_TRACE(name(op) + " at scale_bits " + std::to_string(scale_bits));
      Request request = request_for("fixed", op == Op::sum ? 3 : 1, 520);
      request.op = op;
      request.scale_bits = scale_bits;
      LastRound last(request, random_);
      const std::uint64_t largest =
          hfp::from_double(type_, last.scheme().plan().input_range.max_magnitude);
      Bytes values = values_of(request.count, [&](auto) {
        const std::uint64_t lower =
            runs_of_bits(type_.fraction_bits + 6, random_) & (type_.sign_bit() - 1);
        return (lower <= largest ? largest - lower : 0) | random_() % 2 * type_.sign_bit();
      });
      last.compare_on_values(values);
      if (op == Op::sum) {
        last.compare_on_sums(
            [&](auto) { return runs_of_bits(last.plane().lane_bits - 1, random_); });
      }
      hfp::store_bytes(values.data(), random_() % request.count, type_.bytes(),
                       (largest + 1) | random_() % 2 * type_.sign_bit());
      EXPECT_EQ(
          failure_of([&] { last.scheme().admit({0, 0, request.count}, values.data(), nullptr); }),
          Failure::value);
    }
  }
}

TEST_P(LaneKernels, TheExponentRoundFollowsItsDefinition) {
  for (std::size_t block = 1; block <= kMaxExponentBlock; block *= 2) {
    SCOPED_TRACE("blocks of " + std::to_string(block));
    Request request = request_for("aligned", 2, block < 64 ? 300 : 4090 + random_() % 2 * 700);
    request.exponent_block = block;
    LastRound last(request, random_);
    const std::uint64_t special_one_in = random_() % 3 == 0 ? 1 << 30 : 20;
    // A block's largest exponent is seldom reached twice.
    const Bytes values = values_of(request.count, [&](auto) {
      const std::uint64_t bits = any_value(type_, cases_, special_one_in);
      return type_.is_finite(bits) && random_() % block > 1 ? bits & ~type_.infinity() : bits;
    });
    last.agree_on(values);
    const auto bits_at = [&](std::size_t i) { return hfp::load_ieee(type_, values.data(), i); };
    for (std::size_t first = 0; first < request.count; first += block) {
      const std::size_t end = std::min(first + block, request.count);
      std::uint64_t field = 1;
      for (std::size_t i = first; i < end; ++i) {
        if (!type_.is_finite(bits_at(i))) continue;
        field = std::max(field, type_.magnitude(bits_at(i)) >> type_.fraction_bits);
      }
      for (std::size_t i = first; i < end; ++i) {
        ASSERT_EQ(hfp::load<Agreement>(last.carry(), i), field | infinity_flags(type_, bits_at(i))
                                                                     << kAgreementFlagShift)
            << i;
      }
    }
  }
}

TEST_P(LaneKernels, AlignedNamesTheElementThatGrew) {
  const Request request = request_for("aligned", 2, 100);
  LastRound last(request, random_);
  last.agree_on(values_of(request.count, [&](auto) { return hfp::from_double(type_, 1); }));
  for (std::size_t grown = 0; grown < request.count; ++grown) {
    const Bytes values = values_of(request.count, [&](std::size_t i) {
      return hfp::from_double(type_, i == grown ? -2 : 1.5);
    });
    try {
      last.scheme().admit({1, 0, request.count}, values.data(), last.carry());
      ADD_FAILURE() << grown;
    } catch (const Error& error) {
      EXPECT_TRUE(std::string(error.what()).starts_with("element " + std::to_string(grown) + " "));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Types, LaneKernels, ::testing::ValuesIn(kRealDtypes),
                         [](const auto& test) { return name(test.param); });

class NativeHalves : public LaneKernels {};

TEST_P(NativeHalves, MatchTheScalarCode) {
  constexpr std::size_t kCount = 20003;
  const std::size_t size = type_.bytes();
  const Bytes left = values_of(kCount, [&](auto) { return any_value(type_, cases_); });
  const Bytes right = values_of(kCount, [&](std::size_t i) {
    const std::uint64_t near = hfp::load_ieee(type_, left.data(), i) ^ type_.sign_bit();
    return i % 3 == 0 ? near ^ cases_.below(4) : any_value(type_, cases_);
  });
  for (const Op op : {Op::sum, Op::prod, Op::min, Op::max}) {
    const Plane plane{
        .lane_op = LaneOp::native, .lane_bits = type_.width(), .dtype = GetParam(), .op = op};
    Misaligned whole(left.data(), left.size(), random_);
    plane.combine(whole.data(), right.data(), kCount);
    Bytes singly = left;
    for (std::size_t i = 0; i < kCount; ++i) {
      plane.combine(&singly[i * size], &right[i * size], 1);
      ASSERT_EQ(hfp::load_ieee(type_, whole.data(), i), hfp::load_ieee(type_, singly.data(), i))
          << name(op) << " " << i;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Types, NativeHalves, ::testing::Values(Dtype::float16, Dtype::bfloat16),
                         [](const auto& test) { return name(test.param); });

}  // namespace
}  // namespace hear::testing
