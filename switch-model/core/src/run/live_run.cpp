#include "hear/sim/run/live_run.hpp"

#include <numeric>
#include <utility>

#include "hear/scheme_table.hpp"
#include "program/sources.hpp"
#include "run/trials.hpp"

namespace hear::sim {
namespace {

constexpr std::uint32_t kEndStep = 0;
// Under `best`, the trials of one call can take seconds. After this many calls, the estimates
// decide.
constexpr std::uint32_t kMostTrials = 16;

std::string name_of(const Signature& signature) {
  return std::string(kActionNames[static_cast<std::size_t>(signature.action)]) + " " +
         name(signature.op) + " of " + name(signature.dtype);
}

std::string in_full(const Signature& signature) {
  const bool has_root = signature.action == Action::reduce;
  return name_of(signature) + " with count " + std::to_string(signature.count) +
         (has_root ? " and root " + std::to_string(signature.root) : "");
}

// The operations that a rank has made, and that the model has yet to take or to finish.
struct Inbox {
  std::deque<std::pair<Operation, Moment>> operations;
  std::map<std::uint64_t, std::function<void(const Moment&)>> on_finish;  // by operation index
  std::uint64_t submitted = 0;
  bool has_ended = false;
  std::function<void()> proceed;  // unset until the rank's host exists
};

// Trials run one step alone, and take no program from their workload.
class StepAlone final : public Workload {
 public:
  std::unique_ptr<Program> program(std::uint32_t) const override { return nullptr; }
};

}  // namespace

class LiveRun::LiveProgram final : public Program {
 public:
  explicit LiveProgram(Inbox& inbox) : inbox_(inbox) {}

  std::optional<Operation> next() override {
    if (inbox_.operations.empty()) return std::nullopt;
    Operation operation;
    std::tie(operation, clock_) = std::move(inbox_.operations.front());
    inbox_.operations.pop_front();
    return operation;
  }
  std::pair<double, double> progress() const override { return {0, 0}; }
  bool is_running() const override { return !inbox_.has_ended; }
  std::optional<Moment> clock() const override { return clock_; }
  void on_more(const std::function<void()>& proceed) override { inbox_.proceed = proceed; }
  void note_finish(std::uint64_t index, const Moment& moment) override {
    if (const auto entry = inbox_.on_finish.extract(index)) entry.mapped()(moment);
  }

 private:
  Inbox& inbox_;
  Moment clock_;
};

class LiveRun::LiveWorkload final : public Workload {
 public:
  explicit LiveWorkload(const Spec& spec)
      : config(spec), keys(read_workload_keys(spec, config)), inboxes(keys.job_ranks) {
    read_workload(spec, config);  // only so that the spec's keys count as read
    spec.require_all_read();
    is_live = true;
    steps.push_back({.action = Action::wait, .name = "end", .passes = 0});
  }

  std::unique_ptr<Program> program(std::uint32_t rank) const override {
    return std::make_unique<LiveProgram>(inboxes[rank]);
  }

  const Config config;
  const WorkloadKeys keys;
  mutable std::vector<Inbox> inboxes;  // by rank
};

// The members' inputs to one reduction. They are kept until the last member has finished, since a
// member checks its result against the inputs of all.
struct LiveRun::ReductionInputs {
  Signature signature;
  std::uint32_t first_rank;  // the first rank that made the call
  std::uint32_t step;
  std::vector<Bytes> data;  // by member
  std::vector<const std::byte*> addresses;
  std::uint32_t present = 0;
};

LiveRun::LiveRun(const Spec& spec, std::function<void(std::uint32_t)> on_finish)
    : on_finish_(std::move(on_finish)),
      workload_(std::make_shared<LiveWorkload>(spec)),
      model_(workload_->config, workload_),
      loop_(model_) {
  std::vector<std::uint32_t> everyone(model_.placement().ranks());
  std::iota(everyone.begin(), everyone.end(), 0);
  add_communicator(std::move(everyone));
}

LiveRun::~LiveRun() = default;

bool LiveRun::seals_messages() const {
  return workload_->keys.message_scheme == "sealed";
}

std::uint32_t LiveRun::add_communicator(std::vector<std::uint32_t> ranks) {
  const auto members = static_cast<std::uint32_t>(ranks.size());
  communicators_.push_back(
      {.started_calls = std::vector<std::uint64_t>(members), .holders = members});
  workload_->communicators.push_back(std::move(ranks));
  return static_cast<std::uint32_t>(communicators_.size() - 1);
}

void LiveRun::free_communicator(std::uint32_t communicator) {
  if (--communicators_[communicator].holders == 0) model_.planner().release_trees(communicator);
}

std::shared_ptr<const LiveCall> LiveRun::start(Member member, const Signature& signature,
                                               const std::byte* data, const Moment& now) {
  const std::vector<std::uint32_t>& ranks = workload_->communicators[member.communicator];
  const std::uint32_t rank = ranks[member.number];
  CommunicatorState& state = communicators_[member.communicator];
  const std::uint64_t sequence = state.started_calls[member.number]++;
  std::shared_ptr<ReductionInputs>& entry = state.incomplete_calls[sequence];
  if (!entry) {
    entry = std::make_shared<ReductionInputs>(ReductionInputs{
        signature, rank, step_for(member.communicator, signature), std::vector<Bytes>(ranks.size()),
        std::vector<const std::byte*>(ranks.size())});
  }
  const std::shared_ptr<ReductionInputs> inputs = entry;
  if (signature != inputs->signature) {
    throw Error(Failure::value, "the ranks disagree on a reduction: rank " +
                                    std::to_string(inputs->first_rank) + " called " +
                                    in_full(inputs->signature) + ", and rank " +
                                    std::to_string(rank) + " " + in_full(signature));
  }
  if (++inputs->present == ranks.size()) state.incomplete_calls.erase(sequence);

  const std::size_t result_bytes = signature.count * info(signature.dtype).bytes;
  Bytes& own = inputs->data[member.number];
  own.assign(data, data + result_bytes * (has_blocks(signature.action) ? ranks.size() : 1));
  inputs->addresses[member.number] = own.data();
  const auto call = std::make_shared<LiveCall>();
  if (signature.action != Action::reduce || member.number == signature.root)
    call->result.resize(result_bytes);

  workload_->steps[inputs->step].passes += 1.0 / model_.placement().ranks();
  ++state.holders;
  submit(rank,
         {.step = inputs->step,
          .communicator = member.communicator,
          .member = member.number,
          .buffers = {own.data(), call->result.data(), inputs->addresses.data()}},
         now, [this, call, inputs, rank, member](const Moment& finish) {
           call->finish = finish;
           free_communicator(member.communicator);
           on_finish_(rank);
         });
  return call;
}

void LiveRun::end_program(std::uint32_t rank, const Moment& now) {
  submit(rank, {.step = kEndStep}, now, [](const Moment&) {});
  workload_->inboxes[rank].has_ended = true;
}

void LiveRun::submit(std::uint32_t rank, Operation operation, const Moment& now,
                     std::function<void(const Moment&)> on_finish) {
  Inbox& inbox = workload_->inboxes[rank];
  operation.blocks = false;
  inbox.operations.emplace_back(std::move(operation), now);
  inbox.on_finish[inbox.submitted++] = std::move(on_finish);
  if (inbox.proceed) inbox.proceed();
  loop_.wake(model_.placement().host_of(rank), now.time);
}

// As under the shim, a reduction that the scenario's scheme does not cover takes `auto`.
std::uint32_t LiveRun::step_for(std::uint32_t communicator, const Signature& signature) {
  const Planner& planner = model_.planner();
  const auto [entry, is_new] = communicators_[communicator].steps.try_emplace(signature);
  PlannedStep& planned = entry->second;
  if (!is_new && planned.tree_changes == planner.tree_changes()) return planned.step;

  WorkStep step{.action = signature.action,
                .name = name_of(signature),
                .dtype = signature.dtype,
                .op = signature.op,
                .root = signature.root,
                .passes = 0};
  resolve_step_data({.bytes = signature.count * info(step.dtype).bytes}, model_.config().calls,
                    workload_->keys, step);
  if (!traits_of(step.scheme).fits(info(step.dtype), step.op)) step.scheme = "auto";
  step.fastest_on_hosts =
      is_new ? try_algorithms(step, communicator) : workload_->steps[planned.step].fastest_on_hosts;
  planned.step = static_cast<std::uint32_t>(workload_->steps.size());
  workload_->steps.push_back(std::move(step));
  planner.plan(planned.step, communicator);
  planned.tree_changes = planner.tree_changes();
  return planned.step;
}

std::optional<Algorithm> LiveRun::try_algorithms(WorkStep step, std::uint32_t communicator) {
  if (!model_.config().calls.wants_best || trials_++ >= kMostTrials) return std::nullopt;
  const auto alone = std::make_shared<StepAlone>();
  alone->is_live = true;
  step.communicators = {0, 1};
  step.passes = 1;
  alone->steps.push_back(std::move(step));
  alone->communicators.push_back(workload_->communicators[communicator]);
  const Algorithm fastest = try_host_algorithms(model_.config(), alone)[0];
  return fastest == Algorithm::hosts ? std::nullopt : std::optional(fastest);
}

}  // namespace hear::sim
