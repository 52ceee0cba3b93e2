// The sealed-stream parser. The input is first opened as it stands. It then chooses a real message
// and a series of edits to it, since a fuzzer would never get past a tag by itself.
#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <vector>

#include "hear/error.hpp"
#include "hear/sealed.hpp"

using namespace hear;

namespace {

using Bytes = std::vector<std::byte>;

constexpr Envelope kEnvelope{0, 1, 7, 0};
constexpr std::size_t kWireSegmentBytes = kSealSegmentBytes + kSealTagBytes;
constexpr std::byte kUnwritten{0xEE};
constexpr std::byte kPlain{0x5A};

void require(bool holds) {
  if (!holds) std::abort();
}

Sealer sealer_of(std::uint32_t rank) {
  static const Secret kSecret = Secret::from_seed(1);
  return {kSecret, rank, 2};
}

// Returns nullopt if the message is rejected, and checks that a rejection leaves no plaintext
// behind.
std::optional<Bytes> open_whole(const Bytes& sealed) {
  Bytes plain;
  try {
    plain.assign(opened_size(sealed.size()), kUnwritten);
    sealer_of(1).open(kEnvelope, sealed, plain.data());
    return plain;
  } catch (const Error& error) {
    require(error.failure() == Failure::authentication);
    require(plain == Bytes(plain.size()));
    return std::nullopt;
  }
}

// Opens the message a segment at a time, like a receiver that does not know its length in advance.
bool opens_by_segments(const Bytes& sealed) {
  if (sealed.size() <= kSealHeaderBytes) return false;
  Stream stream = sealer_of(1).begin_opening(kEnvelope, sealed.data());
  try {
    for (std::span rest = std::span(sealed).subspan(kSealHeaderBytes); !rest.empty();) {
      const std::size_t bytes = std::min(rest.size(), kWireSegmentBytes);
      Bytes plain(bytes - std::min(bytes, kSealTagBytes));
      stream.open(rest.first(bytes), bytes == rest.size(), plain.data());
      rest = rest.subspan(bytes);
    }
    return true;
  } catch (const Error& error) {
    require(error.failure() == Failure::authentication);
    return false;
  }
}

// At or near the start of a segment of this length, where the first starts at `first`.
std::size_t near_boundary(FuzzedDataProvider& choices, std::size_t first, std::size_t segment) {
  const std::size_t boundary = first + choices.ConsumeIntegralInRange<std::size_t>(0, 3) * segment;
  if (choices.ConsumeBool()) return boundary;
  const std::size_t place = boundary + choices.ConsumeIntegralInRange<std::size_t>(0, 64);
  return place - std::min<std::size_t>(place, 32);
}

void edit(FuzzedDataProvider& choices, Bytes& sealed) {
  const auto somewhere = [&] {
    return static_cast<std::ptrdiff_t>(
        std::min(near_boundary(choices, kSealHeaderBytes, kWireSegmentBytes), sealed.size()));
  };
  const std::ptrdiff_t one = somewhere();
  const std::ptrdiff_t other = somewhere();
  const auto first = sealed.begin() + std::min(one, other);
  const auto last = sealed.begin() + std::max(one, other);
  switch (choices.ConsumeIntegralInRange(0, 3)) {
    case 0:
      if (first != sealed.end()) *first ^= std::byte{choices.ConsumeIntegral<std::uint8_t>()};
      break;
    case 1: sealed.erase(first, last); break;
    case 2: std::rotate(first, last, sealed.end()); break;
    default: {
      const Bytes replayed(first, last);
      sealed.insert(last, replayed.begin(), replayed.end());
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::span input = std::as_bytes(std::span(data, size));
  const Bytes forged(input.begin(), input.end());
  require(!open_whole(forged) && !opens_by_segments(forged));

  FuzzedDataProvider choices(data, size);
  const Bytes message(near_boundary(choices, 0, kSealSegmentBytes), kPlain);
  Bytes genuine(sealed_size(message.size()));
  sealer_of(0).seal(kEnvelope, message, genuine.data());
  Bytes sealed = genuine;
  for (int edits = choices.ConsumeIntegralInRange(0, 3); edits > 0; --edits) edit(choices, sealed);

  const bool intact = sealed == genuine;
  require(open_whole(sealed) == (intact ? std::optional(message) : std::nullopt));
  require(opens_by_segments(sealed) == (intact && message.size() > kSealSegmentBytes));
  return 0;
}
