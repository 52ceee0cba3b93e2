#include "collective/broadcast.hpp"

#include "base/buffer.hpp"
#include "base/failure.hpp"
#include "hear/error.hpp"
#include "runtime/report.hpp"

namespace hear::shim {
namespace {

constexpr std::size_t kPieceBytes = std::size_t{256} << 10;
// With the length, this keeps a broadcast's envelopes apart from a reduction's.
constexpr std::uint64_t kBroadcastMark = std::uint64_t{1} << 63;

}  // namespace

int broadcast(Channel& channel, const Layout& data, int root) {
  const Geometry& geometry = channel.context.geometry;
  if (geometry.local.size == 1 || data.bytes() == 0) return MPI_SUCCESS;
  const bool is_root = geometry.rank == root;
  if (is_root) count_sealed(Traffic::collective, data.bytes());
  Sealer& sealer = channel.keys.sealer();
  Cursor cursor(data);
  const std::size_t largest = std::min(data.bytes(), kPieceBytes);
  const Buffer wire(sealed_size(largest));
  const Buffer packed(data.contiguous() != nullptr ? 0 : largest);
  const std::uint64_t number = channel.broadcasts++;
  bool authentic = true;
  for (std::size_t offset = 0; offset < data.bytes(); offset += kPieceBytes) {
    const std::size_t bytes = std::min(kPieceBytes, data.bytes() - offset);
    const Envelope envelope{static_cast<std::uint32_t>(root), kEveryRank, offset, number,
                            kBroadcastMark | data.bytes()};
    if (is_root)
      sealer.seal(envelope, {cursor.read(offset, {packed.data(), bytes}), bytes}, wire.data());
    check(HEAR_REAL(Bcast)(wire.data(), static_cast<int>(sealed_size(bytes)), MPI_BYTE, root,
                           channel.collectives));
    if (is_root || !authentic) continue;
    try {
      std::byte* place = data.contiguous() != nullptr ? data.contiguous() + offset : packed.data();
      sealer.open(envelope, {wire.data(), sealed_size(bytes)}, place);
      if (place == packed.data()) cursor.write(offset, {place, bytes});
    } catch (const Error& error) {
      if (error.failure() != Failure::authentication) throw;
      say("a broadcast from rank " + std::to_string(root) + ": " + error.what());
      authentic = false;
    }
  }
  if (!authentic) cursor.wipe(data.bytes());
  cursor.flush();
  return authentic ? MPI_SUCCESS : MPI_ERR_OTHER;
}

}  // namespace hear::shim
