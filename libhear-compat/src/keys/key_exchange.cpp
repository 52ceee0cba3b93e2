// Rank 0 draws the secret and passes it down a binomial tree. Each edge has an X25519 exchange of
// its own, mixed with the pre-shared key and bound to the job, and the secret crosses it sealed,
// with the settings.
#include "keys/key_exchange.hpp"

#include <algorithm>
#include <bit>
#include <sstream>

#include "base/failure.hpp"
#include "base/options.hpp"
#include "hear/error.hpp"
#include "hear/key_agreement.hpp"
#include "hear/sealed.hpp"

namespace hear::shim {
namespace {

constexpr int kTag = 100;

struct Handover {
  std::array<std::byte, Secret::kBytes> material{};
  std::array<char, 2016> settings{};
  ~Handover() { wipe(material.data(), material.size()); }
};
using SealedHandover = std::array<std::byte, sealed_size(sizeof(Handover))>;

// What each end of an edge sends first, in the clear. Both greetings enter the edge's key.
struct Greeting {
  std::array<char, 32> build{"hear " HEAR_VERSION ", message format 3"};
  KeyAgreement::PublicKey public_key{};
  JobIdentity job;
};

Secret agree_with(int peer, bool is_parent, MPI_Comm comm, const Binding& binding) {
  const KeyAgreement agreement;
  const Greeting own{.public_key = agreement.public_key(), .job = binding.job};
  const Field sent(std::as_bytes(std::span(&own, 1)));
  Greeting theirs;
  check(HEAR_REAL(Sendrecv)(&own, sizeof(own), MPI_BYTE, peer, kTag, &theirs, sizeof(theirs),
                            MPI_BYTE, peer, kTag, comm, MPI_STATUS_IGNORE));
  const std::string other = "rank " + std::to_string(peer);
  if (theirs.build != own.build) {
    refuse(other +
           " runs another build of the shim, or the key exchange was tampered with; give "
           "every node the same libhear.so");
  }
  const std::optional<std::string> difference = own.job.difference_from(theirs.job);
  if (difference && !options().pre_shared_key.empty()) {
    refuse(other + " belongs to another job, or the key exchange was tampered with: " +
           *difference + ". If it is one job, give that variable one value on all ranks");
  }
  const Field received(std::as_bytes(std::span(&theirs, 1)));
  return agreement.agree(theirs.public_key, options().pre_shared_key)
      .derive("edge", {std::as_bytes(std::span(binding.occasion)),
                       std::as_bytes(std::span(binding.members)), is_parent ? sent : received,
                       is_parent ? received : sent});
}

// The child's place is authenticated, so nobody can make two ranks take the same one.
Envelope envelope_for(int child, int ranks) {
  return {0, 1, static_cast<std::uint64_t>(child), static_cast<std::uint64_t>(ranks)};
}

void require_same_settings(const Handover& handover) {
  std::istringstream theirs(handover.settings.data());
  std::istringstream ours(options().shared);
  for (std::string first, own; std::getline(ours, own);) {
    if (std::getline(theirs, first) && first == own) continue;
    refuse(std::string("ranks disagree on a setting: rank 0 has ")
               .append(first)
               .append(" and this rank ")
               .append(own)
               .append("; give all ranks the same"));
  }
}

void receive_from(int parent, int rank, int ranks, MPI_Comm comm, const Binding& binding,
                  Handover& handover) {
  Sealer edge(agree_with(parent, false, comm, binding), 1, 2);
  SealedHandover sealed{};
  check(HEAR_REAL(Recv)(sealed.data(), sizeof(sealed), MPI_BYTE, parent, kTag, comm,
                        MPI_STATUS_IGNORE));
  try {
    edge.open(envelope_for(rank, ranks), sealed, reinterpret_cast<std::byte*>(&handover));
  } catch (const Error&) {
    throw Error(Failure::authentication,
                "the key exchange with rank " + std::to_string(parent) +
                    " failed authentication: HEAR_KEY_FILE differs between the two, or the "
                    "exchange was tampered with");
  }
  require_same_settings(handover);
}

void send_to(int child, int ranks, MPI_Comm comm, const Binding& binding,
             const Handover& handover) {
  SealedHandover sealed{};
  Sealer(agree_with(child, true, comm, binding), 0, 2)
      .seal(envelope_for(child, ranks), std::as_bytes(std::span(&handover, 1)), sealed.data());
  check(HEAR_REAL(Send)(sealed.data(), sizeof(sealed), MPI_BYTE, child, kTag, comm));
}

}  // namespace

Secret exchange_keys(MPI_Comm comm, const Binding& binding) {
  int rank = 0;
  int ranks = 0;
  PMPI_Comm_rank(comm, &rank);
  PMPI_Comm_size(comm, &ranks);
  Handover handover;
  if (rank == 0) {
    random_bytes(handover.material);
    options().shared.copy(handover.settings.data(), handover.settings.size() - 1);
  } else {
    receive_from(rank & (rank - 1), rank, ranks, comm, binding, handover);
  }
  const int subtree = rank == 0 ? static_cast<int>(std::bit_ceil<unsigned>(ranks)) : rank & -rank;
  for (int step = subtree / 2; step > 0; step /= 2) {
    if (rank + step < ranks) send_to(rank + step, ranks, comm, binding, handover);
  }
  // No rank goes on while another may still fail.
  check(HEAR_REAL(Barrier)(comm));
  return Secret::from_material(handover.material);
}

}  // namespace hear::shim
