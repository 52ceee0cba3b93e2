#include "message/message_format.hpp"

#include <gtest/gtest.h>
#include <openssl/evp.h>

#include <algorithm>
#include <cstring>
#include <random>

namespace hear::shim {
namespace {

using Bytes = std::vector<std::byte>;
using Random = std::mt19937_64;

Link link(int sender = 0, int receiver = 1, int key_bits = 128, std::uint64_t seed = 1) {
  return {Secret::from_seed(seed), sender, receiver, key_bits};
}

Bytes noise(Random& random, std::size_t count) {
  Bytes bytes(count);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

Bytes plain_of(const Head& head, const Bytes& rest) {
  Bytes plain(sizeof(Head) + rest.size());
  std::memcpy(plain.data(), &head, sizeof(Head));
  std::ranges::copy(rest, plain.begin() + sizeof(Head));
  return plain;
}

Bytes seal(Link& sender, const Head& head, const Bytes& rest = {}) {
  HeadBuffer buffer{};
  std::ranges::copy(rest, buffer.begin() + sizeof(Head));
  const std::size_t bytes = sender.seal_head(head, rest.size(), buffer);
  return {buffer.data(), buffer.data() + bytes};
}

bool opens(Link& receiver, Bytes sealed) {
  return receiver.open_head(sealed).has_value();
}

// Mostly at or next to a power of two.
std::uint64_t awkward(Random& random, int bits) {
  const std::uint64_t power = std::uint64_t{1} << random() % bits;
  return random() % 8 == 0 ? random() : power + random() % 3 - 1;
}

TEST(MessageFormat, AHeadIsPlainAesGcm) {
  for (const int key_bits : {128, 256}) {
    Random random(1);
    Link sender = link(3, 5, key_bits);
    const Secret key = Secret::from_seed(1).derive("messages from", {3, 5}).derive("epoch", 0);
    for (unsigned char sequence = 0; sequence < 3; ++sequence) {
      const Head head{.bytes = 40, .tag = 9};
      const Bytes rest = noise(random, 40);
      Bytes expected = plain_of(head, rest);
      const int length = static_cast<int>(expected.size());
      expected.resize(length + Gcm::kTagBytes);
      auto* text = reinterpret_cast<unsigned char*>(expected.data());
      const unsigned char nonce[12] = {sequence};
      int written = 0;
      EVP_CIPHER_CTX* cipher = EVP_CIPHER_CTX_new();
      EVP_EncryptInit_ex(cipher, key_bits == 128 ? EVP_aes_128_gcm() : EVP_aes_256_gcm(), nullptr,
                         reinterpret_cast<const unsigned char*>(key.bytes().data()), nonce);
      EVP_EncryptUpdate(cipher, text, &written, text, length);
      EVP_EncryptFinal_ex(cipher, text + length, &written);
      EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, Gcm::kTagBytes, text + length);
      EVP_CIPHER_CTX_free(cipher);
      EXPECT_EQ(seal(sender, head, rest), expected);
    }
  }
}

TEST(MessageFormat, OnlyTheNextHeadOfThisLinkOpens) {
  Link sender = link();
  const Bytes first = seal(sender, {});
  const Bytes second = seal(sender, {});
  for (Link other : {link(1, 0), link(0, 2), link(2, 1), link(0, 1, 256), link(0, 1, 128, 2)}) {
    EXPECT_FALSE(opens(other, first));
  }
  Link receiver = link();
  EXPECT_FALSE(opens(receiver, second));
  EXPECT_TRUE(opens(receiver, first));
  EXPECT_FALSE(opens(receiver, first));
  EXPECT_TRUE(opens(receiver, second));
}

TEST(MessageFormat, NoChangedHeadOpens) {
  Random random(2);
  Link sender = link();
  Link receiver = link();
  for (const std::size_t bytes : {std::size_t{0}, std::size_t{33}, kMostInlineBytes}) {
    const Bytes sealed = seal(sender, {.bytes = bytes}, noise(random, bytes));
    for (std::size_t bit = 0; bit < 8 * sealed.size(); ++bit) {
      Bytes changed = sealed;
      changed[bit / 8] ^= std::byte{1} << bit % 8;
      ASSERT_FALSE(opens(receiver, changed)) << bit;
    }
    for (std::size_t length = 0; length < sealed.size() + 20; ++length) {
      Bytes changed = sealed;
      changed.resize(length);
      ASSERT_TRUE(length == sealed.size() || !opens(receiver, changed)) << length;
      ASSERT_FALSE(opens(receiver, noise(random, length)));
    }
    EXPECT_TRUE(opens(receiver, sealed));
  }
}

// Even a sender that has the key cannot make the receiver allocate more than one chunk at a time.
TEST(MessageFormat, NoHeadAsksForALargeBuffer) {
  constexpr std::size_t kMostWireBytes = (4 << 20) + 64 * 16;
  Random random(3);
  std::array<int, 5> accepted{};
  for (int round = 0; round < 100'000; ++round) {
    const Head forged{.bytes = awkward(random, 64),
                      .tag = static_cast<std::int32_t>(awkward(random, 32)),
                      .chunk_bytes = static_cast<std::uint32_t>(awkward(random, 32)),
                      .segments = static_cast<std::uint32_t>(awkward(random, 9)),
                      .carriage = static_cast<Carriage>(random() % 6),
                      .lane = static_cast<Lane>(random() % 4)};
    const std::array<std::size_t, 3> lengths{0, Gcm::kTagBytes, forged.bytes % 2048};
    Bytes plain = plain_of(forged, Bytes(lengths[random() % 3]));
    if (round % 16 == 0) plain.resize(random() % plain.size());
    const std::optional<Head> head = parse_head(plain);
    if (!head) continue;
    ++accepted.at(static_cast<std::size_t>(head->carriage));
    ASSERT_TRUE(head->tag >= 0 && head->lane <= Lane::queued);
    if (head->carriage == Carriage::in_head) {
      ASSERT_EQ(head->bytes, plain.size() - sizeof(Head));
    } else if (head->carriage == Carriage::whole) {
      ASSERT_LE(head->bytes, kMostWireBytes);
      ASSERT_EQ(plain.size(), sizeof(Head) + Gcm::kTagBytes);
    } else if (head->is_chopped()) {
      const Chunk last(*head, Chunk::count(*head) - 1);
      ASSERT_EQ(last.offset + last.bytes, head->bytes);
      for (const Chunk& chunk : {Chunk(*head, 0), last}) {
        ASSERT_LE(chunk.wire_bytes(), kMostWireBytes);
        ASSERT_TRUE(chunk.segments >= 1 && chunk.segments <= head->segments &&
                    head->segments <= 64);
      }
    }
  }
  for (const int count : accepted) EXPECT_GT(count, 50);

  Link sender = link();
  Link receiver = link();
  const Head huge{.bytes = std::uint64_t{1} << 40, .carriage = Carriage::whole};
  EXPECT_FALSE(opens(receiver, seal(sender, huge, Bytes(Gcm::kTagBytes))));
}

TEST(MessageFormat, ABodyOpensAfterTheKeyHasChanged) {
  Random random(4);
  Link sender = link();
  Link receiver = link();
  const Bytes data = noise(random, 1000);
  Bytes body(data.size());
  Bytes tag(Gcm::kTagBytes);
  sender.seal_body(data, body.data(), tag.data());
  Bytes sealed = seal(sender, {.bytes = data.size(), .carriage = Carriage::whole}, tag);
  const Arrival arrival = receiver.open_head(sealed).value();
  while (sender.next() <= 1 << 18) ASSERT_TRUE(opens(receiver, seal(sender, {})));
  ASSERT_TRUE(Link::open_body(arrival, body, body.data()));
  EXPECT_EQ(body, data);
}

TEST(MessageFormat, ChunksOpenOnlyIntactAndInTheirPlace) {
  Random random(5);
  for (int round = 0; round < 300; ++round) {
    const Head head{.bytes = 1 + random() % 3000,
                    .chunk_bytes = static_cast<std::uint32_t>(1 + random() % 1000),
                    .segments = static_cast<std::uint32_t>(1 + random() % kMostSegments),
                    .carriage = Carriage::chopped};
    const Bytes data = noise(random, head.bytes);
    std::vector<Gcm> keys = link().chunk_keys(round, 2);
    std::vector<Gcm> next_keys = link().chunk_keys(round + 1, 1);
    Bytes received;
    for (std::uint64_t index = 0; index < Chunk::count(head); ++index) {
      const Chunk chunk(head, index);
      Bytes wire(chunk.wire_bytes());
      Bytes out(chunk.bytes);
      const auto intact_segments = [&](const Chunk& as, Gcm& key) {
        std::size_t intact = 0;
        for (std::size_t i = 0; i < as.segments; ++i)
          intact += as.open(i, key, wire.data(), out.data()) ? 1 : 0;
        return intact;
      };
      for (std::size_t i = 0; i < chunk.segments; ++i)
        chunk.seal(i, keys[0], &data[chunk.offset], wire.data());
      ASSERT_EQ(intact_segments(chunk, keys[1]), chunk.segments);
      received.insert(received.end(), out.begin(), out.end());
      ASSERT_EQ(intact_segments(chunk, next_keys[0]), 0U);
      ASSERT_EQ(out, Bytes(chunk.bytes));
      if (index > 0 && chunk.bytes == head.chunk_bytes) {
        ASSERT_EQ(intact_segments(Chunk(head, index - 1), keys[1]), 0U);
      }
      wire[random() % wire.size()] ^= std::byte{1};
      ASSERT_EQ(intact_segments(chunk, keys[1]), chunk.segments - 1);
    }
    ASSERT_EQ(received, data);
  }
}

}  // namespace
}  // namespace hear::shim
