// One edge of the tree down which rank 0 passes a new secret. It knows no MPI.
//
// Each edge has an X25519 exchange of its own, mixed with the pre-shared key and bound to the job.
// The secret crosses it sealed, with rank 0's settings.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/job.hpp"
#include "base/options.hpp"
#include "hear/key_agreement.hpp"
#include "hear/sealed.hpp"
#include "hear/secret.hpp"

namespace hear::shim {

// What a key exchange is for. Two ranks complete one only if they agree on this, so whoever
// redirects their traffic cannot join them to another exchange under the same key file.
struct Binding {
  std::string occasion;
  // `members` and `job` are empty for a communicator that reaches another job.
  std::vector<int> members;  // as ranks of the job
  JobIdentity job;
};

// A binomial tree, whose root is rank 0. The child with the largest subtree comes first.
constexpr int parent_in_key_tree(int rank) {
  return rank & (rank - 1);
}
std::vector<int> children_in_key_tree(int rank, int ranks);

// The secret and rank 0's shared settings, which each rank hands to its children.
class Handover {
 public:
  // With a new secret.
  explicit Handover(const Options& chosen);
  Handover(const Handover&) = default;
  Handover& operator=(const Handover&) = delete;
  ~Handover() { wipe(material_.data(), material_.size()); }

  Secret secret() const { return Secret::from_material(material_); }

 private:
  friend class KeyEdge;
  Handover() = default;

  std::array<std::byte, Secret::kBytes> material_{};
  std::array<char, 2016> settings_{};
};
using SealedHandover = std::array<std::byte, sealed_size(sizeof(Handover))>;

// What each end of an edge sends first, in the clear. Both greetings enter the edge's key.
struct Greeting {
  std::array<char, 32> build{};
  KeyAgreement::PublicKey public_key{};
  JobIdentity job;
};

// This rank's end of the edge to `peer`, which is its parent or one of its children. `chosen` must
// outlive it.
class KeyEdge {
 public:
  KeyEdge(const Options& chosen, Binding binding, int rank, int peer, int ranks);

  const Greeting& greeting() const { return own_; }
  // Takes the peer's greeting, and derives the edge's key. Call it once, before `seal` or `open`.
  // Throws if the peer is of another build or another job.
  void meet(const Greeting& theirs);

  SealedHandover seal(const Handover& handover);
  // Throws if the two ends differ in their binding or key file, if the exchange was tampered with,
  // or if this rank's shared settings differ from rank 0's.
  Handover open(const SealedHandover& sealed);

 private:
  bool is_parent() const { return rank_ < peer_; }
  Sealer& sealer();
  Envelope envelope() const;

  const Options& chosen_;
  Binding binding_;
  int rank_;
  int peer_;
  int ranks_;
  KeyAgreement agreement_;
  Greeting own_;
  std::optional<Sealer> sealer_;
};

}  // namespace hear::shim
