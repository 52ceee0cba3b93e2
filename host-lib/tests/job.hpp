// All ranks of a reduction in one process, with seeded splits, alignments and reduction orders.
#pragma once

#include <algorithm>
#include <cstring>
#include <deque>
#include <random>
#include <vector>

#include "hear/call.hpp"
#include "hear/error.hpp"

namespace hear::testing {

using Bytes = std::vector<std::byte>;
using Random = std::mt19937_64;

template <typename T>
Bytes bytes_of(const std::vector<T>& values) {
  const auto view = std::as_bytes(std::span(values));
  return {view.begin(), view.end()};
}

inline Bytes random_data(std::size_t size, Random& random) {
  Bytes bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

// The failure that `action` throws, if any.
std::optional<Failure> failure_of(auto action) {
  try {
    action();
  } catch (const Error& error) {
    return error.failure();
  }
  return std::nullopt;
}

// A buffer at an odd address, which ends where its allocation ends so that a sanitizer catches any
// overrun.
class Misaligned {
 public:
  Misaligned(std::size_t size, Random& random) : skip_(random() % 8), store_(skip_ + size) {}
  Misaligned(const std::byte* source, std::size_t size, Random& random) : Misaligned(size, random) {
    std::copy_n(source, size, data());
  }
  std::byte* data() { return store_.data() + skip_; }

 private:
  std::size_t skip_;
  Bytes store_;
};

class Job {
 public:
  explicit Job(const Request& request, std::uint64_t seed = 1)
      : scheme_(make_scheme(request)), random_(seed), value_bytes_(info(request.dtype).bytes) {
    for (std::uint32_t rank = 0; rank < request.ranks; ++rank) {
      communicators_.emplace_back(Secret::from_seed(seed), rank, request.ranks);
    }
  }

  const Scheme& scheme() const { return *scheme_; }
  const Round& last_round() const { return scheme_->plan().rounds.back(); }
  Call& call(std::size_t rank) { return calls_[rank]; }
  void reseed(std::uint64_t seed) { random_.seed(seed); }

  // Starts a call and takes it to its last round. Returns each rank's ciphertext.
  std::vector<Bytes> encrypt(const std::vector<Bytes>& inputs) {
    calls_.clear();
    for (Communicator& communicator : communicators_) calls_.emplace_back(communicator, *scheme_);
    for (round_ = 0;; ++round_) {
      std::vector<Bytes> wires;
      wires.reserve(inputs.size());
      for (std::size_t rank = 0; rank < inputs.size(); ++rank) {
        wires.push_back(encrypt_round(calls_[rank], inputs[rank]));
      }
      if (&round() == &last_round()) return wires;
      carry_ = decrypt(combine(wires));
    }
  }

  // In a random tree.
  Bytes combine(std::vector<Bytes> wires) {
    while (wires.size() > 1) {
      std::swap(wires[random_() % wires.size()], wires.back());
      const Bytes operand = std::move(wires.back());
      wires.pop_back();
      round().combine(wires[random_() % wires.size()].data(), operand.data(), count());
    }
    return wires[0];
  }

  Bytes decrypt(const Bytes& wire, std::optional<Contributors> from = {}) {
    Call& call = calls_[random_() % calls_.size()];
    Bytes result(round().result_size(count()));
    for (const Slice slice : slices()) {
      Misaligned part(round().bytes(slice.count), random_);
      Misaligned out(round().result_size(slice.count), random_);
      for_each_plane(slice, [&](std::size_t in_whole, std::size_t in_part, std::size_t size) {
        std::copy_n(wire.data() + in_whole, size, part.data() + in_part);
      });
      (call.*(round().sealed ? &Call::conclude : &Call::decrypt))(
          slice, from.value_or(call.everyone()), part.data(), carry(slice), out.data());
      std::copy_n(out.data(), round().result_size(slice.count),
                  result.data() + round().result_size(slice.offset));
    }
    return result;
  }

  Bytes allreduce(const std::vector<Bytes>& inputs) { return decrypt(combine(encrypt(inputs))); }

 private:
  std::size_t count() const { return scheme_->request().count; }
  const Round& round() const { return scheme_->plan().rounds[round_]; }

  const std::byte* carry(const Slice& slice) const {
    if (round_ == 0) return nullptr;
    return carry_.data() + scheme_->plan().rounds[round_ - 1].result_size(slice.offset);
  }

  std::vector<Slice> slices() {
    std::vector<Slice> all;
    for (std::size_t offset = 0; offset < count(); offset += all.back().count) {
      const std::size_t wanted = round_up(1 + random_() % count(), round().granule);
      all.push_back({round_, offset, std::min(wanted, count() - offset)});
    }
    std::ranges::shuffle(all, random_);
    return all;
  }

  void for_each_plane(const Slice& slice, auto copy) const {
    std::size_t in_whole = 0;
    std::size_t in_part = 0;
    for (const Plane& plane : round().planes) {
      copy(in_whole + plane.bytes(slice.offset), in_part, plane.bytes(slice.count));
      in_whole += plane.bytes(count());
      in_part += plane.bytes(slice.count);
    }
  }

  Bytes encrypt_round(Call& call, const Bytes& values) {
    Bytes wire(round().bytes(count()));
    for (const Slice slice : slices()) {
      Misaligned in(values.data() + slice.offset * value_bytes_, slice.count * value_bytes_,
                    random_);
      Misaligned part(round().bytes(slice.count), random_);
      (call.*(round().sealed ? &Call::contribute : &Call::encrypt))(slice, in.data(), carry(slice),
                                                                    part.data());
      for_each_plane(slice, [&](std::size_t in_whole, std::size_t in_part, std::size_t size) {
        std::copy_n(part.data() + in_part, size, wire.data() + in_whole);
      });
    }
    return wire;
  }

  std::shared_ptr<const Scheme> scheme_;
  Random random_;
  std::size_t value_bytes_;
  std::deque<Communicator> communicators_;
  std::deque<Call> calls_;
  std::size_t round_ = 0;
  Bytes carry_;
};

}  // namespace hear::testing
