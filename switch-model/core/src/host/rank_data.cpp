#include "host/rank_data.hpp"

#include <string>

namespace hear::sim {
namespace {

// Grows as needed and is never cleared, so that a packet costs no allocation.
std::byte* scratch(std::size_t bytes) {
  thread_local Bytes buffer;
  if (buffer.size() < bytes) buffer.resize(bytes);
  return buffer.data();
}

// No two groups or turns share a pad.
Secret secret_of(const Model& model, const CallPlan& plan, std::uint32_t turn) {
  const std::uint64_t index = std::uint64_t{turn} << 32 | plan.index;
  return index == 0 ? model.secret() : model.secret().derive("call", index);
}

}  // namespace

RankData::RankData(const Model& model, const CallPlan& plan, std::uint32_t turn,
                   std::uint32_t member)
    : plan_(plan),
      reduction_(*model.reduction(plan)),
      bound_(model.error_bound(plan)),
      type_(info(reduction_.request.dtype)),
      communicator_(secret_of(model, plan, turn), member, plan.team->members()),
      call_(communicator_, *reduction_.scheme),
      carries_(plan.rounds.size() - 1) {
  if (plan.index == 0 && member == 0 && !model.output_path().empty()) {
    output_.emplace(model.output_path(), O_WRONLY | O_CREAT | O_TRUNC);
  }
}

std::uint64_t RankData::carry_offset(std::size_t round, std::uint64_t element) const {
  const RoundPlan& plan = plan_.rounds[round];
  return plan.round.result_size(plan.carried.position(element)) - carries_[round].dropped_bytes;
}

// Waits until half of the bytes can go, so that each moves once on average.
void RankData::drop_carry(std::size_t round, std::uint64_t end) {
  Carry& carry = carries_[round];
  const std::uint64_t unneeded = carry_offset(round, end);
  if (2 * unneeded < carry.bytes.size()) return;
  carry.bytes.erase(carry.bytes.begin(),
                    carry.bytes.begin() + static_cast<std::ptrdiff_t>(unneeded));
  carry.dropped_bytes += unneeded;
}

std::byte* RankData::result_of(std::size_t round, Range elements) {
  carries_[round].bytes.resize(carry_offset(round, elements.end));
  return carries_[round].bytes.data() + carry_offset(round, elements.begin);
}

const std::byte* RankData::carry_into(std::size_t round, Range elements) {
  if (round == 0) return nullptr;
  return carries_[round - 1].bytes.data() + carry_offset(round - 1, elements.begin);
}

void RankData::blame_rank(const Error& error) const {
  const std::string key = error.failure() == Failure::value ? "allreduce.input: " : "";
  throw Error(error.failure(), key + "on rank " +
                                   std::to_string(plan_.team->rank_of(communicator_.rank())) +
                                   ", " + error.what());
}

// The member's own, or the total of its company's.
void RankData::read_values(Range elements, std::byte* values) const {
  const auto& companies = plan_.team->companies;
  if (companies.empty()) return reduction_.inputs->read(communicator_.rank(), elements, values);
  const auto& company = companies[communicator_.rank()];
  reduction_.inputs->read(company[0], elements, values);
  Bytes next(elements.size() * type_.bytes);
  for (const std::uint32_t place : std::span(company).subspan(1)) {
    reduction_.inputs->read(place, elements, next.data());
    reduction_.local->plan().rounds[0].combine(values, next.data(), elements.size());
  }
}

void RankData::encrypt(std::size_t round, Range elements, std::byte* wire) {
  std::byte* values = scratch(elements.size() * type_.bytes);
  read_values(elements, values);
  try {
    (call_.*(is_sealed(round) ? &Call::contribute : &Call::encrypt))(
        {round, elements.begin, elements.size()}, values, carry_into(round, elements), wire);
  } catch (const Error& error) {
    blame_rank(error);
  }
}

void RankData::decrypt(std::size_t round, Range elements, const std::byte* wire) {
  const bool last = round == carries_.size();
  std::byte* result = last ? scratch(elements.size() * type_.bytes) : result_of(round, elements);
  try {
    (call_.*(is_sealed(round) ? &Call::conclude : &Call::decrypt))(
        {round, elements.begin, elements.size()}, call_.everyone(), wire,
        carry_into(round, elements), result);
  } catch (const Error& error) {
    blame_rank(error);
  }
  if (round > 0) drop_carry(round - 1, elements.end);
  if (last) accept(elements, result);
}

// Each range is compared with the reference by one rank. The digests show that the rest agree.
void RankData::accept(Range elements, const std::byte* result) {
  with_unsigned(type_.bytes / type_.parts(), [&]<typename T>(T) {
    const std::uint64_t first = elements.begin * type_.parts();
    std::uint64_t sum = 0;
    for (std::uint64_t i = 0; i < elements.size() * type_.parts(); ++i) {
      const std::uint64_t stirred = (hfp::load<T>(result, i) ^ (first + i) * kGolden) * kGolden;
      sum += stirred ^ stirred >> 29;
    }
    digest_ += sum;
  });
  if (mix(elements.begin) % communicator_.ranks() == communicator_.rank()) {
    check(reduction_, bound_, elements, result, verdict_);
  }
  if (output_) output_->write(elements.begin * type_.bytes, result, elements.size() * type_.bytes);
}

}  // namespace hear::sim
