#include "host/phase_data.hpp"

#include <string>

namespace hear::sim {
namespace {

// Grows as needed and is never cleared, so that a packet costs no allocation.
std::byte* scratch(std::size_t bytes) {
  thread_local Bytes buffer;
  if (buffer.size() < bytes) buffer.resize(bytes);
  return buffer.data();
}

// Every phase of every slice of every call has a key of its own, so no two share a pad or a nonce.
// The first main phase of the first call uses the job's secret itself.
Secret secret_of(const Secret& job_secret, const CallPlan& call, const PhaseData::Place& place) {
  const auto phase =
      static_cast<std::size_t>(place.role.phase - call.stages[place.stage].phases.data());
  const bool is_first = call.communicator == 0 && place.sequence == 0 &&
                        place.stage == call.main_stage && place.slice == 0 && phase == 0;
  if (is_first) return job_secret;
  return job_secret.derive("call",
                           {call.communicator, place.sequence, place.stage, place.slice, phase});
}

}  // namespace

PhaseData::PhaseData(const Secret& job_secret, const CallPlan& call, const Place& place,
                     CallData& plaintext)
    : place_(place),
      plaintext_(plaintext),
      communicator_(secret_of(job_secret, call, place), place.role.member,
                    plan().collective.members),
      call_(communicator_, *plan().protection->scheme) {}

void PhaseData::for_each_run(Range elements, auto visit) const {
  plan().collective.for_each_run(elements, [&](std::uint64_t first, Range positions) {
    visit(Range{plan().offset + positions.begin, plan().offset + positions.end},
          (first - elements.begin) * plan().protection->value_bytes());
  });
}

void PhaseData::read(Range elements, std::byte* values) const {
  for_each_run(elements, [&](Range positions, std::size_t skipped_bytes) {
    plaintext_.read(place_.stage, place_.slice, positions, values + skipped_bytes);
  });
}

void PhaseData::write(Range elements, const std::byte* values) {
  for_each_run(elements, [&](Range positions, std::size_t skipped_bytes) {
    plaintext_.write(place_.stage, place_.slice, positions, values + skipped_bytes);
  });
}

std::uint64_t PhaseData::carry_offset(std::uint64_t element) const {
  const RoundPlan& first = plan().rounds[0];
  return first.round->result_size(first.carried.position(element)) - dropped_carry_bytes_;
}

const std::byte* PhaseData::carry_into(std::size_t round, Range elements) const {
  return round == 0 ? nullptr : carry_.data() + carry_offset(elements.begin);
}

// Erases only once half of the bytes are unneeded, so that each byte moves once on average.
void PhaseData::drop_carry(std::uint64_t end) {
  const std::uint64_t unneeded = carry_offset(end);
  if (2 * unneeded < carry_.size()) return;
  carry_.erase(carry_.begin(), carry_.begin() + static_cast<std::ptrdiff_t>(unneeded));
  dropped_carry_bytes_ += unneeded;
}

void PhaseData::blame_rank(const Error& error) const {
  const std::string key = error.failure() == Failure::value ? "allreduce.input: " : "";
  throw Error(error.failure(), key + "on rank " +
                                   std::to_string(plan().group->ranks[place_.role.member]) + ", " +
                                   error.what());
}

void PhaseData::encrypt(std::size_t round, Range elements, std::byte* wire) {
  std::byte* values = scratch(elements.size() * plan().protection->value_bytes());
  read(elements, values);
  try {
    (call_.*(plan().rounds[round].round->sealed ? &Call::contribute : &Call::encrypt))(
        {round, elements.begin, elements.size()}, values, carry_into(round, elements), wire);
  } catch (const Error& error) {
    blame_rank(error);
  }
}

void PhaseData::decrypt(std::size_t round, Range elements, const std::byte* wire) {
  const bool is_last = round + 1 == plan().rounds.size();
  if (!is_last) carry_.resize(carry_offset(elements.end));
  std::byte* result = is_last ? scratch(elements.size() * plan().protection->value_bytes())
                              : carry_.data() + carry_offset(elements.begin);
  try {
    (call_.*(plan().rounds[round].round->sealed ? &Call::conclude : &Call::decrypt))(
        {round, elements.begin, elements.size()}, call_.everyone(), wire,
        carry_into(round, elements), result);
  } catch (const Error& error) {
    blame_rank(error);
  }
  if (round > 0) drop_carry(elements.end);
  if (is_last) write(elements, result);
}

void PhaseData::keep_own(Range elements) {
  std::byte* values = scratch(elements.size() * plan().protection->value_bytes());
  read(elements, values);
  write(elements, values);
}

Envelope PhaseData::envelope_of(const Label& label) const {
  return call_.envelope({label.round, label.elements.begin, label.elements.size()}, label.sender,
                        label.receiver, label.hop);
}

Bytes PhaseData::seal(const Label& label, std::span<const std::byte> lanes) {
  Bytes message(sealed_size(lanes.size()));
  communicator_.sealer().seal(envelope_of(label), lanes, message.data());
  return message;
}

Bytes PhaseData::open(const Label& label, std::span<const std::byte> message) {
  Bytes lanes(opened_size(message.size()));
  try {
    communicator_.sealer().open(envelope_of(label), message, lanes.data());
  } catch (const Error& error) {
    blame_rank(error);
  }
  return lanes;
}

}  // namespace hear::sim
