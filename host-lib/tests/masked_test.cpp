#include <gmpxx.h>
#include <gtest/gtest.h>

#include "job.hpp"
#include "pads/pad_key.hpp"

namespace hear::testing {
namespace {

// In unbounded integers, cut to the type's width at the end.
Bytes expected_result(const Request& request, const std::vector<Bytes>& inputs) {
  const std::size_t size = info(request.dtype).bytes;
  Bytes result(request.count * size);
  for (std::size_t i = 0; i < request.count; ++i) {
    mpz_class total = request.op == Op::prod || request.op == Op::land ? 1 : 0;
    for (const Bytes& input : inputs) {
      mpz_class value;
      mpz_import(value.get_mpz_t(), size, -1, 1, 0, 0, &input[i * size]);
      if (is_logical(request.op)) value = value != 0 ? 1 : 0;
      if (request.op == Op::sum) total += value;
      if (request.op == Op::prod || request.op == Op::land) total *= value;
      if (request.op == Op::bxor || request.op == Op::lxor) total ^= value;
      if (request.op == Op::lor) total |= value;
    }
    total %= mpz_class(1) << (8 * size);
    mpz_export(&result[i * size], nullptr, -1, 1, 0, 0, total.get_mpz_t());
  }
  return result;
}

// Random values, with columns of zeros, of even numbers and of odd ones.
std::vector<Bytes> inputs_for(const Request& request, Random& random) {
  const std::size_t size = info(request.dtype).bytes;
  std::vector inputs(request.ranks, Bytes(request.count * size));
  for (std::size_t i = 0; i < request.count; ++i) {
    const std::uint64_t style = random() % 5;
    for (Bytes& input : inputs) {
      const bool rare = random() % request.ranks == 0;
      const std::uint64_t choices[] = {random(), random() | 1, rare ? 0 : random() | 1,
                                       rare ? random() << random() % 64 : 0,
                                       (random() | 1) << (rare ? random() % (8 * size) : 0)};
      hfp::store_bytes(input.data(), i, size, choices[style]);
    }
  }
  return inputs;
}

constexpr Op kMaskedOps[] = {Op::sum, Op::prod, Op::bxor, Op::lxor, Op::land, Op::lor};

TEST(Masked, IsExactForAnyRunOfRanks) {
  Random random(1);
  for (int trial = 0; trial < 600; ++trial) {
    const Request request{.scheme = "masked",
                          .dtype = static_cast<Dtype>(static_cast<int>(Dtype::int8) + random() % 8),
                          .op = kMaskedOps[random() % std::size(kMaskedOps)],
                          .ranks = static_cast<std::uint32_t>(trial % 40 == 0 ? 255 + random() % 3
                                                                              : 1 + random() % 9),
                          .count = random() % (trial % 40 == 1 ? 9000 : 70)};
    SCOPED_TRACE(name(request.dtype) + " " + name(request.op) + ", trial " + std::to_string(trial));
    const std::vector<Bytes> inputs = inputs_for(request, random);
    Job job(request, trial);
    const std::vector<Bytes> wires = job.encrypt(inputs);
    ASSERT_EQ(job.decrypt(job.combine(wires)), expected_result(request, inputs));

    const auto first = static_cast<std::uint32_t>(random() % request.ranks);
    const auto last = static_cast<std::uint32_t>(first + random() % (request.ranks - first));
    const auto part = [&](const std::vector<Bytes>& all) {
      return std::vector(all.begin() + first, all.begin() + last + 1);
    };
    ASSERT_EQ(job.decrypt(job.combine(part(wires)), {{first, last}}),
              expected_result(request, part(inputs)));
  }
}

// Enough elements for several tiles.
TEST(Masked, MultipliesEveryPairOfTrailingZeroCounts) {
  Random random(2);
  for (const Dtype dtype : {Dtype::int8, Dtype::int16, Dtype::int32, Dtype::int64}) {
    const std::size_t size = info(dtype).bytes;
    const std::size_t counts = 8 * size + 1;  // the last is that of zero
    const Request request{"masked", dtype, Op::prod, 2, 64 / size * counts * counts};
    std::vector inputs(2, Bytes(request.count * size));
    for (std::size_t i = 0; i < request.count; ++i) {
      const std::size_t zeros[] = {i % counts, i / counts % counts};
      for (std::size_t rank = 0; rank < 2; ++rank) {
        const std::uint64_t odd[] = {1, ~std::uint64_t{}, random() | 1};
        hfp::store_bytes(inputs[rank].data(), i, size, hfp::Bits{odd[random() % 3]} << zeros[rank]);
      }
    }
    EXPECT_EQ(Job(request).allreduce(inputs), expected_result(request, inputs)) << name(dtype);
  }
}

// The integer columns of Table 3 in the HEAR paper, whose 4-bit lanes are the low half of a byte.
// Its noise takes the place of AES, as a table of one block per rank stream.
Bytes paper_noise[2];

template <typename Operation, typename Inverse>
void mask_with_paper_noise(const KeySchedule&, const Counter* added, const Counter* subtracted,
                           const std::byte* in, std::size_t, std::byte* out) {
  for (std::size_t i = 0; i < 2; ++i) {
    const auto noise = [i](const Counter* counter) {
      return counter != nullptr ? std::to_integer<int>(paper_noise[(*counter)[0] >> 40][i]) : 0;
    };
    const int masked = Operation{}(std::to_integer<int>(in[i]), noise(added));
    out[i] = static_cast<std::byte>(Inverse{}(masked, noise(subtracted)) & 15);
  }
}

TEST(Masked, GivesTheIntegerExamplesOfThePaper) {
  const auto pair = [](int first, int second) {
    return Bytes{std::byte(first), std::byte(second)};
  };
  const PadKernels kernels{[](const std::byte*, KeySchedule&) {},
                           nullptr,
                           {mask_with_paper_noise<std::plus<>, std::minus<>>},
                           mask_with_paper_noise<std::bit_xor<>, std::bit_xor<>>};
  const PadKey key(kernels, nullptr);
  const auto expect = [&](Op op, std::vector<Bytes> values, const std::vector<Bytes>& encrypted,
                          const Bytes& decrypted) {
    const auto scheme = make_scheme({"masked", Dtype::uint8, op, 2, 2});
    for (std::uint32_t rank = 0; rank < 2; ++rank) {
      std::byte* data = values[rank].data();
      scheme->encrypt(Pads(key, 0, rank, 2), {0, 0, 2}, data, nullptr, data);
    }
    EXPECT_EQ(values, encrypted);
    scheme->plan().rounds[0].combine(values[0].data(), values[1].data(), 2);
    scheme->decrypt(Pads(key, 0, 0, 2), {0, 0, 2}, {0, 1}, values[0].data(), nullptr,
                    values[0].data());
    EXPECT_EQ(values[0], decrypted);
  };
  paper_noise[0] = pair(2, 1);
  paper_noise[1] = pair(1, 7);
  expect(Op::sum, {pair(1, 5), pair(3, 8)}, {pair(2, 15), pair(4, 15)}, pair(4, 13));
  paper_noise[0] = pair(0b0101, 0);
  paper_noise[1] = pair(0b1001, 0);
  expect(Op::bxor, {pair(0b0011, 0), pair(0b0010, 0)}, {pair(0b1111, 0), pair(0b1011, 0)},
         pair(0b0001, 0));
}

}  // namespace
}  // namespace hear::testing
