#include <cstring>
#include <optional>
#include <utility>

#include "gcm/engine.hpp"
#include "openssl_util.hpp"

namespace hear {
namespace {

class OpenSslGcm final : public GcmEngine {
 public:
  OpenSslGcm(const std::byte* key, int key_bits)
      : cipher_(key_bits == 128 ? EVP_aes_128_gcm() : EVP_aes_256_gcm(), key) {}

  void seal(Gcm::Nonce nonce, Gcm::Bytes context, Gcm::Bytes in, std::byte* out,
            std::byte* tag) override {
    run(true, nonce, context, in, out);
    check_openssl(finish() && control_tag(EVP_CTRL_GCM_GET_TAG, tag), "sealing");
  }

  bool open(Gcm::Nonce nonce, Gcm::Bytes context, Gcm::Bytes in, std::byte* out,
            const std::byte* tag) override {
    run(false, nonce, context, in, out);
    return control_tag(EVP_CTRL_GCM_SET_TAG, const_cast<std::byte*>(tag)) && finish();
  }

  void prepare(bool sealing, Gcm::Nonce nonce) override {
    if (prepared_ == std::pair(sealing, nonce)) return;
    std::byte bytes[12];
    std::memcpy(bytes, &nonce.counter, 8);
    std::memcpy(bytes + 8, &nonce.part, 4);
    check_openssl(EVP_CipherInit_ex(cipher_.get(), nullptr, nullptr, nullptr, as_uchar(bytes),
                                    sealing ? 1 : 0) == 1,
                  "setting a nonce");
    prepared_ = {sealing, nonce};
  }

 private:
  void run(bool sealing, Gcm::Nonce nonce, Gcm::Bytes context, Gcm::Bytes in, std::byte* out) {
    prepare(sealing, nonce);
    prepared_.reset();
    if (!context.empty()) cipher_.update(context.data(), context.size(), nullptr);
    if (!in.empty()) cipher_.update(in.data(), in.size(), out);
  }

  bool finish() {
    unsigned char none[1];
    int written = 0;
    return EVP_CipherFinal_ex(cipher_.get(), none, &written) == 1;
  }

  bool control_tag(int command, std::byte* tag) {
    return EVP_CIPHER_CTX_ctrl(cipher_.get(), command, Gcm::kTagBytes, tag) == 1;
  }

  Cipher cipher_;
  std::optional<std::pair<bool, Gcm::Nonce>> prepared_;
};

}  // namespace

std::unique_ptr<GcmEngine> make_openssl_gcm(const std::byte* key, int key_bits) {
  return std::make_unique<OpenSslGcm>(key, key_bits);
}

}  // namespace hear
