#include "hear/security/wiretap.hpp"

#include <deque>
#include <random>

#include "hear/call.hpp"
#include "hear/error.hpp"

namespace hear::security {
namespace {

void append_lanes(const Plane& plane, const std::byte* wire, Capture& capture) {
  for (std::size_t i = 0; i < capture.count; ++i) {
    const std::size_t lane =
        i / plane.group_elements * plane.group_lanes + i % plane.group_elements % plane.group_lanes;
    capture.lanes.push_back(hfp::load_lane(plane.lane_bits, wire, lane));
  }
}

}  // namespace

std::vector<std::optional<Capture>> intercept_rounds(const Request& request,
                                                     std::span<const std::byte> values,
                                                     std::uint64_t seed) {
  const auto scheme = make_scheme(request);
  const std::vector<Round>& rounds = scheme->plan().rounds;
  const std::size_t count = request.count;
  const std::size_t rank_bytes = count * info(request.dtype).bytes;
  if (values.size() != request.ranks * rank_bytes) refuse("values: give ranks times count of them");

  std::deque<Communicator> communicators;
  std::deque<Call> calls;
  const Secret secret = Secret::from_seed(seed);
  for (std::uint32_t rank = 0; rank < request.ranks; ++rank) {
    calls.emplace_back(communicators.emplace_back(secret, rank, request.ranks), *scheme);
  }

  std::vector<std::byte> carry;
  const auto carried = [&] { return carry.empty() ? nullptr : carry.data(); };
  const auto send = [&](std::size_t round, std::size_t rank) {
    std::vector<std::byte> wire(rounds[round].bytes(count));
    (calls[rank].*(rounds[round].sealed ? &Call::contribute : &Call::encrypt))(
        {round, 0, count}, values.data() + rank * rank_bytes, carried(), wire.data());
    return wire;
  };

  std::vector<std::optional<Capture>> captures;
  for (std::size_t index = 0; index < rounds.size(); ++index) {
    const Round& round = rounds[index];
    const bool has_carry = index + 1 < rounds.size();
    Capture capture{request.ranks, count, round.planes[0].lane_bits, {}};
    capture.lanes.reserve(round.sealed ? 0 : request.ranks * count);
    std::vector<std::byte> total;
    for (std::size_t rank = 0; rank < request.ranks; ++rank) {
      const std::vector<std::byte> wire = send(index, rank);
      if (!round.sealed) append_lanes(round.planes[0], wire.data(), capture);
      if (has_carry && rank == 0) total = wire;
      if (has_carry && rank > 0) round.combine(total.data(), wire.data(), count);
    }
    captures.push_back(round.sealed ? std::nullopt : std::optional(std::move(capture)));
    if (!has_carry) break;

    std::vector<std::byte> result(round.result_size(count));
    (calls[0].*(round.sealed ? &Call::conclude : &Call::decrypt))(
        {index, 0, count}, calls[0].everyone(), total.data(), carried(), result.data());
    carry = std::move(result);
  }
  return captures;
}

Capture intercept(const Request& request, std::span<const std::byte> values, std::uint64_t seed) {
  auto captures = intercept_rounds(request, values, seed);
  std::optional<Capture>& last = captures.back();
  if (!last) refuse("scheme: a sealed round shows the network no lanes");
  return std::move(*last);
}

Capture intercept_paper_product(Request request, std::span<const std::byte> values,
                                std::uint64_t seed) {
  // The `masked` product of ones is the odd mask itself.
  request.scheme = "masked";
  request.op = Op::prod;
  const std::size_t bytes = info(request.dtype).bytes;
  std::vector<std::byte> ones(values.size());
  for (std::size_t i = 0; i < ones.size() / bytes; ++i) hfp::store_bytes(ones.data(), i, bytes, 1);
  Capture capture = intercept(request, ones, seed);
  for (std::size_t i = 0; i < capture.lanes.size(); ++i) {
    capture.lanes[i] *= hfp::load_bytes(values.data(), i, bytes);
    capture.lanes[i] &= hfp::low_bits(capture.lane_bits);
  }
  return capture;
}

Capture random_like(const Capture& capture, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Capture noise = capture;
  for (hfp::Bits& lane : noise.lanes) {
    const hfp::Bits high = random();
    lane = (high << 64 | random()) & hfp::low_bits(noise.lane_bits);
  }
  return noise;
}

}  // namespace hear::security
