#include "hear/api/public_plan.hpp"

#include "accumulator.hpp"
#include "hear/sealed.hpp"

namespace hear::api {

PublicPlan::PublicPlan(const Request& request) : scheme_(make_scheme(request)) {
  if (!plan().encrypted) {
    refuse("scheme: " + plan().scheme + " does not encrypt, and is for simulations; use auto");
  }
}

const Round& PublicPlan::round_of(Slice slice) const {
  if (slice.round >= rounds()) {
    refuse("round: it must be below the plan's " + std::to_string(rounds()));
  }
  const std::size_t total = request().count;
  if (slice.offset > total || slice.count > total - slice.offset) {
    refuse("range: " + std::to_string(slice.count) + " elements from " +
           std::to_string(slice.offset) + " run past the plan's " + std::to_string(total));
  }
  return plan().rounds[slice.round];
}

std::size_t PublicPlan::wire_bytes(std::size_t round, std::size_t count) const {
  const Round& found = round_of({round, 0, count});
  return found.sealed ? sealed_size(found.bytes(count)) : found.bytes(count);
}

std::vector<PlaneLayout> PublicPlan::planes(std::size_t round, std::size_t count) const {
  const Round& found = round_of({round, 0, count});
  std::vector<PlaneLayout> all;
  if (found.sealed) return all;
  std::size_t offset = 0;
  for (const Plane& plane : found.planes) {
    all.push_back({plane.lane_op, plane.lane_bits, plane.lanes(count), offset, plane.bytes(count)});
    offset += plane.bytes(count);
  }
  return all;
}

const Round& PublicPlan::unsealed_round(std::size_t round, std::size_t count) const {
  const Round& found = round_of({round, 0, count});
  if (found.sealed) {
    refuse("round: it is sealed, so it cannot be combined; merge it, or join it in rank order");
  }
  return found;
}

void PublicPlan::combine(std::size_t round, std::size_t count, Out total, In operand) const {
  const Round& found = unsealed_round(round, count);
  require_bytes("ciphertext", total.size(), found.bytes(count));
  require_bytes("ciphertext", operand.size(), found.bytes(count));
  require_apart(operand, total);
  if (count > 0) found.combine(total.data(), operand.data(), count);
}

void PublicPlan::combine_all(std::size_t round, std::size_t count, std::span<const In> operands,
                             Out total) const {
  const Round& found = unsealed_round(round, count);
  if (operands.empty()) refuse("ciphertexts: give one or more");
  total = room_for(found.bytes(count), total);
  for (const In operand : operands) require_bytes("ciphertext", operand.size(), found.bytes(count));
  Accumulator accumulator(found, count, operands.size());
  for (const In operand : operands) {
    accumulator.add([&](std::byte* lanes) { std::ranges::copy(operand, lanes); });
  }
  std::ranges::copy(accumulator.total(), total.begin());
}

}  // namespace hear::api
