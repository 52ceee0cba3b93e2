#include "hear/secret.hpp"

#include <gtest/gtest.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <set>

#include "job.hpp"

namespace hear::testing {
namespace {

std::string text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

const unsigned char* bytes_of(const std::string& text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string hmac(const std::string& key, const std::string& message) {
  unsigned char digest[32];
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes_of(message), message.size(),
       digest, nullptr);
  return {std::begin(digest), std::end(digest)};
}

// RFC 5869, for one block of output.
std::string hkdf(const std::string& material, const std::string& salt, const std::string& info) {
  return hmac(hmac(salt, material), info + '\1');
}

// RFC 5869, test case 3.
TEST(Secret, IsHkdf) {
  const Secret secret = Secret::from_material(Bytes(22, std::byte{0x0b}));
  EXPECT_EQ(hfp::load<std::uint64_t>(secret.bytes().data()), 0x8fc163a575e7a48dU);
  EXPECT_NE(text_of(Secret::random().bytes()), text_of(Secret::random().bytes()));
}

TEST(Secret, EncodesALabelAndThenEachField) {
  const Secret parent = Secret::from_seed(1);
  const std::string list = "abc";
  unsigned char digest[32];
  SHA256(bytes_of(list), list.size(), digest);
  const std::string info = "hearsim 1 two words 17 3:" + std::string(digest, digest + 32) + " 0";
  EXPECT_EQ(text_of(parent.derive("two words", {17, std::as_bytes(std::span(list)), 0}).bytes()),
            hkdf(text_of(parent.bytes()), "", info));
}

TEST(Secret, NoncesAreTheSaltAsInTheFirstRelease) {
  const Bytes material(16, std::byte{1});
  const Bytes nonces(96, std::byte{2});
  EXPECT_EQ(text_of(Secret::from_nonces(material, nonces).bytes()),
            hkdf(text_of(material), text_of(nonces), ""));
}

// Lists of zeros and ones are prefixes, permutations and zero-padded forms of one another.
TEST(Secret, DifferentInputsGiveDifferentSecrets) {
  const Secret parent = Secret::from_seed(1);
  std::vector<Bytes> lists{{}, Bytes(64), Bytes(65), Bytes(1 << 20), Bytes((1 << 20) + 1)};
  for (unsigned bits = 2; bits < 32; ++bits) {
    Bytes& list = lists.emplace_back();
    for (unsigned rest = bits; rest > 1; rest /= 2) list.push_back(std::byte(rest % 2));
  }
  std::set<std::string> seen;
  const auto is_new = [&](const Secret& secret) {
    return seen.insert(text_of(secret.bytes())).second;
  };
  for (const Label label : {Label("a"), Label("a "), Label("a b"), Label("ab")}) {
    for (std::uint64_t number = 0; number < 120; ++number) {
      ASSERT_TRUE(is_new(parent.derive(label, number)));
      ASSERT_TRUE(is_new(parent.derive(label, {number / 10, number % 10})));
    }
    for (const Bytes& first : lists) {
      ASSERT_TRUE(is_new(parent.derive(label, {Field(first)})));
      ASSERT_TRUE(is_new(parent.derive(label, {0, Field(first)})));
      const Field field(first);
      for (const Bytes& second : lists) {
        ASSERT_TRUE(is_new(parent.derive(label, {field, Field(second)})));
      }
    }
  }
}

}  // namespace
}  // namespace hear::testing
