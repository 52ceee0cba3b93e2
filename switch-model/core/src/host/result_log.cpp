#include "host/result_log.hpp"

#include "hear/sim/config/random.hpp"

namespace hear::sim {
namespace {

constexpr std::size_t kMostSpans = 20'000;

}  // namespace

ResultLog::ResultLog(const Job& job) : job_(job) {
  if (!job.workload.is_single_call) results_.step_ps.resize(job.workload.steps.size());
}

// Each member adds its digest times a factor to `imbalance`. The factors of a call's members sum to
// zero, so the hosts' imbalances sum to zero if all members hold the same bits.
void ResultLog::add_result(const CallPlan& call, std::uint32_t sequence, std::uint32_t member,
                           const Verdict& verdict, std::uint64_t digest) {
  const auto weight = [&](std::uint64_t of) {
    return mix(mix(std::uint64_t{sequence} << 32 | call.communicator) +
               of % call.collective.members + kGolden);
  };
  const bool is_shared = !call.collective.sole_receiver(0);
  results_.verdict.add(verdict);
  results_.digest = digest;
  if (is_shared) results_.imbalance += mix(digest) * (weight(member) - weight(member + 1));
  if (member == 0 || !is_shared) results_.lead_digest += digest;
}

void ResultLog::add_step_time(std::uint32_t step, Time time) {
  if (job_.workload.is_single_call) return;
  if (step >= results_.step_ps.size()) results_.step_ps.resize(step + 1);
  results_.step_ps[step] += static_cast<double>(time);
}

// The traced ranks are spread evenly.
bool ResultLog::traces(std::uint32_t rank) const {
  const std::uint32_t traced = job_.fabric.config.run.traced_ranks;
  return traced > 0 && rank % ceil_div(job_.placement.ranks(), traced) == 0;
}

void ResultLog::add_span(const Span& span) {
  if (span.end_ps <= span.begin_ps || !traces(span.rank)) return;
  results_.spans_cut = results_.spans.size() == kMostSpans;
  if (!results_.spans_cut) results_.spans.push_back(span);
}

}  // namespace hear::sim
