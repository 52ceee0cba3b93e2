// The spy behind the shim changes what a collective delivers.
#include <algorithm>

#include "collective_forms.hpp"
#include "payload.hpp"
#include "preloads/spy.hpp"
#include "watched.hpp"

using namespace harness;

namespace {

enum class Change { none, altered, replayed, reordered, truncated, redirected };

// Rank 1 is the victim of four broadcasts, of which the first two are on another communicator. Each
// is a head and two pieces of one size. The part that is changed, in the last, is number `victim`.
void tamper(Change change, std::size_t victim) {
  constexpr int kBytes = 96 + (512 << 10);
  constexpr std::size_t kParts = 3;
  const Watched other;
  const Watched watched;
  std::vector<Bytes> parts;
  const std::size_t place = 3 * kParts + victim;
  const spy::Editor edit = [&](std::span<char> delivered) {
    Bytes& part = parts.emplace_back(delivered.data(), delivered.size());
    if (parts.size() != place + 1) return;
    if (change == Change::altered) part[part.size() / 2] ^= 1;
    if (change == Change::replayed) part = parts[place - kParts];
    if (change == Change::reordered) part = parts[place - 1];
    if (change == Change::truncated) part.replace(part.size() - 32, 32, 32, '\0');
    if (change == Change::redirected) part = parts[place - 2 * kParts];
    if (CHECK(part.size() == delivered.size())) std::ranges::copy(part, delivered.begin());
  };
  const auto set_editor = preloaded<decltype(spy_edit_broadcasts)>("spy_edit_broadcasts");
  if (rank_in() == 1) set_editor(&edit);
  for (int i = 0; i < 4; ++i) {
    Bytes data = rank_in() == 0 ? payload(kBytes, 1) : blank(kBytes);
    const int result =
        MPI_Bcast(data.data(), kBytes, MPI_BYTE, 0, i < 2 ? other.comm : watched.comm);
    const bool hit = rank_in() == 1 && change != Change::none && i == 3;
    CHECK(hit ? refused(result, MPI_ERR_OTHER) && data == Bytes(kBytes, '\0')
              : result == MPI_SUCCESS && data == payload(kBytes, 1));
  }
  set_editor(nullptr);
}

// Returns `collective()`. On `sender`, each message to `receiver` that is too long for a frame is
// altered.
int with_bodies_altered(int sender, int receiver, const auto& collective) {
  if (rank_in() != sender) return collective();
  const auto capture = preloaded<decltype(spy_capture)>("spy_capture");
  std::vector<spy::Packet> packets;
  capture(&packets);
  const int result = collective();
  capture(nullptr);
  std::vector<MPI_Request> requests(packets.size());
  for (std::size_t i = 0; i < packets.size(); ++i) {
    if (packets[i].to == receiver && packets[i].bytes.size() > 4000) packets[i].bytes[99] ^= 1;
    preloaded<decltype(spy_inject)>("spy_inject")(packets[i], &requests[i]);
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  return result;
}

}  // namespace

// Needs nine ranks. Ranks 4 to 7 are a subtree, whose message to or from the root is altered.
CASE(tampered_trees) {
  constexpr int kBlock = 1024;
  const Watched watched;
  const Form form = Form::nonblocking;
  const auto is_hit = [](int rank) { return rank >= 4 && rank < 8; };
  const auto ends_as = [](bool fails, int result) {
    return fails ? refused(result, MPI_ERR_OTHER) : result == MPI_SUCCESS;
  };
  const bool hit = is_hit(rank_in());
  Bytes all;
  Bytes sound_part;
  for (int rank = 0; rank < size_of(); ++rank) {
    all += payload(kBlock, rank);
    sound_part += is_hit(rank) ? Bytes(kBlock, '\0') : payload(kBlock, rank);
  }

  Bytes row = rank_in() == 0 ? all : blank(all.size());
  const int bytes = static_cast<int>(all.size());
  CHECK(ends_as(hit, with_bodies_altered(0, 4, [&] {
                  return RUN(Bcast, Ibcast, row.data(), bytes, MPI_BYTE, 0, watched.comm);
                })));
  CHECK(row == (hit ? Bytes(bytes, '\0') : all));

  Bytes own = blank(kBlock);
  CHECK(ends_as(hit, with_bodies_altered(0, 4, [&] {
                  return RUN(Scatter, Iscatter, all.data(), kBlock, MPI_BYTE, own.data(), kBlock,
                             MPI_BYTE, 0, watched.comm);
                })));
  CHECK(own == (hit ? Bytes(kBlock, '\0') : payload(kBlock, rank_in())));

  own = payload(kBlock, rank_in());
  CHECK(ends_as(rank_in() == 0, with_bodies_altered(4, 0, [&] {
                  return RUN(Gather, Igather, own.data(), kBlock, MPI_BYTE, row.data(), kBlock,
                             MPI_BYTE, 0, watched.comm);
                })));
  CHECK(rank_in() != 0 || row == sound_part);
}

// Needs three ranks.
CASE(tampered_broadcasts) {
  for (const Change change : {Change::none, Change::altered, Change::replayed, Change::reordered,
                              Change::truncated, Change::redirected}) {
    tamper(change, 2);
    if (change != Change::reordered) tamper(change, 0);
  }
}
