#include "hear/gcm.hpp"

#include <cstring>

#include "openssl_util.hpp"

namespace hear {
namespace {

const EVP_CIPHER* cipher_for(int key_bits) {
  if (key_bits != 128 && key_bits != 256) refuse("key_bits: AES-GCM takes 128 or 256");
  return key_bits == 128 ? EVP_aes_128_gcm() : EVP_aes_256_gcm();
}

}  // namespace

Gcm::Gcm(const Secret& key, int key_bits)
    : cipher_(std::make_unique<Cipher>(cipher_for(key_bits), key.bytes().data())) {}
Gcm::Gcm(Gcm&&) noexcept = default;
Gcm::~Gcm() = default;

void Gcm::prepare(bool sealing, Nonce nonce) {
  if (prepared_ == std::pair(sealing, nonce)) return;
  std::byte bytes[12];
  std::memcpy(bytes, &nonce.counter, 8);
  std::memcpy(bytes + 8, &nonce.part, 4);
  check_openssl(EVP_CipherInit_ex(cipher_->get(), nullptr, nullptr, nullptr, as_uchar(bytes),
                                  sealing ? 1 : 0) == 1,
                "setting a nonce");
  prepared_ = {sealing, nonce};
}

void Gcm::run(bool sealing, Nonce nonce, Bytes context, Bytes in, std::byte* out) {
  prepare(sealing, nonce);
  prepared_.reset();
  if (!context.empty()) cipher_->update(context.data(), context.size(), nullptr);
  if (!in.empty()) cipher_->update(in.data(), in.size(), out);
}

bool Gcm::finish() {
  unsigned char none[1];
  int written = 0;
  return EVP_CipherFinal_ex(cipher_->get(), none, &written) == 1;
}

void Gcm::seal(Nonce nonce, Bytes context, Bytes in, std::byte* out, std::byte* tag) {
  run(true, nonce, context, in, out);
  check_openssl(
      finish() && EVP_CIPHER_CTX_ctrl(cipher_->get(), EVP_CTRL_GCM_GET_TAG, kTagBytes, tag) == 1,
      "sealing");
}

bool Gcm::open(Nonce nonce, Bytes context, Bytes in, std::byte* out, const std::byte* tag) {
  run(false, nonce, context, in, out);
  auto* expected = const_cast<std::byte*>(tag);
  if (EVP_CIPHER_CTX_ctrl(cipher_->get(), EVP_CTRL_GCM_SET_TAG, kTagBytes, expected) == 1 &&
      finish()) {
    return true;
  }
  if (!in.empty()) wipe(out, in.size());
  return false;
}

}  // namespace hear
