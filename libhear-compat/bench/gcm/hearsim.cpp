// The engine that hear::Gcm uses on this CPU path.
#include <cstring>

#include "gcm/engine.hpp"
#include "library.hpp"

namespace hear::bench {
namespace {

Gcm::Nonce nonce_from(const std::uint8_t* bytes) {
  Gcm::Nonce nonce{};
  std::memcpy(&nonce.counter, bytes, sizeof(nonce.counter));
  std::memcpy(&nonce.part, bytes + sizeof(nonce.counter), sizeof(nonce.part));
  return nonce;
}

class Hearsim final : public Aead {
 public:
  explicit Hearsim(Text key)
      : engine_(chosen_gcm()(std::as_bytes(key).data(), static_cast<int>(8 * key.size()))) {}

  bool seal(const std::uint8_t* nonce, Text plain, std::uint8_t* sealed) override {
    auto* out = reinterpret_cast<std::byte*>(sealed);
    engine_->seal(nonce_from(nonce), {}, std::as_bytes(plain), out, out + plain.size());
    return true;
  }

  bool open(const std::uint8_t* nonce, Text sealed, std::uint8_t* plain) override {
    const Gcm::Bytes cipher = std::as_bytes(sealed.first(sealed.size() - kTagBytes));
    return engine_->open(nonce_from(nonce), {}, cipher, reinterpret_cast<std::byte*>(plain),
                         cipher.data() + cipher.size());
  }

 private:
  std::unique_ptr<GcmEngine> engine_;
};

}  // namespace

Aead* hear_make_aead(Text key) {
  return new Hearsim(key);
}

}  // namespace hear::bench
