#include "hear/gcm.hpp"

#include <gtest/gtest.h>
#include <openssl/evp.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <optional>

#include "gcm/engine.hpp"
#include "hear/cpu_path.hpp"
#include "job.hpp"
#include "openssl_util.hpp"

namespace hear::testing {
namespace {

constexpr std::size_t kTagBytes = Gcm::kTagBytes;

bool uses_vaes() {
  return cpu_path() == CpuPath::vaes && has_vpclmulqdq();
}

// One page, between two that fault when touched.
class FencedPage {
 public:
  FencedPage() { EXPECT_EQ(mprotect(begin(), bytes_, PROT_READ | PROT_WRITE), 0); }
  FencedPage(const FencedPage&) = delete;
  FencedPage& operator=(const FencedPage&) = delete;
  ~FencedPage() { munmap(mapping_, 3 * bytes_); }

  std::span<std::byte> hold(const Bytes& data, bool at_end) {
    std::byte* first = at_end ? begin() + bytes_ - data.size() : begin();
    std::ranges::copy(data, first);
    return {first, data.size()};
  }

 private:
  std::byte* begin() { return static_cast<std::byte*>(mapping_) + bytes_; }

  std::size_t bytes_ = sysconf(_SC_PAGESIZE);
  void* mapping_ = mmap(nullptr, 3 * bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

// The parameter is the key's length in bits.
class AesGcm : public ::testing::TestWithParam<int> {
 protected:
  struct Case {
    Gcm::Nonce nonce;
    Bytes context;
    Bytes plain;
    Bytes cipher;  // by OpenSSL, as is the tag
    Bytes tag;
  };

  Case make_case(std::size_t bytes, std::size_t context_bytes, Gcm::Nonce nonce) {
    Case made{nonce, random_data(context_bytes, random_), random_data(bytes, random_), Bytes(bytes),
              Bytes(kTagBytes)};
    unsigned char iv[12];
    for (int i = 0; i < 8; ++i) iv[i] = nonce.counter >> (8 * i);
    for (int i = 0; i < 4; ++i) iv[8 + i] = nonce.part >> (8 * i);
    const Cipher openssl(GetParam() == 128 ? EVP_aes_128_gcm() : EVP_aes_256_gcm(),
                         secret_.bytes().data());
    EXPECT_EQ(EVP_EncryptInit_ex(openssl.get(), nullptr, nullptr, nullptr, iv), 1);
    if (context_bytes > 0) openssl.update(made.context.data(), context_bytes, nullptr);
    if (bytes > 0) openssl.update(made.plain.data(), bytes, made.cipher.data());
    int written = 0;
    EXPECT_EQ(EVP_EncryptFinal_ex(openssl.get(), iv, &written), 1);
    EXPECT_EQ(EVP_CIPHER_CTX_ctrl(openssl.get(), EVP_CTRL_GCM_GET_TAG, kTagBytes, made.tag.data()),
              1);
    return made;
  }

  Case make_case(std::size_t bytes, std::size_t context_bytes) {
    return make_case(bytes, context_bytes, {random_(), static_cast<std::uint32_t>(random_())});
  }

  // Seals and opens from `in` to `out`, which may be equal.
  bool agrees(const Case& given, Gcm::Bytes context, std::byte* in, std::byte* out,
              std::byte* tag) {
    const std::span source(in, given.plain.size());
    const std::span target(out, given.plain.size());
    std::ranges::copy(given.plain, in);
    gcm_.seal(given.nonce, context, source, out, tag);
    if (!std::ranges::equal(target, given.cipher)) return false;
    if (!std::ranges::equal(std::span(tag, kTagBytes), given.tag)) return false;
    std::ranges::copy(given.cipher, in);
    return gcm_.open(given.nonce, context, source, out, tag) &&
           std::ranges::equal(target, given.plain);
  }

  bool agrees(const Case& given) {
    Bytes in(given.plain.size());
    Bytes out(in.size());
    Bytes tag(kTagBytes);
    return agrees(given, given.context, in.data(), out.data(), tag.data()) &&
           agrees(given, given.context, in.data(), in.data(), tag.data());
  }

  bool is_rejected_and_zeroed(const Case& given) {
    const Bytes zeros(given.cipher.size());
    Bytes out(zeros.size(), std::byte{0xff});
    Bytes in = given.cipher;
    return !gcm_.open(given.nonce, given.context, in, out.data(), given.tag.data()) &&
           !gcm_.open(given.nonce, given.context, in, in.data(), given.tag.data()) &&
           out == zeros && in == zeros;
  }

  Random random_{1};
  Secret secret_ = Secret::from_seed(1);
  Gcm gcm_{secret_, GetParam()};
};

INSTANTIATE_TEST_SUITE_P(KeyBits, AesGcm, ::testing::Values(128, 256),
                         ::testing::PrintToStringParamName());

TEST_P(AesGcm, EqualsOpenSslAtEveryLength) {
  for (std::size_t bytes = 0; bytes <= 2048; ++bytes) {
    ASSERT_TRUE(agrees(make_case(bytes, 0))) << bytes;
    ASSERT_TRUE(agrees(make_case(bytes, 32))) << bytes;
  }
}

TEST_P(AesGcm, EqualsOpenSslAtEveryLengthOfContext) {
  for (std::size_t context_bytes = 0; context_bytes <= 1100; ++context_bytes) {
    for (const std::size_t bytes : {0, 40, 300}) {
      ASSERT_TRUE(agrees(make_case(bytes, context_bytes))) << bytes << " " << context_bytes;
    }
  }
}

TEST_P(AesGcm, EqualsOpenSslOnLongerMessages) {
  for (int trial = 0; trial < 30; ++trial) {
    const std::size_t bytes = random_() % 100'000;
    ASSERT_TRUE(agrees(make_case(bytes, random_() % 3000))) << bytes;
  }
}

TEST_P(AesGcm, EqualsOpenSslUnderOtherKeys) {
  for (std::uint64_t seed = 2; seed < 100; ++seed) {
    secret_ = Secret::from_seed(seed);
    const Case given = make_case(800, 5);
    Bytes out(given.plain.size());
    ASSERT_TRUE(Gcm(secret_, GetParam())
                    .open(given.nonce, given.context, given.cipher, out.data(), given.tag.data()));
    ASSERT_EQ(out, given.plain);
  }
}

// The block counter carries into its second byte near 4 KiB, and into its third near 1 MiB. Under a
// nonce of ones, a carry in the wrong direction or word would show too.
TEST_P(AesGcm, TheCounterCarriesBetweenItsBytes) {
  for (const std::size_t carry_bytes : {4096, 1 << 20}) {
    for (const std::size_t bytes : {carry_bytes - 1, carry_bytes, carry_bytes + 300}) {
      ASSERT_TRUE(agrees(make_case(bytes, 0, {UINT64_MAX, UINT32_MAX}))) << bytes;
    }
  }
  EXPECT_TRUE(agrees(make_case(5000, 0, {0, 0})));
}

TEST_P(AesGcm, EqualsOpenSslAtEveryAlignmentAndWritesNothingElse) {
  constexpr std::size_t kAlignments = 32;
  constexpr std::byte kUntouched{0xa5};
  for (const std::size_t bytes : {7, 40, 823}) {
    const Case given = make_case(bytes, 45);
    for (std::size_t from = 0; from < kAlignments; ++from) {
      Bytes context(from);
      std::ranges::copy(given.context, std::back_inserter(context));
      for (std::size_t to = 0; to < kAlignments; ++to) {
        Bytes in(from + bytes);
        Bytes out(to + bytes + kAlignments, kUntouched);
        Bytes tag(to + kTagBytes);
        ASSERT_TRUE(agrees(given, std::span(context).subspan(from), &in[from], &out[to], &tag[to]))
            << bytes << " " << from << " " << to;
        std::fill_n(&out[to], bytes, kUntouched);
        ASSERT_EQ(out, Bytes(out.size(), kUntouched));
      }
    }
  }
}

TEST_P(AesGcm, TouchesNothingBeyondItsBuffers) {
  FencedPage context;
  FencedPage in;
  FencedPage out;
  FencedPage tag;
  for (std::size_t bytes = 0; bytes <= 800; ++bytes) {
    const Case given = make_case(bytes, bytes);
    for (const bool at_end : {false, true}) {
      ASSERT_TRUE(agrees(given, context.hold(given.context, at_end),
                         in.hold(given.plain, at_end).data(), out.hold(given.plain, at_end).data(),
                         tag.hold(Bytes(kTagBytes), at_end).data()));
    }
  }
}

TEST_P(AesGcm, RejectsAnyForgeryAndZeroesTheOutput) {
  for (const std::size_t bytes : {0, 1, 40, 823}) {
    Case given = make_case(bytes, 21);
    for (std::size_t bit = 0; bit < 8 * kTagBytes; ++bit) {
      Case forged = given;
      forged.tag[bit / 8] ^= std::byte{1} << bit % 8;
      ASSERT_TRUE(is_rejected_and_zeroed(forged)) << bytes << " " << bit;
    }
    for (Bytes* part : {&given.cipher, &given.context}) {
      for (std::byte& byte : *part) {
        const std::byte flip = std::byte{1} << random_() % 8;
        byte ^= flip;
        ASSERT_TRUE(is_rejected_and_zeroed(given)) << bytes;
        byte ^= flip;
      }
      part->push_back({});  // which only the block of lengths tells from padding
      ASSERT_TRUE(is_rejected_and_zeroed(given)) << bytes;
      part->pop_back();
    }
    EXPECT_TRUE(agrees(given));
    ++given.nonce.part;
    EXPECT_TRUE(is_rejected_and_zeroed(given));
  }
}

TEST_P(AesGcm, PreparingAnyNonceChangesNothing) {
  const Case given = make_case(40, 0);
  for (const bool sealing : {false, true}) {
    for (const Gcm::Nonce nonce : {given.nonce, Gcm::Nonce{1, 2}}) {
      gcm_.prepare(sealing, nonce);
      EXPECT_TRUE(agrees(given));
    }
  }
}

// Runs `work` on a stack of zeros, and returns that stack.
Bytes stack_after(const std::function<void()>& work) {
  static const std::function<void()>* running = nullptr;
  running = &work;
  Bytes stack(std::size_t{1} << 16);
  ucontext_t caller;
  ucontext_t callee;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  callee.uc_link = &caller;
  makecontext(&callee, [] { (*running)(); }, 0);
  swapcontext(&caller, &callee);
  return stack;
}

TEST_P(AesGcm, TheKernelLeavesNothingOfItsKeyOnTheStack) {
#if defined(__SANITIZE_ADDRESS__) || !defined(NDEBUG)
  GTEST_SKIP() << "the kernel wipes as much stack as an optimised build uses";
#endif
  if (!uses_vaes()) GTEST_SKIP() << "this path uses OpenSSL";
  const Case given = make_case(1403, 37, {1, 2});
  Bytes out(given.plain.size());
  Bytes tag(kTagBytes);
  std::optional<Gcm> gcm;
  const std::function<void()> steps[] = {
      [&] { gcm.emplace(secret_, GetParam()); },
      [&] { gcm->seal(given.nonce, given.context, given.plain, out.data(), tag.data()); },
      [&] { (void)gcm->open(given.nonce, given.context, out, out.data(), tag.data()); }};
  for (const auto& step : steps) step();  // so that the dynamic linker has done its work

  // The top 16 bits of a pointer or a length are zero. Those of both words of a secret block almost
  // never are.
  const auto holds_a_block = [](const Bytes& stack) {
    const auto is_wide = [&](std::size_t word) {
      const auto top = hfp::load<std::uint64_t>(stack.data(), word) >> 48;
      return top != 0 && top != 0xffff;
    };
    for (std::size_t word = 0; word < stack.size() / 8; word += 2) {
      if (is_wide(word) && is_wide(word + 1)) return true;
    }
    return false;
  };
  for (const auto& step : steps) EXPECT_FALSE(holds_a_block(stack_after(step)));
}

TEST(GcmEngines, TheVaesPathHasItsOwn) {
  EXPECT_EQ(chosen_gcm() != make_openssl_gcm, uses_vaes());
}

TEST(GcmEngines, AFaultyOneIsNoticed) {
  EXPECT_TRUE(agrees_with_openssl(chosen_gcm()));
  EXPECT_FALSE(
      agrees_with_openssl([](const std::byte* key, int) { return make_openssl_gcm(key, 128); }));
}

TEST(GcmEngines, OtherKeyLengthsAreRefused) {
  EXPECT_EQ(failure_of([] { const Gcm gcm(Secret::from_seed(1), 192); }), Failure::argument);
}

}  // namespace
}  // namespace hear::testing
