// The interval counts against brute force over the real encryption.
#include "hear/security/channel.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "hear/hfp/logarithm.hpp"
#include "hear/hfp/sum_coding.hpp"

namespace hear::security {
namespace {

using Table = std::vector<std::vector<double>>;  // by ciphertext, then by plaintext

std::uint64_t one_plus(hfp::Ieee type, std::uint64_t fraction) {
  return hfp::from_double(type, 1) | fraction;
}

Table brute_force(hfp::Ieee type, hfp::Format format, const std::vector<hfp::Value>& noises) {
  Table table(1U << format.fraction_bits, std::vector<double>(1U << type.fraction_bits));
  for (std::uint64_t plain = 0; plain < table[0].size(); ++plain) {
    const hfp::Value value = hfp::from_ieee(type, one_plus(type, plain));
    for (const hfp::Value& noise : noises) {
      const auto lane = static_cast<std::size_t>(hfp::pack(format, hfp::product(value, noise)));
      table[lane % table.size()][plain] += 1 / static_cast<double>(noises.size());
    }
  }
  return table;
}

TEST(Channel, UniformCountsEqualBruteForce) {
  for (int plain_bits = 1; plain_bits <= 10; ++plain_bits) {
    for (int cipher_bits = 1; cipher_bits <= 11; ++cipher_bits) {
      SCOPED_TRACE(testing::Message() << plain_bits << " to " << cipher_bits << " bits");
      const hfp::Ieee type{5, plain_bits};
      const hfp::Format format{5, cipher_bits};
      std::vector<hfp::Value> noises(1U << cipher_bits);
      for (std::size_t i = 0; i < noises.size(); ++i) noises[i] = hfp::unpack(format, i);
      const Table table = brute_force(type, format, noises);
      const Channel channel(type, format, Noise::uniform);

      std::vector<std::uint64_t> plains;
      std::vector<double> priors;
      for (std::uint64_t i = 0; i < channel.plaintexts(); ++i) {
        plains.push_back(i * 37 % channel.plaintexts());
        priors.push_back(1 / static_cast<double>(i + 20));
      }
      for (std::uint64_t cipher = 0; cipher < table.size(); ++cipher) {
        double joint = 0;
        for (std::size_t i = 0; i < plains.size(); ++i) {
          ASSERT_EQ(channel.likelihood(plains[i], cipher), table[cipher][plains[i]]);
          joint = std::max(joint, priors[i] * table[cipher][plains[i]]);
        }
        ASSERT_EQ(channel.best_likelihood(cipher), std::ranges::max(table[cipher]));
        ASSERT_LE(std::ranges::max(table[cipher]), std::ldexp(2, -cipher_bits));
        ASSERT_EQ(channel.best_joint(cipher, plains, priors), joint);
      }
    }
  }
}

TEST(Channel, LogUniformMatchesAFineGridOfRandomInputs) {
  constexpr int kGridBits = 18;
  const hfp::Ieee type{5, 4};
  const hfp::Format format{5, 3};
  const hfp::Exponential exponential(hfp::log_noise_format(format));
  std::vector<hfp::Value> noises(1U << kGridBits);
  for (std::size_t i = 0; i < noises.size(); ++i) {
    noises[i] = hfp::unpack(exponential.format(),
                            exponential.log_uniform(hfp::Bits{i} << (128 - kGridBits)));
  }
  const Table table = brute_force(type, format, noises);
  const Channel channel(type, format, Noise::log_uniform);
  for (std::uint64_t cipher = 0; cipher < table.size(); ++cipher) {
    for (std::uint64_t plain = 0; plain < channel.plaintexts(); ++plain) {
      EXPECT_NEAR(channel.likelihood(plain, cipher), table[cipher][plain],
                  std::ldexp(2, -kGridBits));
    }
  }
}

// Whole lanes of the sum: sign, exponent and the reserved magnitude included.
TEST(Channel, WholeLanesOfTheSumRevealNoMore) {
  const hfp::Ieee type{4, 5};
  const hfp::SumCoding coding(type, 3, 3, 2);
  const hfp::Format format = coding.format();
  const Channel channel(type, format, Noise::uniform);
  std::vector<double> best(1U << format.width());
  for (std::uint64_t plain = 0; plain < channel.plaintexts(); ++plain) {
    std::vector<double> row(best.size());
    for (std::size_t noise = 0; noise < row.size(); ++noise) {
      const hfp::Bits lane = coding.scale(one_plus(type, plain), hfp::unpack(format, noise));
      row[static_cast<std::size_t>(lane)] += 1 / static_cast<double>(row.size());
    }
    for (std::size_t lane = 0; lane < row.size(); ++lane) {
      best[lane] = std::max(best[lane], row[lane]);
    }
  }
  double whole = 0;
  for (const double likelihood : best) whole += likelihood;
  double counted = 0;
  for (std::uint64_t cipher = 0; cipher < channel.ciphertexts(); ++cipher) {
    counted += channel.best_likelihood(cipher);
  }
  EXPECT_LE(whole, counted);
  EXPECT_GE(whole, counted - std::ldexp(2, 1 - format.width()));
}

}  // namespace
}  // namespace hear::security
