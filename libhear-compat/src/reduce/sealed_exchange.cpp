#include "reduce/sealed_exchange.hpp"

#include "base/buffer.hpp"
#include "hear/error.hpp"
#include "hear/hfp/packing.hpp"

namespace hear::shim {

Task<> SealedExchange::operator()(int to, std::span<std::byte> out, int from,
                                  std::span<std::byte> in, std::uint32_t step) {
  if (lengths_differ_) out = out.first(0);
  return call.has_library_comm() ? sealed_here(to, out, from, in, step)
                                 : as_messages(to, out, from, in);
}

Task<> SealedExchange::as_messages(int to, std::span<std::byte> out, int from,
                                   std::span<std::byte> in) {
  Task<Outcome> exchange = send_and_receive(call, to, out, from, in);
  const Outcome arrival = co_await exchange;
  if (arrival.error == MPI_ERR_OTHER)
    throw Error(Failure::authentication, "a sealed message of a reduction failed authentication");
  if (from != kNoPeer && (arrival.error != MPI_SUCCESS || arrival.bytes != in.size()))
    lengths_differ_ = true;
}

// A message is the length of the sender's vector, and then the sealed data. With any other length
// than the receiver's it is not opened, and the call fails.
Task<> SealedExchange::sealed_here(int to, std::span<std::byte> out, int from,
                                   std::span<std::byte> in, std::uint32_t step) {
  constexpr std::size_t kLengthBytes = sizeof(vector_bytes_);
  constexpr std::uint64_t kNoLength = 0;
  Sealer& sealer = call.keys().sealer();
  const auto envelope = [&](int sender, int receiver) {
    return Envelope{static_cast<std::uint32_t>(sender), static_cast<std::uint32_t>(receiver),
                    call.index, block_ << 8 | step, vector_bytes_};
  };
  const int rank = call.geometry().rank;
  const std::size_t out_bytes = to == kNoPeer ? 0 : kLengthBytes + sealed_size(out.size());
  const std::size_t in_bytes = from == kNoPeer ? 0 : kLengthBytes + sealed_size(in.size());
  const Buffer wire_out(out_bytes);
  const Buffer wire_in(in_bytes);
  if (to != kNoPeer) {
    hfp::store(wire_out.data(), 0, lengths_differ_ ? kNoLength : vector_bytes_);
    sealer.seal(envelope(rank, to), out, wire_out.data() + kLengthBytes);
  }
  Task<Outcome> exchange =
      send_and_receive(call, to, {wire_out.data(), out_bytes}, from, {wire_in.data(), in_bytes});
  const Outcome arrival = co_await exchange;
  if (from == kNoPeer) co_return;
  if (arrival.error != MPI_SUCCESS ||
      (arrival.bytes >= kLengthBytes &&
       hfp::load<std::uint64_t>(wire_in.data(), 0) != vector_bytes_)) {
    lengths_differ_ = true;
    co_return;
  }
  if (arrival.bytes != in_bytes) {
    throw Error(Failure::authentication,
                "a sealed message failed authentication: it was cut short");
  }
  sealer.open(envelope(from, rank), {wire_in.data() + kLengthBytes, in_bytes - kLengthBytes},
              in.data());
}

}  // namespace hear::shim
