#include "hear/pads.hpp"

#include <gtest/gtest.h>
#include <openssl/evp.h>

#include "hear/settings.hpp"
#include "job.hpp"
#include "pads/pad_key.hpp"

namespace hear {
extern const PadKernels kVaesInHalves;
}

namespace hear::testing {
namespace {

// The pad as the docs define it, one block at a time from OpenSSL's own counter mode.
Bytes openssl_pad(const Bytes& key, std::uint8_t purpose, std::uint32_t stream, std::uint64_t call,
                  std::uint64_t offset, std::size_t size) {
  Bytes pad(offset % 16 + size + 16);
  EVP_CIPHER_CTX* context = EVP_CIPHER_CTX_new();
  for (std::size_t done = 0; done + 16 <= pad.size(); done += 16) {
    const std::uint64_t block = (offset + done) / 16;
    unsigned char counter[16];
    for (int i = 0; i < 5; ++i) counter[i] = block >> (8 * i);
    for (int i = 0; i < 3; ++i) counter[5 + i] = stream >> (8 * i);
    for (int i = 0; i < 7; ++i) counter[8 + i] = call >> (8 * i);
    counter[15] = purpose;
    int written = 0;
    EVP_EncryptInit_ex(context, EVP_aes_128_ctr(), nullptr, as_uchar(key.data()), counter);
    EVP_EncryptUpdate(context, as_uchar(&pad[done]), &written, as_uchar(&pad[done]), 16);
  }
  EVP_CIPHER_CTX_free(context);
  const std::byte* first = pad.data() + offset % 16;
  return {first, first + size};
}

void expect_openssl_pads(const PadKernels& kernels) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Bytes key_bytes = random_data(16, random);
    const PadKey key(kernels, key_bytes.data());
    const std::uint64_t call = random() % kMaxCalls;
    const auto rank = static_cast<std::uint32_t>(random() % (kMaxRanks - 1));
    const auto purpose = static_cast<Purpose>(random());
    const Plane plane{trial % 5 == 4 ? LaneOp::bit_xor : LaneOp::add, 8 << trial % 4};
    const std::size_t lane = plane.lane_bits / 8;
    const std::size_t offset = random() % (kMaxPadBytes / 16) * lane;
    const std::size_t size = random() % 300 * lane;
    const Pads pads(key, call, rank, kMaxRanks);

    const Bytes own = openssl_pad(key_bytes, purpose, rank, call, offset, size);
    const Bytes next = openssl_pad(key_bytes, purpose, rank + 1, call, offset, size);
    Bytes out(size);
    pads.fill(purpose, rank, offset, size, out.data());
    ASSERT_EQ(out, own);

    const Bytes in = random_data(size, random);
    Bytes expected(size);
    for (std::size_t i = 0; i < size / lane; ++i) {
      const auto at = [&](const Bytes& array) { return hfp::load_bytes(array.data(), i, lane); };
      hfp::store_bytes(
          expected.data(), i, lane,
          plane.lane_op == LaneOp::add ? at(in) + at(own) - at(next) : at(in) ^ at(own) ^ at(next));
    }
    pads.mask(plane, purpose, offset, in.data(), size, out.data());
    ASSERT_EQ(out, expected);
  }
}

TEST(Pads, EqualOpenSslOnEveryPathOfThisCpu) {
  for (std::size_t index = 0; index < kCpuPathNames.size(); ++index) {
    const auto path = static_cast<CpuPath>(index);
    if (!is_supported(path)) continue;
    SCOPED_TRACE(name(path));
    expect_openssl_pads(pad_kernels(path));
    EXPECT_TRUE(agrees_with_openssl(pad_kernels(path)));
  }
}

#if defined(__x86_64__)
TEST(Pads, TheVaesLogicHoldsWithoutVaes) {
  if (!is_supported(CpuPath::aesni)) GTEST_SKIP() << "this CPU lacks AES-NI or AVX2";
  expect_openssl_pads(kVaesInHalves);
}

TEST(Pads, TheNarrowVaesKernelsHoldWhereTheWideOnesAreChosen) {
  if (!is_supported(CpuPath::vaes)) GTEST_SKIP() << "this CPU lacks VAES";
  expect_openssl_pads(kVaesPads);
}
#endif

TEST(Pads, TheSelfCheckNoticesAWrongKernel) {
  PadKernels faulty = kPortablePads;
  faulty.add[2] = faulty.add[3];
  EXPECT_FALSE(agrees_with_openssl(faulty));
}

TEST(Pads, UseThePathThatWasChosen) {
  const std::string_view wanted = kCpuPathSetting.value();
  EXPECT_TRUE(wanted == "auto" || wanted == name(cpu_path()));
  EXPECT_EQ(&make_pad_key(Secret::random())->kernels, &pad_kernels(cpu_path()));
}

}  // namespace
}  // namespace hear::testing
