// Pins every wire format. A difference here means that old and new builds cannot work together.
#include <gtest/gtest.h>
#include <openssl/sha.h>

#include <fstream>
#include <iomanip>
#include <sstream>

#include "floats.hpp"

namespace hear::testing {
namespace {

// The size, the first bytes and the SHA-256.
std::string summary(const Bytes& data) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(data.data()), data.size(), digest.data());
  std::ostringstream text;
  text << data.size() << ' ' << std::hex << std::setfill('0');
  for (std::size_t i = 0; i < 12; ++i) text << std::setw(2) << std::to_integer<int>(data[i]);
  text << ' ';
  for (const int byte : digest) text << std::setw(2) << byte;
  return text.str();
}

// Three ranks of 45 elements under seed 1, in the second call.
Bytes ciphertexts(Request request) {
  request.ranks = 3;
  request.count = 45;
  const DtypeInfo& type = info(request.dtype);
  std::vector inputs(3, Bytes(45 * type.bytes));
  for (std::size_t rank = 0; rank < 3; ++rank) {
    for (std::size_t i = 0; i < 45 * type.parts(); ++i) {
      const int number = static_cast<int>((i * 37 + rank * 11) % 41) - 20;
      const double real = request.op == Op::prod && number == 0 ? 1 : number / 21.0;
      hfp::store_bytes(inputs[rank].data(), i, type.bytes / type.parts(),
                       type.is_float() ? hfp::from_double(type.ieee, real) : number);
    }
  }
  Job job(request);
  job.encrypt(inputs);
  Bytes all;
  for (const Bytes& wire : job.encrypt(inputs)) all.insert(all.end(), wire.begin(), wire.end());
  if (job.scheme().plan().rounds.size() > 1) {
    Bytes first(job.scheme().plan().rounds[0].bytes(45));
    job.scheme().encrypt(Pads(*make_pad_key(Secret::from_seed(1)), 0, 0, 3), {0, 0, 45},
                         inputs[0].data(), nullptr, first.data());
    all.insert(all.end(), first.begin(), first.end());
  }
  return all;
}

// Rank 1's second round on zeros, after a first among ranks 1 and 2 of three.
Bytes ciphertext_of_a_run() {
  const auto scheme = make_scheme(
      {.scheme = "scaled", .dtype = Dtype::float32, .ranks = 3, .count = 45, .verify = true});
  Communicator communicator(Secret::from_seed(1), 1, 3);
  Call call(communicator, *scheme);
  call.agree_on({1, 2});
  const Bytes zeros(45 * sizeof(float));
  Bytes wire(scheme->plan().rounds[1].bytes(45));
  call.encrypt({1, 0, 45}, zeros.data(), zeros.data(), wire.data());
  return wire;
}

std::string computed_answers() {
  std::string text;
  const auto add = [&](const Request& request, const std::string& variant = "") {
    text += request.scheme + "/" + name(request.dtype) + "/" + name(request.op) + variant + " " +
            summary(ciphertexts(request)) + "\n";
  };
  for (const Dtype dtype : {Dtype::int8, Dtype::int16, Dtype::int32, Dtype::int64}) {
    for (const Op op : {Op::sum, Op::prod, Op::bxor}) add({"masked", dtype, op});
    add({.scheme = "masked", .dtype = dtype, .verify = true}, "/verified");
  }
  add({.scheme = "masked", .op = Op::bxor, .verify = true}, "/verified");
  for (const Op op : {Op::lxor, Op::land, Op::lor}) add({"masked", Dtype::int32, op});
  for (const Dtype dtype : kRealDtypes) {
    for (const char* scheme : {"fixed", "exact", "aligned", "hfp", "hfp-log"}) add({scheme, dtype});
    for (const char* scheme : {"fixed", "hfp"}) add({scheme, dtype, Op::prod});
    add({.scheme = "hfp", .dtype = dtype, .gamma = 2}, "/gamma2");
    add({.scheme = "hfp", .dtype = dtype, .noise = Noise::log_uniform}, "/log-uniform");
    add({.scheme = "hfp", .dtype = dtype, .op = Op::prod, .noise = Noise::uniform}, "/uniform");
  }
  add({"aligned", Dtype::complex64});
  add({.scheme = "aligned", .dtype = Dtype::float32, .exponent_block = 8}, "/block8");

  Sealer sealer(Secret::from_seed(1), 2, 3);
  for (const std::size_t size : {45UL, 2 * kSealSegmentBytes + 45}) {
    Bytes sealed(sealed_size(size));
    sealer.seal({2, 1, 3, 4, 5}, Bytes(size, std::byte{0x5a}), sealed.data());
    text += "sealed/" + std::to_string(size) + " " + summary(sealed) + "\n";
  }

  for (const Dtype dtype : kRealDtypes) {
    for (const int gamma : {0, 5, 16, 32}) {
      add({.scheme = "scaled", .dtype = dtype, .gamma = gamma, .scale_block = 12},
          "/gamma" + std::to_string(gamma));
    }
  }
  add({"scaled", Dtype::complex64});
  add({.scheme = "scaled", .dtype = Dtype::float32, .verify = true}, "/verified");
  return text + "scaled/float32/sum/verified/ranks1-2 " + summary(ciphertext_of_a_run()) + "\n";
}

TEST(KnownAnswers, MatchTheStoredVectors) {
  std::ostringstream stored;
  stored << std::ifstream(HEAR_KNOWN_ANSWERS).rdbuf();
  const std::string computed = computed_answers();
  if (computed != stored.str()) std::ofstream("known_answers.new") << computed;
  EXPECT_EQ(computed, stored.str()) << "the new vectors are in known_answers.new";
}

}  // namespace
}  // namespace hear::testing
