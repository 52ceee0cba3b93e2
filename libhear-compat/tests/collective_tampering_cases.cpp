// The spy behind the shim changes what a broadcast delivers to rank 1. It needs three ranks.
#include <algorithm>

#include "payload.hpp"
#include "preloads/spy.hpp"
#include "watched.hpp"

using namespace harness;

namespace {

enum class Change { none, altered, replayed, reordered, truncated, redirected };

// Four broadcasts, of which the first two are on another communicator. Each is a head and two
// pieces of one size. `victim` is one of those three, in the last broadcast.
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

}  // namespace

CASE(tampered_broadcasts) {
  for (const Change change : {Change::none, Change::altered, Change::replayed, Change::reordered,
                              Change::truncated, Change::redirected}) {
    tamper(change, 2);
    if (change != Change::reordered) tamper(change, 0);
  }
}
