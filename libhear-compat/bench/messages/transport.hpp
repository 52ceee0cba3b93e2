// The three ways to move bytes that the benchmark compares.
#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "../common.hpp"
#include "hear/gcm.hpp"

namespace hear::bench {

using Bytes = std::vector<std::byte>;
using Span = std::span<std::byte>;

class Transport {
 public:
  virtual ~Transport() = default;
  virtual void send(Span data, int peer) = 0;
  virtual void receive(Span data, int peer) = 0;
  virtual void start_send(Span data, int peer, int tag) = 0;
  virtual void start_receive(Span data, int peer, int tag) = 0;
  virtual void wait_all() = 0;
  virtual void allgather(Span mine, Span all) = 0;
};

// Hands the bytes to MPI: to the library's own functions, or to those that a program gets.
class Direct final : public Transport {
 public:
  Direct(MPI_Comm comm, bool native)
      : comm_(comm),
        send_(native ? HEAR_NATIVE(Send) : MPI_Send),
        receive_(native ? HEAR_NATIVE(Recv) : MPI_Recv),
        start_send_(native ? HEAR_NATIVE(Isend) : MPI_Isend),
        start_receive_(native ? HEAR_NATIVE(Irecv) : MPI_Irecv),
        wait_all_(native ? HEAR_NATIVE(Waitall) : MPI_Waitall),
        allgather_(native ? HEAR_NATIVE(Allgather) : MPI_Allgather) {}

  void send(Span data, int peer) override {
    send_(data.data(), count(data), MPI_BYTE, peer, 0, comm_);
  }
  void receive(Span data, int peer) override {
    receive_(data.data(), count(data), MPI_BYTE, peer, 0, comm_, MPI_STATUS_IGNORE);
  }
  void start_send(Span data, int peer, int tag) override {
    start_send_(data.data(), count(data), MPI_BYTE, peer, tag, comm_, &requests_.emplace_back());
  }
  void start_receive(Span data, int peer, int tag) override {
    start_receive_(data.data(), count(data), MPI_BYTE, peer, tag, comm_, &requests_.emplace_back());
  }
  void wait_all() override {
    wait_all_(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
    requests_.clear();
  }
  void allgather(Span mine, Span all) override {
    allgather_(mine.data(), count(mine), MPI_BYTE, all.data(), count(mine), MPI_BYTE, comm_);
  }

 private:
  static int count(Span data) { return static_cast<int>(data.size()); }

  MPI_Comm comm_;
  decltype(&PMPI_Send) send_;
  decltype(&PMPI_Recv) receive_;
  decltype(&PMPI_Isend) start_send_;
  decltype(&PMPI_Irecv) start_receive_;
  decltype(&PMPI_Waitall) wait_all_;
  decltype(&PMPI_Allgather) allgather_;
  std::vector<MPI_Request> requests_;
};

// Seals a whole message, moves it natively and opens it. The key is set once, and the buffers stop
// growing after the warm-up. A message that does not open arrives as zeros.
class Naive final : public Transport {
 public:
  Naive(MPI_Comm comm, int rank, const Secret& key, int key_bits)
      : native_(comm, true), key_(key, key_bits), nonce_{0, static_cast<std::uint32_t>(rank)} {}

  void send(Span data, int peer) override { native_.send(seal(data, 0), peer); }
  void receive(Span data, int peer) override {
    const Span wire = buffer(0, data.size() + kAddedBytes);
    native_.receive(wire, peer);
    open(wire, data.data());
  }
  void start_send(Span data, int peer, int tag) override {
    native_.start_send(seal(data, used_++), peer, tag);
  }
  void start_receive(Span data, int peer, int tag) override {
    const Span wire = buffer(used_++, data.size() + kAddedBytes);
    native_.start_receive(wire, peer, tag);
    unopened_.emplace_back(wire, data.data());
  }
  void wait_all() override {
    native_.wait_all();
    for (const auto& [wire, data] : unopened_) open(wire, data);
    unopened_.clear();
    used_ = 0;
  }
  void allgather(Span mine, Span all) override {
    const std::size_t bytes = static_cast<std::uint32_t>(mine.size());  // an MPI count
    const std::size_t ranks = all.size() / bytes;
    const std::size_t each = bytes + kAddedBytes;
    const Span wire = buffer(1, ranks * each);
    native_.allgather(seal(mine, 0), wire);
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      std::byte* place = all.data() + rank * bytes;
      if (rank == nonce_.part) {
        std::memcpy(place, mine.data(), bytes);
      } else {
        open(wire.subspan(rank * each, each), place);
      }
    }
  }

 private:
  // The ciphertext is followed by its tag and its nonce.
  static constexpr std::size_t kNonceBytes = 12;
  static constexpr std::size_t kAddedBytes = Gcm::kTagBytes + kNonceBytes;

  Span buffer(std::size_t index, std::size_t bytes) {
    if (buffers_.size() <= index) buffers_.resize(index + 1);
    if (buffers_[index].size() < bytes) buffers_[index].resize(bytes);
    return {buffers_[index].data(), bytes};
  }

  Span seal(Span data, std::size_t index) {
    const Span wire = buffer(index, data.size() + kAddedBytes);
    ++nonce_.counter;
    key_.seal(nonce_, {}, data, wire.data(), wire.data() + data.size());
    std::memcpy(wire.last(kNonceBytes).data(), &nonce_, kNonceBytes);
    return wire;
  }

  bool open(Span wire, std::byte* data) {
    Gcm::Nonce nonce{};
    std::memcpy(&nonce, wire.last(kNonceBytes).data(), kNonceBytes);
    const Span text = wire.first(wire.size() - kAddedBytes);
    return key_.open(nonce, {}, text, data, text.data() + text.size());
  }

  Direct native_;
  Gcm key_;
  Gcm::Nonce nonce_;
  std::vector<Bytes> buffers_;
  std::size_t used_ = 0;
  std::vector<std::pair<Span, std::byte*>> unopened_;
};

}  // namespace hear::bench
