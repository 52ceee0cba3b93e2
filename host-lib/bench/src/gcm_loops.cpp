// Bare AES-128-GCM, by the library's choice of engine or by OpenSSL's.
#include <array>

#include "buffer.hpp"
#include "hear/error.hpp"
#include "loops.hpp"

namespace hear::bench {
namespace {

struct Message {
  Message(GcmFactory factory, std::size_t bytes) : make(factory), plain(bytes), cipher(bytes) {
    set_key();
    seal();
  }

  void set_key() { engine = make(key.bytes().data(), 128); }

  void seal() {
    ++nonce.counter;
    engine->seal(nonce, {}, plain.bytes(), cipher.data(), tag.data());
  }

  void open() {
    if (!engine->open(nonce, {}, cipher.bytes(), plain.data(), tag.data())) {
      throw Error(Failure::authentication, "AES-GCM rejected a message that it had sealed");
    }
  }

  GcmFactory make;
  Secret key = Secret::from_seed(1);
  std::unique_ptr<GcmEngine> engine;
  Gcm::Nonce nonce{};
  Buffer plain;
  Buffer cipher;
  std::array<std::byte, Gcm::kTagBytes> tag{};
};

}  // namespace

Loop gcm_seal_loop(GcmFactory make, std::size_t plain_bytes) {
  return repeat(std::make_shared<Message>(make, plain_bytes), [](Message& each) { each.seal(); });
}

Loop gcm_open_loop(GcmFactory make, std::size_t plain_bytes) {
  return repeat(std::make_shared<Message>(make, plain_bytes), [](Message& each) { each.open(); });
}

Loop gcm_new_key_loop(GcmFactory make, std::size_t plain_bytes) {
  return repeat(std::make_shared<Message>(make, plain_bytes), [](Message& each) {
    each.set_key();
    each.seal();
  });
}

}  // namespace hear::bench
