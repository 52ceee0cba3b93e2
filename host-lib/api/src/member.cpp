#include "hear/api/member.hpp"

#include <pthread.h>

#include <algorithm>

namespace hear::api {
namespace {

// How many forks lie between this process and the one that first made a key.
std::atomic<unsigned> forks = 0;

unsigned watch_forks() {
  static const int failed = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  if (failed != 0) throw Error(Failure::system, "could not register a fork handler");
  return forks;
}

void require_ranks(std::uint32_t ranks) {
  if (ranks < 1 || ranks > kMaxRanks) {
    refuse("ranks: there must be between 1 and " + std::to_string(kMaxRanks));
  }
}

}  // namespace

std::vector<std::shared_ptr<Member>> Member::local(std::uint32_t ranks) {
  require_ranks(ranks);
  const Secret key = Secret::random();
  std::vector<std::shared_ptr<Member>> members(ranks);
  for (std::uint32_t rank = 0; rank < ranks; ++rank) {
    members[rank] = std::make_shared<Member>(rank, ranks);
    members[rank]->adopt(key);
  }
  return members;
}

Member::Member(std::uint32_t rank, std::uint32_t ranks)
    : rank_(rank), ranks_(ranks), forks_(watch_forks()) {
  require_ranks(ranks);
  if (rank >= ranks) {
    refuse("rank: " + std::to_string(rank) + " is not below " + std::to_string(ranks) + " ranks");
  }
  random_bytes(nonce_);
}

void Member::connect(In secret, In nonces) {
  require_same_process();
  const std::lock_guard lock(mutex_);
  if (connected_) {
    throw Error(Failure::reuse, "communicator: it already has a key; make a new one to rekey");
  }
  if (secret.size() < kMinSecretBytes) {
    refuse("secret: it must have at least " + std::to_string(kMinSecretBytes) + " random bytes");
  }
  require_bytes("nonces", nonces.size(), ranks_ * kNonceBytes);
  if (!std::ranges::equal(nonces.subspan(rank_ * kNonceBytes, kNonceBytes), nonce_)) {
    refuse("nonces: place " + std::to_string(rank_) +
           " does not hold this rank's own; gather them anew, in rank order");
  }
  for (std::size_t rank = 0; rank < ranks_; ++rank) {
    if (std::ranges::equal(nonces.subspan(rank * kNonceBytes, kNonceBytes), decltype(nonce_){})) {
      refuse("nonces: place " + std::to_string(rank) + " holds only zeros; gather every rank's");
    }
  }
  adopt(Secret::from_nonces(secret, nonces));
}

void Member::adopt(const Secret& key) {
  const Secret name = key.derive("public key id");
  std::copy_n(name.bytes().begin(), key_id_.size(), key_id_.begin());
  communicator_.emplace(key, rank_, ranks_);
  connected_ = true;
}

void Member::require_same_process() const {
  if (forks_ != forks.load(std::memory_order_relaxed)) {
    throw Error(Failure::reuse,
                "communicator: a forked child would repeat its parent's pads; make a new one here");
  }
}

void Member::require_key() const {
  require_same_process();
  if (!connected_) refuse("communicator: it has no key yet; connect it first");
}

Communicator& Member::communicator() {
  require_key();
  return *communicator_;
}

const Member::KeyId& Member::key_id() const {
  require_key();
  return key_id_;
}

}  // namespace hear::api
