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

template <typename Key>
Key key_of(int sender = 0, int receiver = 1, int key_bits = 128, std::uint64_t seed = 1) {
  return {Secret::from_seed(seed), sender, receiver, key_bits};
}

Bytes noise(Random& random, std::size_t count) {
  Bytes bytes(count);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

Bytes seal(FrameKey& sender, Bytes frame = Bytes(sizeof(Head))) {
  const std::size_t plain_bytes = frame.size();
  frame.resize(plain_bytes + Gcm::kTagBytes);
  EXPECT_EQ(sender.seal(frame.data(), plain_bytes), frame.size());
  return frame;
}

bool opens(FrameKey& receiver, Bytes sealed) {
  return receiver.open(sealed).has_value();
}

// OpenSSL's ciphertext and tag.
Bytes reference_seal(const Secret& key, int key_bits, std::uint64_t counter, Bytes plain) {
  const int length = static_cast<int>(plain.size());
  plain.resize(length + Gcm::kTagBytes);
  auto* text = reinterpret_cast<unsigned char*>(plain.data());
  unsigned char nonce[12] = {};
  std::memcpy(nonce, &counter, sizeof(counter));
  int written = 0;
  EVP_CIPHER_CTX* cipher = EVP_CIPHER_CTX_new();
  EVP_EncryptInit_ex(cipher, key_bits == 128 ? EVP_aes_128_gcm() : EVP_aes_256_gcm(), nullptr,
                     reinterpret_cast<const unsigned char*>(key.bytes().data()), nonce);
  EVP_EncryptUpdate(cipher, text, &written, text, length);
  EVP_EncryptFinal_ex(cipher, text + length, &written);
  EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, Gcm::kTagBytes, text + length);
  EVP_CIPHER_CTX_free(cipher);
  return plain;
}

// Mostly at or next to a power of two.
std::uint64_t awkward(Random& random, int bits) {
  const std::uint64_t power = std::uint64_t{1} << random() % bits;
  return random() % 8 == 0 ? random() : power + random() % 3 - 1;
}

TEST(MessageFormat, AFrameIsPlainAesGcm) {
  for (const int key_bits : {128, 256}) {
    Random random(1);
    auto sender = key_of<FrameKey>(3, 5, key_bits);
    const Secret key = Secret::from_seed(1).derive("frames from", {3, 5}).derive("epoch", 0);
    for (std::uint64_t sequence = 0; sequence < 3; ++sequence) {
      const Bytes frame = noise(random, 72);
      EXPECT_EQ(seal(sender, frame), reference_seal(key, key_bits, sequence, frame));
    }
  }
}

// Bodies are opened in any order, so the key goes back and forth.
TEST(MessageFormat, ABodyIsPlainAesGcmUnderTheKeyOfItsNonce) {
  Random random(4);
  auto sender = key_of<BodyKey>(3, 5);
  auto receiver = key_of<BodyKey>(3, 5);
  for (const std::uint64_t nonce : {0, 32'767, 32'768, 1, 1'000'000}) {
    const Secret key =
        Secret::from_seed(1).derive("bodies from", {3, 5}).derive("epoch", nonce / 32'768);
    const Bytes data = noise(random, 1000);
    Bytes sealed(data.size() + Gcm::kTagBytes);
    Bytes opened(data.size());
    sender.seal({nonce, 0}, data, sealed.data(), &sealed[data.size()]);
    EXPECT_EQ(sealed, reference_seal(key, 128, nonce, data));
    EXPECT_TRUE(receiver.open({nonce, 0}, std::span(sealed).first(data.size()), opened.data(),
                              &sealed[data.size()]));
    EXPECT_EQ(opened, data);
  }
}

TEST(MessageFormat, OnlyTheNextFrameOfThisLinkOpens) {
  auto sender = key_of<FrameKey>();
  const Bytes first = seal(sender);
  const Bytes second = seal(sender);
  std::array others{key_of<FrameKey>(1, 0), key_of<FrameKey>(0, 2), key_of<FrameKey>(2, 1),
                    key_of<FrameKey>(0, 1, 256), key_of<FrameKey>(0, 1, 128, 2)};
  for (FrameKey& other : others) EXPECT_FALSE(opens(other, first));
  auto receiver = key_of<FrameKey>();
  EXPECT_FALSE(opens(receiver, second));
  EXPECT_TRUE(opens(receiver, first));
  EXPECT_FALSE(opens(receiver, first));
  EXPECT_TRUE(opens(receiver, second));
}

TEST(MessageFormat, NoChangedFrameOpens) {
  Random random(2);
  auto sender = key_of<FrameKey>();
  auto receiver = key_of<FrameKey>();
  for (const std::size_t bytes : {32, 65, 800}) {
    const Bytes sealed = seal(sender, noise(random, bytes));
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
TEST(MessageFormat, NoRecordAsksForALargeBuffer) {
  constexpr std::size_t kMostWireBytes = (4 << 20) + 64 * 16;
  Random random(3);
  std::array<int, 5> accepted{};
  for (int round = 0; round < 100'000; ++round) {
    const Head forged{.tag = static_cast<std::int64_t>(awkward(random, 64)),
                      .bytes = awkward(random, 64),
                      .protocol = static_cast<Protocol>(random() % 6)};
    const Body forged_body{.chunk_bytes = awkward(random, 32),
                           .segments = static_cast<std::uint32_t>(awkward(random, 9))};
    Bytes plain(sizeof(Head) + sizeof(Body));
    std::memcpy(plain.data(), &forged, sizeof(Head));
    std::memcpy(&plain[sizeof(Head)], &forged_body, sizeof(Body));
    plain.resize(round % 16 == 0 ? random() % plain.size() : plain.size() + random() % 2048);
    const std::optional<Record> record = Record::parse(plain);
    if (!record) continue;
    const auto& [head, body, data] = *record;
    ++accepted.at(static_cast<std::size_t>(head.protocol));
    ASSERT_TRUE(head.tag >= 0 && record->wire_bytes() <= plain.size());
    if (head.protocol == Protocol::in_frame) {
      ASSERT_EQ(head.bytes, data.size());
    } else if (head.protocol == Protocol::whole) {
      ASSERT_LE(head.bytes, kMostWireBytes);
    } else if (head.is_chopped()) {
      const Chunk last(head, body, Chunk::count(head, body) - 1);
      ASSERT_EQ(last.offset + last.bytes, head.bytes);
      for (const Chunk& chunk : {Chunk(head, body, 0), last}) {
        ASSERT_LE(chunk.sealed_bytes(), kMostWireBytes);
        ASSERT_TRUE(chunk.segments >= 1 && chunk.segments <= body.segments && body.segments <= 64);
      }
    }
  }
  for (const int count : accepted) EXPECT_GT(count, 50);
}

TEST(MessageFormat, ChunksOpenOnlyIntactAndInTheirPlace) {
  Random random(5);
  auto key = key_of<BodyKey>();
  for (int round = 0; round < 300; ++round) {
    const Head head{.bytes = 1 + random() % 3000, .protocol = Protocol::chopped};
    const Body body{.first_nonce = random() % 100'000,
                    .chunk_bytes = 1 + random() % 1000,
                    .segments = static_cast<std::uint32_t>(1 + random() % kMostSegments)};
    Body next_message = body;
    next_message.first_nonce += Chunk::count(head, body);
    const Bytes data = noise(random, head.bytes);
    Bytes received;
    for (std::uint64_t index = 0; index < Chunk::count(head, body); ++index) {
      const Chunk chunk(head, body, index);
      Bytes wire(chunk.sealed_bytes());
      Bytes out(chunk.bytes);
      const auto intact_segments = [&](const Chunk& as) {
        std::size_t intact = 0;
        for (std::size_t i = 0; i < as.segments; ++i)
          intact += as.open(i, key, wire.data(), out.data()) ? 1 : 0;
        return intact;
      };
      for (std::size_t i = 0; i < chunk.segments; ++i)
        chunk.seal(i, key, &data[chunk.offset], wire.data());
      ASSERT_EQ(intact_segments(chunk), chunk.segments);
      received.insert(received.end(), out.begin(), out.end());
      ASSERT_EQ(intact_segments(Chunk(head, next_message, index)), 0U);
      ASSERT_EQ(out, Bytes(chunk.bytes));
      if (index > 0 && chunk.bytes == body.chunk_bytes) {
        ASSERT_EQ(intact_segments(Chunk(head, body, index - 1)), 0U);
      }
      wire[random() % wire.size()] ^= std::byte{1};
      ASSERT_EQ(intact_segments(chunk), chunk.segments - 1);
    }
    ASSERT_EQ(received, data);
  }
}

}  // namespace
}  // namespace hear::shim
