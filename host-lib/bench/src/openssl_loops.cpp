// The baselines for comparison, which are not part of the library: AES-128-CTR, and SHA-1 as a pad
// generator.
#include <openssl/crypto.h>

#include <array>

#include "loops.hpp"
#include "openssl_util.hpp"
#include "reduction.hpp"

namespace hear::bench {
namespace {

Buffer random_words(std::size_t bytes) {
  return make_values({.dtype = Dtype::int32, .count = bytes / sizeof(std::int32_t)}, kRank);
}

struct AesCtr {
  explicit AesCtr(std::size_t bytes) : in(random_words(bytes)), out(bytes) {
    const std::array<unsigned char, 16> counter{};
    check_openssl(EVP_EncryptInit_ex(cipher.get(), nullptr, nullptr, nullptr, counter.data()) == 1,
                  "setting a counter");
  }

  Cipher cipher{EVP_aes_128_ctr(), Secret::from_seed(1).bytes().data()};
  Buffer in;
  Buffer out;
};

// Each digest of (key, call, stream, block) is the pad of five lanes.
class Sha1Masker {
 public:
  explicit Sha1Masker(std::size_t bytes) : in_(random_words(bytes)), out_(bytes) {
    check_openssl(context_ && EVP_DigestInit_ex2(context_.get(), EVP_sha1(), nullptr) == 1,
                  "SHA-1");
  }

  void encrypt() {
    apply([&](std::uint64_t block) {
      Pad own = pad(kRank, block);
      const Pad next = pad(kRank + 1, block);
      for (std::size_t i = 0; i < own.size(); ++i) own[i] -= next[i];
      return own;
    });
  }

  void decrypt() {
    apply([&](std::uint64_t block) {
      Pad first = pad(0, block);
      for (std::uint32_t& lane : first) lane = -lane;
      return first;
    });
  }

 private:
  using Pad = std::array<std::uint32_t, 5>;

  Pad pad(std::uint64_t stream, std::uint64_t block) const {
    const std::array<std::uint64_t, 5> message{key_[0], key_[1], call_, stream, block};
    Pad digest{};
    check_openssl(
        EVP_DigestInit_ex2(context_.get(), nullptr, nullptr) == 1 &&
            EVP_DigestUpdate(context_.get(), message.data(), sizeof(message)) == 1 &&
            EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()),
                               nullptr) == 1,
        "SHA-1");
    return digest;
  }

  void apply(auto mask_of) {
    ++call_;
    const std::size_t count = in_.size() / sizeof(std::uint32_t);
    for (std::size_t lane = 0, block = 0; lane < count; ++block) {
      const Pad mask = mask_of(block);
      for (std::size_t i = 0; i < mask.size() && lane < count; ++i, ++lane) {
        hfp::store(out_.data(), lane, hfp::load<std::uint32_t>(in_.data(), lane) + mask[i]);
      }
    }
  }

  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
  std::array<std::uint64_t, 2> key_{1, 2};
  std::uint64_t call_ = 0;
  Buffer in_;
  Buffer out_;
};

}  // namespace

Loop aes_ctr_loop(std::size_t plain_bytes) {
  return repeat(std::make_shared<AesCtr>(plain_bytes), [](AesCtr& aes) {
    aes.cipher.update(aes.in.data(), aes.in.size(), aes.out.data());
  });
}

Loop sha1_encrypt_loop(std::size_t plain_bytes) {
  return repeat(std::make_shared<Sha1Masker>(plain_bytes), [](Sha1Masker& sha) { sha.encrypt(); });
}

Loop sha1_decrypt_loop(std::size_t plain_bytes) {
  return repeat(std::make_shared<Sha1Masker>(plain_bytes), [](Sha1Masker& sha) { sha.decrypt(); });
}

std::string openssl_version() {
  return OpenSSL_version(OPENSSL_VERSION_STRING);
}

}  // namespace hear::bench
