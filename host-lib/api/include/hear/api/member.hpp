// One rank's key. Both `local` and `connect` mix in fresh randomness, so no key is ever made twice.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "hear/api/buffers.hpp"
#include "hear/call.hpp"

namespace hear::api {

inline constexpr std::size_t kNonceBytes = 32;
inline constexpr std::size_t kMinSecretBytes = 16;

class Member {
 public:
  using KeyId = std::array<std::byte, 16>;

  // Every rank of a new random key.
  static std::vector<std::shared_ptr<Member>> local(std::uint32_t ranks);

  // Has no key until `connect`.
  Member(std::uint32_t rank, std::uint32_t ranks);

  std::uint32_t rank() const { return rank_; }
  std::uint32_t ranks() const { return ranks_; }
  In nonce() const { return nonce_; }
  void connect(In secret, In nonces);

  // The next three functions throw before there is a key. They also throw in a forked child, which
  // would repeat its parent's counters.
  Communicator& communicator();
  // Public, and equal on ranks that have the same key.
  const KeyId& key_id() const;
  void require_key() const;

 private:
  void adopt(const Secret& key);
  void require_same_process() const;

  std::uint32_t rank_;
  std::uint32_t ranks_;
  unsigned forks_;
  std::array<std::byte, kNonceBytes> nonce_{};
  KeyId key_id_{};
  std::mutex mutex_;
  std::atomic<bool> connected_ = false;
  std::optional<Communicator> communicator_;
};

}  // namespace hear::api
