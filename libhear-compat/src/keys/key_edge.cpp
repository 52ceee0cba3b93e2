#include "keys/key_edge.hpp"

#include <algorithm>
#include <bit>
#include <sstream>
#include <utility>

#include "hear/error.hpp"

namespace hear::shim {
namespace {

void require_same_settings(const std::string& of_first_rank, const std::string& of_this_rank) {
  std::istringstream theirs(of_first_rank);
  std::istringstream ours(of_this_rank);
  for (std::string first, own; std::getline(ours, own);) {
    if (std::getline(theirs, first) && first == own) continue;
    refuse(std::string("ranks disagree on a setting: rank 0 has ")
               .append(first)
               .append(" and this rank ")
               .append(own)
               .append("; give all ranks the same"));
  }
}

}  // namespace

std::vector<int> children_in_key_tree(int rank, int ranks) {
  const int subtree = rank == 0 ? static_cast<int>(std::bit_ceil<unsigned>(ranks)) : rank & -rank;
  std::vector<int> children;
  for (int step = subtree / 2; step > 0; step /= 2) {
    if (rank + step < ranks) children.push_back(rank + step);
  }
  return children;
}

Handover::Handover(const Options& chosen) {
  random_bytes(material_);
  chosen.shared.copy(settings_.data(), settings_.size() - 1);
}

KeyEdge::KeyEdge(const Options& chosen, Binding binding, int rank, int peer, int ranks)
    : chosen_(chosen),
      binding_(std::move(binding)),
      rank_(rank),
      peer_(peer),
      ranks_(ranks),
      own_{.build = {"hear " HEAR_VERSION ", message format 3"},
           .public_key = agreement_.public_key(),
           .job = binding_.job} {}

void KeyEdge::meet(const Greeting& theirs) {
  // A second sealer under the same key would repeat the first one's nonces.
  if (sealer_) throw Error(Failure::reuse, "an edge of a key exchange serves once");
  const std::string other = "rank " + std::to_string(peer_);
  if (theirs.build != own_.build) {
    refuse(other +
           " runs another build of hearsim, or the key exchange was tampered with; give "
           "every node the same libhear.so or Python package");
  }
  const std::optional<std::string> difference = own_.job.difference_from(theirs.job);
  if (difference && !chosen_.pre_shared_key.empty()) {
    refuse(other + " belongs to another job, or the key exchange was tampered with: " +
           *difference + ". If it is one job, give that variable one value on all ranks");
  }
  const Field sent(std::as_bytes(std::span(&own_, 1)));
  const Field received(std::as_bytes(std::span(&theirs, 1)));
  const Secret key =
      agreement_.agree(theirs.public_key, chosen_.pre_shared_key)
          .derive("edge", {std::as_bytes(std::span(binding_.occasion)),
                           std::as_bytes(std::span(binding_.members)),
                           is_parent() ? sent : received, is_parent() ? received : sent});
  sealer_.emplace(key, is_parent() ? 0 : 1, 2);
}

Sealer& KeyEdge::sealer() {
  if (!sealer_) refuse("an edge of a key exchange needs its peer's greeting first");
  return *sealer_;
}

// The envelope authenticates the child's rank, so nobody can make two processes take the same rank.
Envelope KeyEdge::envelope() const {
  return {0, 1, static_cast<std::uint64_t>(std::max(rank_, peer_)),
          static_cast<std::uint64_t>(ranks_)};
}

SealedHandover KeyEdge::seal(const Handover& handover) {
  SealedHandover sealed{};
  sealer().seal(envelope(), std::as_bytes(std::span(&handover, 1)), sealed.data());
  return sealed;
}

Handover KeyEdge::open(const SealedHandover& sealed) {
  Sealer& edge = sealer();
  Handover handover;
  try {
    edge.open(envelope(), sealed, reinterpret_cast<std::byte*>(&handover));
  } catch (const Error&) {
    throw Error(Failure::authentication,
                "the key exchange with rank " + std::to_string(peer_) +
                    " failed authentication: HEAR_KEY_FILE differs between the two, or the "
                    "exchange was tampered with");
  }
  handover.settings_.back() = '\0';
  require_same_settings(handover.settings_.data(), chosen_.shared);
  return handover;
}

}  // namespace hear::shim
