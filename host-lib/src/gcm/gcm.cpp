#include "hear/gcm.hpp"

#include <algorithm>
#include <array>

#include "gcm/engine.hpp"
#include "gcm/vaes.hpp"
#include "hear/cpu_path.hpp"
#include "hear/error.hpp"
#include "hear/settings.hpp"

namespace hear {
namespace {

#if defined(__x86_64__)
class VaesGcm final : public GcmEngine {
 public:
  VaesGcm(const std::byte* key, int key_bits) { vaes_gcm::expand(key, key_bits, key_); }
  ~VaesGcm() override { wipe(&key_, sizeof(key_)); }

  void seal(Gcm::Nonce nonce, Gcm::Bytes context, Gcm::Bytes in, std::byte* out,
            std::byte* tag) override {
    vaes_gcm::seal(key_, message(nonce, context, in, out), tag);
  }

  bool open(Gcm::Nonce nonce, Gcm::Bytes context, Gcm::Bytes in, std::byte* out,
            const std::byte* tag) override {
    return vaes_gcm::open(key_, message(nonce, context, in, out), tag);
  }

 private:
  static vaes_gcm::Message message(Gcm::Nonce nonce, Gcm::Bytes context, Gcm::Bytes in,
                                   std::byte* out) {
    return {nonce.counter, nonce.part, context.data(), context.size(), in.data(), in.size(), out};
  }

  vaes_gcm::Key key_;
};

std::unique_ptr<GcmEngine> make_vaes_gcm(const std::byte* key, int key_bits) {
  return std::make_unique<VaesGcm>(key, key_bits);
}
#endif

GcmFactory choose_gcm() {
#if defined(__x86_64__)
  if (cpu_path() == CpuPath::vaes && has_vpclmulqdq()) {
    if (agrees_with_openssl(make_vaes_gcm)) return make_vaes_gcm;
    throw Error(Failure::system,
                std::string("the vaes kernel disagrees with OpenSSL's AES-GCM on this CPU; set ") +
                    kCpuPathSetting.name + " to another path, such as portable");
  }
#endif
  return make_openssl_gcm;
}

}  // namespace

bool agrees_with_openssl(GcmFactory make) {
  constexpr std::size_t kBytes = 1403;  // several batches, whole pairs and a partial one
  constexpr Gcm::Nonce kNonce{0x0123456789abcdef, 0x76543210};
  using Sealed = std::array<std::byte, kBytes + Gcm::kTagBytes>;
  Sealed plain;
  for (std::size_t i = 0; i < plain.size(); ++i) plain[i] = static_cast<std::byte>(i % 251);
  const std::byte* key = plain.data();
  const Gcm::Bytes text = std::span(plain).first(kBytes);
  const Gcm::Bytes context = text.last(37);

  return std::ranges::all_of(std::array{128, 256}, [&](int key_bits) {
    Sealed expected{};
    make_openssl_gcm(key, key_bits)
        ->seal(kNonce, context, text, expected.data(), &expected[kBytes]);
    Sealed actual{};
    const std::span body = std::span(actual).first(kBytes);
    const auto engine = make(key, key_bits);
    engine->seal(kNonce, context, text, body.data(), &actual[kBytes]);
    return actual == expected &&
           engine->open(kNonce, context, body, body.data(), &actual[kBytes]) &&
           std::ranges::equal(body, text);
  });
}

GcmFactory chosen_gcm() {
  static const GcmFactory kFactory = choose_gcm();
  return kFactory;
}

Gcm::Gcm(const Secret& key, int key_bits) {
  if (key_bits != 128 && key_bits != 256) refuse("key_bits: AES-GCM takes 128 or 256");
  engine_ = chosen_gcm()(key.bytes().data(), key_bits);
}
Gcm::Gcm(Gcm&&) noexcept = default;
Gcm::~Gcm() = default;

void Gcm::seal(Nonce nonce, Bytes context, Bytes in, std::byte* out, std::byte* tag) {
  engine_->seal(nonce, context, in, out, tag);
}

bool Gcm::open(Nonce nonce, Bytes context, Bytes in, std::byte* out, const std::byte* tag) {
  if (engine_->open(nonce, context, in, out, tag)) return true;
  if (!in.empty()) wipe(out, in.size());
  return false;
}

void Gcm::prepare(bool sealing, Nonce nonce) {
  engine_->prepare(sealing, nonce);
}

}  // namespace hear
