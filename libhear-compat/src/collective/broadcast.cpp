// A broadcast starts with a head, which holds the root's length and the first bytes. The rest
// follows in pieces. In a blocking call the root seals each once, and the library broadcasts that.
// The other forms pass sealed messages down a tree, and so need no place among the library's calls.
#include "collective/broadcast.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <string>
#include <vector>

#include "base/buffer.hpp"
#include "collective/binomial_tree.hpp"
#include "hear/error.hpp"
#include "runtime/report.hpp"

namespace hear::shim {
namespace {

constexpr std::size_t kPieceBytes = std::size_t{256} << 10;

template <std::size_t Room>
struct Head {
  std::size_t data_bytes() const { return std::min<std::size_t>(length, Room); }
  std::span<std::byte> bytes() { return std::as_writable_bytes(std::span(this, 1)); }

  void read_from(Cursor& cursor) {
    length = cursor.layout().bytes();
    if (length > 0) cursor.copy_out(0, {data.data(), data_bytes()});
  }
  void write_to(Cursor& cursor) const { cursor.write(0, {data.data(), data_bytes()}); }

  std::uint64_t length = 0;
  std::array<std::byte, Room> data{};
};

// Where a piece lies in the program's memory. Null if it has to be packed, or does not fit.
std::byte* place_of(const Layout& data, std::size_t offset, std::size_t bytes) {
  return data.contiguous() != nullptr && offset + bytes <= data.bytes() ? data.contiguous() + offset
                                                                        : nullptr;
}

int finish(const Context& context, Cursor& cursor, bool is_authentic, std::size_t length) {
  if (!is_authentic) cursor.wipe(cursor.layout().bytes());
  if (!is_authentic) return MPI_ERR_OTHER;
  if (length > cursor.layout().bytes()) return MPI_ERR_TRUNCATE;
  // The standard asks for equal lengths. Open MPI accepts a shorter one at the root, and MPICH not.
  if (kIsOpenMpi || length == cursor.layout().bytes()) return MPI_SUCCESS;
  // MPICH's error class does not name the cause, so print it if the job is about to end.
  if (context.errors_are_fatal()) counts_differ("a broadcast");
  return MPI_ERR_OTHER;
}

int through_library(CollectiveCall& call, const Layout& data, int root) {
  const bool is_root = call.geometry().rank == root;
  if (is_root && data.bytes() > 0) count_sealed(Traffic::collective, data.bytes());
  Sealer& sealer = call.keys().sealer();
  bool is_authentic = true;
  // Reads `plain` on the root, and fills it on the others.
  const auto pass = [&](std::size_t offset, std::span<std::byte> plain, std::byte* wire) {
    const Envelope envelope{static_cast<std::uint32_t>(root), kEveryRank, call.index, offset};
    const std::size_t wire_bytes = sealed_size(plain.size());
    if (is_root) sealer.seal(envelope, plain, wire);
    call.check(
        HEAR_REAL(Bcast)(wire, static_cast<int>(wire_bytes), MPI_BYTE, root, call.context->comm));
    if (is_root || !is_authentic) return;
    try {
      sealer.open(envelope, {wire, wire_bytes}, plain.data());
    } catch (const Error& error) {
      if (error.failure() != Failure::authentication) throw;
      say("a broadcast from rank " + std::to_string(root) + ": " + error.what());
      is_authentic = false;
    }
  };

  call.context->call_order.wait_until_idle();
  Cursor cursor(data);
  Head<96> head;  // 128 bytes once sealed
  std::array<std::byte, sealed_size(sizeof(head))> sealed_head{};
  if (is_root) head.read_from(cursor);
  pass(0, head.bytes(), sealed_head.data());
  // Without the root's length, this rank's own is the best guess at the calls that follow.
  if (!is_authentic) head.length = data.bytes();
  if (!is_root) head.write_to(cursor);

  const std::size_t largest = std::min(head.length - head.data_bytes(), kPieceBytes);
  const Buffer wire(sealed_size(largest));
  const Buffer packed(place_of(data, 0, head.length) != nullptr ? 0 : largest);
  for (std::size_t offset = head.data_bytes(); offset < head.length; offset += kPieceBytes) {
    const std::size_t bytes = std::min(kPieceBytes, head.length - offset);
    std::byte* place = place_of(data, offset, bytes);
    const std::span plain(place != nullptr ? place : packed.data(), bytes);
    if (is_root && place == nullptr) cursor.copy_out(offset, plain);
    pass(offset, plain, wire.data());
    if (!is_root && place == nullptr && is_authentic) cursor.write(offset, plain);
  }
  return finish(*call.context, cursor, is_authentic, head.length);
}

// A rank that has lost the head or a piece passes on an empty message in its place.
Task<int> down_tree(CollectiveCall& call, const Layout& data, int root) {
  constexpr std::size_t kTreePieceBytes = 4 * kPieceBytes;
  const BinomialTree tree(call.geometry(), root);
  std::vector<OperationPtr> sends;
  int send_error = MPI_SUCCESS;
  bool is_authentic = true;
  const auto pass_on = [&](std::span<std::byte> bytes) {
    const Layout message(is_authentic ? bytes : bytes.first(0));
    for (const BinomialTree::Subtree& child : tree.children | std::views::reverse)
      sends.push_back(call.send(tree.rank_at(child.position), message));
  };

  Cursor cursor(data);
  Head<512> head;
  if (tree.is_root()) {
    head.read_from(cursor);
  } else {
    const OperationPtr receiving = call.receive(tree.parent(), Layout(head.bytes()));
    co_await receiving->ended;
    is_authentic = receiving->outcome.error == MPI_SUCCESS && receiving->outcome.bytes > 0;
    if (!is_authentic) head.length = 0;
    head.write_to(cursor);
  }
  pass_on(head.bytes().first(sizeof(head.length) + head.data_bytes()));

  // A piece is sent on while the next arrives, so packing alternates between two buffers.
  const std::size_t largest = std::min(head.length - head.data_bytes(), kTreePieceBytes);
  const Buffer packed(place_of(data, 0, head.length) != nullptr ? 0 : 2 * largest);
  for (std::size_t offset = head.data_bytes(); offset < head.length; offset += kTreePieceBytes) {
    const std::size_t bytes = std::min(kTreePieceBytes, head.length - offset);
    std::byte* place = place_of(data, offset, bytes);
    const std::span plain(
        place != nullptr ? place : packed.data() + offset / kTreePieceBytes % 2 * largest, bytes);
    if (tree.is_root()) {
      if (place == nullptr) cursor.copy_out(offset, plain);
    } else {
      const OperationPtr receiving = call.receive(tree.parent(), Layout(plain));
      co_await receiving->ended;
      is_authentic &= receiving->outcome.error == MPI_SUCCESS && receiving->outcome.bytes == bytes;
      if (place == nullptr && is_authentic) cursor.write(offset, plain);
    }
    Task<int> earlier = wait_for_all(sends);
    const int error = co_await earlier;
    send_error = first_error(send_error, error);
    sends.clear();
    pass_on(plain);
  }
  Task<int> last = wait_for_all(sends);
  const int error = co_await last;
  co_return first_error(finish(*call.context, cursor, is_authentic, head.length),
                        first_error(send_error, error));
}

}  // namespace

Task<int> broadcast(CollectiveCall& call, const Layout& data, int root) {
  if (call.geometry().local.size == 1) return ended_task();
  if (call.is_blocking) return ended_task(through_library(call, data, root));
  return down_tree(call, data, root);
}

}  // namespace hear::shim
