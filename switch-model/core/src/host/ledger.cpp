#include "host/ledger.hpp"

#include <array>
#include <charconv>

namespace hear::sim {
namespace {

constexpr std::uint32_t kMostSpans = 20'000;

std::string hex(std::uint64_t value) {
  std::array<char, 16> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr};
}

}  // namespace

Ledger::Ledger(const Fabric& fabric) : fabric_(fabric), step_ps_(fabric.workload.steps.size()) {}

// The members' weights add up to zero, and so do the hosts' imbalances if all hold the same bits.
void Ledger::add_result(const CallPlan& call, std::uint32_t turn, std::uint32_t member,
                        const Verdict& verdict, std::uint64_t digest) {
  const auto weight = [&](std::uint64_t of) {
    return mix(mix(std::uint64_t{turn} << 32 | call.index) + of % call.team->members() + kGolden);
  };
  verdict_.add(verdict);
  imbalance_ += mix(digest) * (weight(member) - weight(member + 1));
  if (member == 0) lead_digest_ += digest;
  digest_ = digest;
}

// The traced ranks are spread evenly.
void Ledger::add_span(std::uint32_t rank, Track track, std::uint32_t step, Time begin, Time end) {
  const std::uint32_t traced = fabric_.config.traced_ranks;
  if (traced == 0 || end <= begin || rank % ceil_div(fabric_.placement.ranks(), traced) != 0 ||
      ++span_count_ > kMostSpans) {
    return;
  }
  for (const Time number : {Time{rank}, static_cast<Time>(track), Time{step}, begin, end}) {
    spans_.append(std::to_string(number)).append(" ");
  }
}

Record Ledger::write_to(Record record) const {
  const auto spent = [&](Cause cause) {
    return static_cast<std::uint64_t>(finish_.spent[static_cast<std::size_t>(cause)]);
  };
  if (!spans_.empty()) {
    record = std::move(record).set("spans", spans_).set("spans_cut", span_count_ > kMostSpans);
  }
  if (!fabric_.workload.is_single_call) {
    std::string times;
    for (const double time : step_ps_) times.append(std::to_string(std::llround(time))).append(" ");
    record = std::move(record).set("step_ps", times);
  }
  return std::move(record)
      .set("finish_ps", static_cast<std::uint64_t>(finish_.time))
      .set("compute_ps", spent(Cause::compute))
      .set("host_ps", spent(Cause::host))
      .set("encrypt_ps", spent(Cause::encrypt))
      .set("switch_ps", spent(Cause::in_switch))
      .set("decrypt_ps", spent(Cause::decrypt))
      .set("digest", hex(digest_))
      .set("lead_digest", hex(lead_digest_))
      .set("imbalance", hex(imbalance_))
      .set("elements", verdict_.elements)
      .set("wrong", verdict_.wrong)
      .set("max_error", verdict_.max_error);
}

}  // namespace hear::sim
